package pipeline_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// redirectHook sends the calls that it chooses to another server, as a client may around a failover.
type redirectHook struct {
	to      *redis.Client
	matches func(redis.Cmder) bool
}

func (redirectHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (d redirectHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if d.matches(cmd) {
			return d.to.Process(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

func (d redirectHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if d.matches(cmds[len(cmds)-1]) {
			return runOn(ctx, d.to, cmds)
		}
		return next(ctx, cmds)
	}
}

func runOn(ctx context.Context, client *redis.Client, cmds []redis.Cmder) error {
	_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BatchProcess(ctx, cmds...) })
	return err
}

func (s *testEnv) redirectToEmptyRedis(matches func(redis.Cmder) bool) {
	s.addRedisHook(redirectHook{testserver.Redis(s.t).Client(), matches})
}

func TestABriefRedirectToAnEmptyRedisDoesNotStopAWorkerOnATrimmedStream(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.hasFailoverGracePeriod = true
	s.publish(orderEvent("x", 1))
	s.catchUp()
	require.NoError(t, streamFaults["purged"](s))

	var beginCount atomic.Int32
	s.redirectToEmptyRedis(func(cmd redis.Cmder) bool {
		return parseScriptCall(cmd).isBegin() && beginCount.Add(1) <= 4
	})
	s.publish(orderEvent("x", 1), orderEvent("y", 2))
	s.catchUp()
	require.Contains(t, s.logged.String(), "counted before")
	require.Equal(t, "1 a 3", s.readBoard("points"))
}

func TestABriefRedirectToAnEmptyRedisInventsNoCatalog(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	var isRedirected atomic.Bool
	var calls atomic.Int32
	s.catchUp()
	generation := s.listKeys("{points.")[0]
	generation = generation[strings.Index(generation, "{points.")+len("{points.") : strings.Index(generation, "}")]
	s.redirectToEmptyRedis(func(cmd redis.Cmder) bool {
		if !isRedirected.Load() || !strings.Contains(cmd.String(), ":catalog") {
			return false
		}
		// The catalog is restored on the server that has it, and all else is misrouted.
		return calls.Add(1) <= 12 && !strings.Contains(cmd.String(), generation)
	})
	s.startWorker()
	isRedirected.Store(true)
	s.waitUntil("the calls reach the right server again", func() bool { return calls.Load() > 12 })
	require.Equal(t, 1, strings.Count(s.logged.String(), "new: it fills"), "the view was added again")
}

func TestALedgerIsNotRebuiltFromATrimmedStreamUnasked(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.publish(orderEvent("x", 1))
	s.catchUp()
	require.NoError(t, streamFaults["purged"](s))
	require.NoError(t, s.Redis.Del(s.ctx, s.listKeys("{ledger.")...).Err()) // as when one shard of a cluster is lost

	s.publish(orderEvent("y", 2))
	s.acceptLoss(s.runOnce(), "which ledger:")
	s.catchUp()
	require.Equal(t, "1 a 3", s.readBoard("points"))
}

func TestALedgersStartOffsetOutlivesTheCatalog(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.publish(orderEvent("x", 1))
	s.catchUp()
	require.NoError(t, streamFaults["purged"](s))
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", true)) // the view now needs only what the stream has
	s.publish(orderEvent("x", 1), orderEvent("y", 2))
	s.catchUp()
	require.Equal(t, "1 a 2", s.readBoard("points"))

	s.deleteAllKeys()
	require.ErrorContains(t, s.runOnce(), "which ledger:")
}

func TestTimesFromARedisClockThatWasAheadBlockNothing(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.catchUp()
	future := time.Now().AddDate(0, 2, 0)
	db := store.New(s.Redis, s.namespace)
	snapshot, err := db.ReadCatalog(s.ctx)
	require.NoError(t, err)
	keyspace := db.GetViewKeyspace(snapshot.Catalog.Views[0].Current)
	require.NoError(t, keyspace.Update(s.ctx, "dead", func(tx *store.Tx) error {
		checkpoint := tx.State.Checkpoints[s.Config.OwnStream()]
		checkpoint.AsOf = future.UnixMicro()
		tx.SaveCheckpoint(s.Config.OwnStream(), checkpoint)
		return nil
	}))
	lock := []any{"writer", "dead", "until", future.UnixMilli(), "waiter", "dead", "waits_until", future.UnixMilli()}
	require.NoError(t, s.Redis.HSet(s.ctx, s.listKeys("{points.*:state")[0], lock...).Err())
	lease := redis.Z{Member: "0 dead", Score: float64(future.UnixMilli())}
	require.NoError(t, s.Redis.ZAdd(s.ctx, fmt.Sprintf("%s:{%[1]s}:leases", s.namespace), lease).Err())

	s.publish(scoreEvent("a", 1))
	s.startWorker()
	s.waitUntil("the event is counted", func() bool { return s.readBoard("points") == "1 a 1" })
	s.waitUntil("as_of is current", func() bool { return s.readStatus().Views["points"].AsOf.Before(time.Now()) })
}
