package faults

import (
	"context"
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// failOver cuts a replica off, lets its primary take writes, and kills the
// primary. It returns once that is back, as a replica of the other.
func failOver(ctx context.Context, env *testenv.Env, selector int) error {
	primary, _, err := choosePrimaryWithKeys(ctx, env, selector)
	if err != nil {
		return err
	}
	replica, err := env.WaitForReplica(ctx, primary)
	if err != nil {
		return err
	}
	// Without the right password a replica cannot reconnect, but stays eligible for promotion.
	setPassword := func(password string) error { return replica.Client.ConfigSet(ctx, "masterauth", password).Err() }
	if err := errors.Join(
		replica.Client.ConfigSet(ctx, "masteruser", "nobody").Err(), setPassword("wrong"),
		primary.Client.ClientKillByFilter(ctx, "type", "replica").Err(),
	); err != nil {
		return err
	}
	if err := waitForWrites(ctx, primary); err != nil {
		return err
	}
	primary.Process.Kill()
	if err := errors.Join(replica.Client.ConfigSet(ctx, "masteruser", "").Err(), setPassword("")); err != nil {
		return err
	}
	if err := testenv.WaitUntil(ctx, "the replica's promotion", func() error {
		if role, err := replica.Info(ctx, "Replication", "role"); role != "master" {
			return errors.Join(err, fmt.Errorf("its role is %q", role))
		}
		return nil
	}); err != nil {
		return err
	}
	if err := primary.Restart(ctx); err != nil {
		return err
	}
	_, err = env.WaitForReplica(ctx, replica)
	return err
}

// waitForWrites returns once the node has taken writes since the call.
func waitForWrites(ctx context.Context, node *testenv.RedisNode) error {
	changes := func() (int64, error) { return node.InfoNumber(ctx, "Persistence", "rdb_changes_since_last_save") }
	before, err := changes()
	if err != nil {
		return err
	}
	return testenv.WaitUntil(ctx, "writes to lose", func() error {
		if now, err := changes(); now < before+20 {
			return errors.Join(err, errors.New("fewer than 20 writes"))
		}
		return nil
	})
}

// choosePrimaryWithKeys returns a primary that holds data, and the one after it.
func choosePrimaryWithKeys(
	ctx context.Context,
	env *testenv.Env,
	selector int,
) (chosen, other *testenv.RedisNode, err error) {
	err = testenv.WaitUntil(ctx, "a primary with data", func() error {
		primaries, err := env.ListPrimaries(ctx)
		for i := range primaries {
			chosen = primaries[(selector+i)%len(primaries)]
			other = primaries[(selector+i+1)%len(primaries)]
			if chosen.Client.DBSize(ctx).Val() > 0 {
				return nil
			}
		}
		return errors.Join(err, errors.New("no primary has keys"))
	})
	return chosen, other, err
}
