package faults

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Cluster is three NATS nodes, Redis Cluster, and three workers on four streams.
var Cluster scenario.Scenario = faultRun{
	servers: []testenv.Setup{testenv.NATS(3), testenv.RedisCluster(3)},
	streams: 4,
	workers: 3,
	prepare: createClusterFaults,
	defaults: runOptions{
		faults: 12, events: 500_000, perRound: 1_000_000, parallelRounds: 1,
		interval: 2 * time.Second, commitTimeout: 10 * time.Second,
	},
}.declare

// Sentinel is a Redis primary and its replica under three sentinels.
var Sentinel scenario.Scenario = faultRun{
	servers: []testenv.Setup{testenv.NATS(1), testenv.RedisSentinel},
	workers: 2,
	prepare: func(_ context.Context, d *deployment) ([]fault, error) {
		return []fault{
			{"Sentinel failover that loses writes", new(sync.Mutex), func(ctx context.Context, _ time.Duration) error {
				return failOver(ctx, d.env, 0)
			}},
		}, nil
	},
	defaults: runOptions{
		faults: 3, events: 300_000, perRound: 1_000_000, parallelRounds: 1,
		interval: 3 * time.Second, commitTimeout: 20 * time.Second,
	},
}.declare

func createClusterFaults(_ context.Context, d *deployment) ([]fault, error) {
	env, workers := d.env, d.workers
	var redisLock sync.Mutex
	// The duration is random, so it also selects the node.
	selector := func(duration time.Duration) int { return int(duration.Milliseconds()) }
	return []fault{
		{"kill -9 of a worker", new(sync.Mutex), workers.killHolder},
		{"kill -9 of a NATS leader", new(sync.Mutex), func(ctx context.Context, duration time.Duration) error {
			streams := env.Config.Streams()
			leader, err := env.FindNATSLeader(ctx, streams[selector(duration)%len(streams)])
			if err != nil {
				return err
			}
			return killAndRestart(ctx, leader, time.Second+duration)
		}},
		{"Redis failover that loses writes", &redisLock, func(ctx context.Context, duration time.Duration) error {
			if err := failOver(ctx, env, selector(duration)); err != nil {
				return err
			}
			return env.WaitForCluster(ctx)
		}},
		{
			"slot migration",
			&redisLock,
			func(ctx context.Context, duration time.Duration) error { return migrateSlot(ctx, env, duration) },
		},
	}, nil
}

// migrateSlot moves a slot that is in use, and pauses with its keys on both nodes.
func migrateSlot(ctx context.Context, env *testenv.Env, pause time.Duration) error {
	from, to, err := choosePrimaryWithKeys(ctx, env, int(pause.Milliseconds()))
	if err != nil {
		return err
	}
	slot := from.Client.ClusterKeySlot(ctx, from.Client.RandomKey(ctx).Val()).Val()
	setSlot := func(node *testenv.RedisNode, state string, peer *testenv.RedisNode) error {
		return node.Client.Do(ctx, "cluster", "setslot", slot, state, peer.Client.ClusterMyID(ctx).Val()).Err()
	}
	if err := errors.Join(setSlot(to, "importing", from), setSlot(from, "migrating", to)); err != nil {
		return err
	}
	for batch := 2; ; batch *= 2 {
		keys, err := from.Client.ClusterGetKeysInSlot(ctx, int(slot), batch).Result()
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return errors.Join(setSlot(to, "node", to), setSlot(from, "node", to))
		}
		command := []any{"migrate", testenv.Loopback, int(to.Port), "", 0, 10_000, "keys"}
		for _, key := range keys {
			command = append(command, key)
		}
		if err := errors.Join(from.Client.Do(ctx, command...).Err(), testenv.Sleep(ctx, pause)); err != nil {
			return err
		}
		pause /= 2
	}
}
