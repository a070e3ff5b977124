package pipeline_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline"
)

// pastEveryTimeout outlasts a lease, a write lock and a subscription's heartbeat timeout.
const longOutage = 3500 * time.Millisecond

// paddedEvent is a point for a, in an event of about the given size.
func paddedEvent(size int) string {
	return `{"user":"a","points":1,"padding":"` + strings.Repeat(".", size) + `"}`
}

// interceptRedis is a hook that stands between a client and its server.
type intercept func(cmd redis.Cmder, send func() error) error

func (intercept) DialHook(next redis.DialHook) redis.DialHook { return next }
func (intercept) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (i intercept) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return i(cmd, func() error { return next(ctx, cmd) })
	}
}

func (s *testEnv) interceptRedis(hook intercept) { s.addRedisHook(hook) }

func (s *testEnv) addRedisHook(hook redis.Hook) {
	client := redis.NewClient(&redis.Options{Addr: sharedRedis.Options().Addr})
	s.t.Cleanup(func() { _ = client.Close() })
	client.AddHook(hook)
	s.Redis = client
}

func (s *testEnv) waitForLog(text string) {
	s.t.Helper()
	s.waitUntil("a worker logs "+text, func() bool { return strings.Contains(s.logged.String(), text) })
}

func TestACommitWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(send func() error) error{
		"the client gives up": func(func() error) error { return io.EOF },
		"the client retries":  func(send func() error) error { return send() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestEnv(t, ledgerConfig)
			var lost atomic.Bool
			s.interceptRedis(func(cmd redis.Cmder, send func() error) error {
				err := send()
				writes := slices.ContainsFunc(cmd.Args(), func(arg any) bool {
					return strings.Contains(fmt.Sprintf("%s", arg), "ZADD")
				})
				if err == nil && writes && cmd.Name() == "evalsha" && strings.Contains(cmd.String(), "{points.") &&
					lost.CompareAndSwap(false, true) {
					return lose(send)
				}
				return err
			})
			s.startWorker()
			s.publishAndWait(orderEvent("x", 5))
			s.waitForLog("trying again")
			s.publishAndWait(scoreEvent("b", 1))
			require.True(t, lost.Load())
			require.Equal(t, "1 a 5, 2 b 1", s.readBoard("points"))
			require.Equal(t, aggregates.EventCounts{Accepted: 2, WithoutID: 1}, s.readStatus().Events)
		})
	}
}

func TestAnOutageOfEitherServerLosesNothing(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	redisServer, natsServer := s.useDedicatedRedis(), s.useDedicatedNATS()
	worker := s.startWorker()
	for i := range 100 {
		if i == 20 {
			redisServer.Kill()
		}
		s.publishTo(s.namespace+".events", orderEvent(fmt.Sprint(i), 1))
	}
	time.Sleep(longOutage)
	s.waitUntil("the worker is not ready", func() bool { return !worker.isReady() })
	require.NoError(t, redisServer.Start())
	s.waitUntil("the worker is ready", func() bool { return worker.isReady() })
	s.waitUntilVisible()
	require.Equal(t, "1 a 100", s.readBoard("points"))

	natsServer.Stop()
	s.waitUntil("the worker is not ready", func() bool { return !worker.isReady() })
	require.NoError(t, natsServer.Start())
	s.waitUntil("the worker is ready", func() bool { return worker.isReady() })
	s.publishAndWait(orderEvent("0", 1), orderEvent("100", 1))
	require.Equal(t, "1 a 101", s.readBoard("points"))
	require.Empty(t, s.readRejected())
}

func TestReadingGoesOnAfterALongPause(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.useDedicatedRedis()
	s.startWorker()
	s.waitUntilVisible()
	require.NoError(t, s.Redis.Do(s.ctx, "client", "pause", longOutage.Milliseconds(), "write").Err())
	const messages = 200 // more than the worker's queues and inbox hold
	s.publishTo(s.namespace+".events", slices.Repeat([]string{paddedEvent(130 << 10)}, messages)...)
	s.waitUntilVisible()
	require.Equal(t, fmt.Sprint("1 a ", messages), s.readBoard("points"))
}

