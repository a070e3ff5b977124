package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/internal/servers/embedded"
)

// SlowCommand is the shortest Redis command that the environment can see.
const SlowCommand = 2 * time.Millisecond

// RedisNode is one Redis process, with a client that talks to it alone.
type RedisNode struct {
	Process *Process
	Client  *redis.Client
	Port    Port
	Dir     string
}

// Redis is a Setup that starts a single server. Unless settings (lines of a
// redis.conf) say otherwise it writes nothing to disk.
func Redis(settings ...string) Setup {
	return func(ctx context.Context, env *Env) error {
		node, err := env.startRedis(ctx, settings)
		if err != nil {
			return err
		}
		env.RedisNodes = []*RedisNode{node}
		env.Redis = node.Client
		env.RedisURL = "redis://" + node.Port.Address()
		return nil
	}
}

func (env *Env) startRedis(ctx context.Context, settings []string) (*RedisNode, error) {
	return env.startRedisProgram(ctx, append([]string{
		`save ""`, "repl-diskless-sync-delay 0", "slowlog-max-len 100000",
		fmt.Sprint("slowlog-log-slower-than ", SlowCommand.Microseconds()),
	}, settings...))
}

func (env *Env) startRedisProgram(ctx context.Context, settings []string, args ...string) (*RedisNode, error) {
	program, err := embedded.RedisProgram()
	if err != nil {
		return nil, err
	}
	node := &RedisNode{Port: FreePort()}
	node.Dir, err = os.MkdirTemp(env.Dir, "redis")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(node.Dir, "redis.conf")
	settings = append(
		[]string{"bind " + Loopback, "port " + node.Port.String(), "dir " + strconv.Quote(node.Dir)},
		settings...)
	if err := os.WriteFile(file, []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	node.Process, err = env.Spawn(program, append([]string{file}, args...)...)
	if err != nil {
		return nil, err
	}
	node.Client = redis.NewClient(&redis.Options{
		Addr: node.Port.Address(), ReadTimeout: time.Minute, ContextTimeoutEnabled: true,
		DialerRetries: 1, PoolSize: 128, // a pool stops dialling for a second once PoolSize dials have failed
	})
	env.Cleanup(func() { _ = node.Client.Close() })
	return node, node.WaitUntilReady(ctx)
}

// WaitUntilReady returns once the node has loaded its data and answers.
func (n *RedisNode) WaitUntilReady(ctx context.Context) error {
	var exitErr error
	err := WaitUntil(ctx, n.Process.Name, func() error {
		exitErr = n.Process.CheckRunning()
		if exitErr != nil {
			return nil
		}
		return n.Client.Ping(ctx).Err()
	})
	return cmp.Or(exitErr, err)
}

// Restart starts a node that was killed, and waits until it is ready.
func (n *RedisNode) Restart(ctx context.Context) error {
	if err := n.Process.Start(); err != nil {
		return err
	}
	return n.WaitUntilReady(ctx)
}

// Info returns one field of INFO.
func (n *RedisNode) Info(ctx context.Context, section, field string) (string, error) {
	info := n.Client.InfoMap(ctx, section)
	return info.Item(section, field), info.Err()
}

// InfoNumber returns a numeric field of INFO.
func (n *RedisNode) InfoNumber(ctx context.Context, section, field string) (int64, error) {
	text, err := n.Info(ctx, section, field)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// TakeSlowestCommand returns the longest command since the last call, or a zero
// entry if none reached SlowCommand.
func (n *RedisNode) TakeSlowestCommand(ctx context.Context) (redis.SlowLog, error) {
	var longest redis.SlowLog
	entries, err := n.Client.SlowLogGet(ctx, -1).Result()
	if err != nil {
		return longest, err
	}
	for _, entry := range entries {
		if entry.Duration > longest.Duration {
			longest = entry
		}
	}
	return longest, n.ResetSlowLog(ctx)
}

// ResetSlowLog empties the slow log, twice: emptying a long one is itself slow.
func (n *RedisNode) ResetSlowLog(ctx context.Context) error {
	return cmp.Or(n.Client.SlowLogReset(ctx).Err(), n.Client.SlowLogReset(ctx).Err())
}
