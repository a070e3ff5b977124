package faults

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Single is every fault of one NATS server, one Redis, a worker and its standby.
var Single scenario.Scenario = faultRun{
	servers: []testenv.Setup{
		testenv.NATS(1),
		testenv.Redis("appendonly yes", "auto-aof-rewrite-min-size 16mb", "save 3 1", "rdbcompression no"),
	},
	workers: 2,
	prepare: createSingleNodeFaults,
	defaults: runOptions{
		faults: 40, events: 600_000, perRound: 300_000, parallelRounds: runtime.NumCPU() + 1,
		interval: 500 * time.Millisecond, commitTimeout: 5 * time.Second,
	},
}.declare

func createSingleNodeFaults(ctx context.Context, d *deployment) ([]fault, error) {
	env, workers := d.env, d.workers
	redisProxy, err := env.AddProxy(&env.RedisURL)
	if err != nil {
		return nil, err
	}
	natsProxy, err := env.AddProxy(&env.NATSURL)
	if err != nil {
		return nil, err
	}
	redis := env.RedisNodes[0]
	var redisLock, natsLock, redisProxyLock, natsProxyLock, configLock sync.Mutex
	return []fault{
		{"kill -9 of the lease holder", new(sync.Mutex), workers.killHolder},
		{"SIGSTOP of the lease holder", new(sync.Mutex), workers.pauseHolder},
		{"kill -9 of NATS", &natsLock, func(ctx context.Context, duration time.Duration) error {
			return killAndRestart(ctx, env.NATSNodes[0], duration)
		}},
		{"kill -9 of Redis", &redisLock, func(ctx context.Context, _ time.Duration) error {
			redis.Process.Kill()
			return redis.Restart(ctx)
		}},
		{"Redis back to an older snapshot", &redisLock, func(ctx context.Context, _ time.Duration) error {
			return rollBack(ctx, redis)
		}},
		{
			"FLUSHALL",
			&redisLock,
			func(ctx context.Context, _ time.Duration) error { return redis.Client.FlushAll(ctx).Err() },
		},
		{
			"SCRIPT FLUSH",
			&redisLock,
			func(ctx context.Context, _ time.Duration) error { return redis.Client.ScriptFlush(ctx).Err() },
		},
		{"Redis out of memory", &redisLock, func(ctx context.Context, duration time.Duration) error {
			return limitMemory(ctx, redis, 1, duration)
		}},
		{"Redis filled by the workers' commits", &redisLock, func(ctx context.Context, duration time.Duration) error {
			return fillMemory(ctx, redis, duration)
		}},
		{"connections to Redis cut", &redisProxyLock, redisProxy.Disconnect},
		{"requests to Redis delayed", &redisProxyLock, redisProxy.Delay},
		{"replies from Redis lost", &redisProxyLock, redisProxy.DropReplies},
		{"connections to NATS cut", &natsProxyLock, natsProxy.Disconnect},
		{"requests to NATS delayed", &natsProxyLock, natsProxy.Delay},
		{"messages from NATS lost", &natsProxyLock, natsProxy.DropReplies},
		{"the clock of NATS a year ahead", &natsProxyLock, natsProxy.AdvanceNATSClock},
		{"streams restored from a backup", &natsLock, d.restoreStreams},
		{"ledger settings edited", &configLock, d.editLedgerSettings},
		{"views edited", &configLock, d.editViews},
		{"another zone table", new(sync.Mutex), d.switchZoneTable},
	}, redis.Client.Save(ctx).Err()
}

// killAndRestart kills a process, and starts it again after downtime.
func killAndRestart(ctx context.Context, p *testenv.Process, downtime time.Duration) error {
	p.Kill()
	if err := testenv.Sleep(ctx, downtime); err != nil {
		return err
	}
	return p.Start()
}

// rollBack restarts Redis from its latest snapshot, which is up to a few seconds old.
func rollBack(ctx context.Context, node *testenv.RedisNode) error {
	node.Process.Kill()
	snapshot, err := os.ReadFile(filepath.Join(node.Dir, "dump.rdb"))
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(node.Dir, "appendonlydir")); err != nil {
		return err
	}
	// Redis adopts a lone append-only file, which may be just a snapshot.
	if err := os.WriteFile(filepath.Join(node.Dir, "appendonly.aof"), snapshot, 0o600); err != nil {
		return err
	}
	return node.Restart(ctx)
}

// fillMemory leaves so little free memory that a commit runs out of it part of the way.
func fillMemory(ctx context.Context, node *testenv.RedisNode, duration time.Duration) error {
	usedBytes, err := node.InfoNumber(ctx, "Memory", "used_memory")
	if err != nil {
		return err
	}
	freeBytes := duration.Milliseconds() << 10 // the duration is random
	return limitMemory(ctx, node, usedBytes+freeBytes, time.Second+duration)
}

func limitMemory(ctx context.Context, node *testenv.RedisNode, maxBytes int64, duration time.Duration) error {
	if err := node.Client.ConfigSet(ctx, "maxmemory", strconv.FormatInt(maxBytes, 10)).Err(); err != nil {
		return err
	}
	if err := testenv.Sleep(ctx, duration); err != nil {
		return err
	}
	return node.Client.ConfigSet(ctx, "maxmemory", "0").Err()
}

// restoreStreams follows the manual: with the workers stopped, it replaces every stream with its backup.
func (d *deployment) restoreStreams(ctx context.Context, _ time.Duration) error {
	d.publishLock.Lock()
	defer d.publishLock.Unlock()
	return d.workers.restartAll(ctx, func() error {
		var names []string
		err := testenv.RetryRequest(ctx, "the streams' names", func(ctx context.Context) error {
			names = nil
			lister := d.env.JetStream.StreamNames(ctx)
			for name := range lister.Name() {
				names = append(names, name)
			}
			return lister.Err()
		})
		for _, name := range names {
			err = errors.Join(err, testserver.BackUpAndRestoreStream(ctx, d.env.NATS, name))
		}
		return err
	})
}