func TestACommitThatRedisRefusesIsFinishedLater(t *testing.T) {
	t.Parallel()
	type command = []any
	rejectedKey := func(s *testEnv) string {
		return strings.TrimSuffix(s.listKeys("{points.*:state")[0], "state") + "rejected"
	}
	for errorCode, commands := range map[string]func(*testEnv) (fault, repair command){
		"WRONGTYPE": func(s *testEnv) (fault, repair command) {
			return command{"set", rejectedKey(s), "text"}, command{"del", rejectedKey(s)}
		},
		"OOM": func(*testEnv) (fault, repair command) {
			return command{"config", "set", "maxmemory", 1}, command{"config", "set", "maxmemory", 0}
		},
	} {
		for _, members := range []int{1, 3000} { // one script, and a journal of them
			t.Run(fmt.Sprint(errorCode, members), func(t *testing.T) {
				t.Parallel()
				s := newTestEnv(t, pointsConfig)
				s.useDedicatedRedis()
				s.startWorker()
				s.publishAndWait(scoreEvent("0", 1))
				fault, repair := commands(s)
				require.NoError(t, s.Redis.Do(s.ctx, fault...).Err())
				s.publish(joinLines(members,
					func(i int) string { return scoreEvent(fmt.Sprint(i), 2) }) + scoreEvent("0", `"many"`))
				s.waitForLog(errorCode)
				require.NotEmpty(t, s.readBoard("points"), "queries go on")

				isCorrupt := errorCode == "WRONGTYPE"
				if isCorrupt {
					s.waitForWarning("points is paused", "(key "+rejectedKey(s)+")")
				}
				require.NoError(t, s.Redis.Do(s.ctx, repair...).Err())
				if isCorrupt {
					s.startWorker() // which resumes the view
				}
				s.waitUntilVisible()
				require.Equal(t, "1 0 3", s.readTop(query{View: "points", Limit: 1}))
				require.Equal(t, aggregates.ViewCounts{Applied: int64(members + 1), BadValue: 1},
					s.readCounts("points"))
				require.Len(t, s.readRejected(), 1)
			})
		}
	}
}

func TestAnIdleWorkerRepairsWhatRedisLoses(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	server := s.useDedicatedRedis("--appendonly", "no")
	s.startWorker()
	s.publishAndWait(orderEvent("1", 1), scoreEvent("cheat", 100), scoreEvent("gone", 50), scoreEvent("b", 7))
	require.NoError(t, s.Redis.Save(s.ctx).Err())
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "cheat", "")))
	require.NoError(t, getError(s.newAdmin().Forget(s.ctx, "gone", "")))
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, query{View: "points", Member: "b"}, "2")))
	require.NoError(t, s.Redis.ScriptFlush(s.ctx).Err())
	s.publishAndWait(orderEvent("1", 1), orderEvent("2", 8), scoreEvent("b", 1))

	repaired := func() bool { // it does not notify the worker, as Wait would
		top, err := s.newReader().Top(s.ctx, query{View: "points"})
		return err == nil && formatRanking(top) == "1 a 9, 2 b 3"
	}
	require.True(t, repaired())
	server.Kill()
	require.NoError(t, server.Start())
	s.waitUntil("a Redis that went back in time is repaired", repaired)
	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	s.waitUntil("an empty Redis is repaired", repaired)
	s.waitUntilVisible()
	require.Equal(t, aggregates.EventCounts{Accepted: 6, Replay: 1, WithoutID: 4}, s.readStatus().Events)
	require.Len(t, mustRead(s, s.newReader().Bans, query{}).Bans, 1)
}

func TestARedisThatMayEvictIsRefused(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.useDedicatedRedis()
	worker := s.startWorker()
	require.NoError(t, s.Redis.ConfigSet(s.ctx, "maxmemory-policy", "allkeys-lru").Err())
	require.ErrorIs(t, worker.failure(), store.ErrUnsupportedServer)
	require.ErrorContains(t, s.runOnce(), "set maxmemory-policy noeviction")
}

func TestAnOldRedisIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.interceptRedis(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if info, ok := cmd.(*redis.InfoCmd); ok {
			info.Val()["Server"]["redis_version"] = "6.2.14"
		}
		return err
	})
	require.ErrorContains(t, s.runOnce(), "Redis 6.2.14 is too old")
}

func TestWhatALaterReleaseStoredIsRefused(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.catchUp()
	s.publishTo(s.namespace+".control.command", `{"op":"rename","member":"a"}`)
	require.ErrorIs(t, s.runOnce(), pipeline.ErrSetup)

	require.NoError(t, store.New(s.Redis, s.namespace).UpdateCatalog(s.ctx, func(c *store.Catalog) error {
		c.Format++
		return nil
	}))
	require.ErrorIs(t, s.runOnce(), store.ErrNewerFormat)
	require.ErrorIs(t, getReadError(s, s.newReader().Top, query{View: "points"}), store.ErrNewerFormat)
}
