package testenv

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	clusterSlots = 16384
	sentinelName = "loadtest"
)

// RedisCluster is a Setup that starts primaries with one replica each.
func RedisCluster(primaries int) Setup {
	return func(ctx context.Context, env *Env) error {
		var addresses []string
		var buses []Port
		for range 2 * primaries {
			bus := FreePort()
			node, err := env.startRedis(ctx, []string{
				"cluster-enabled yes", "cluster-port " + bus.String(), "cluster-node-timeout 1500",
				"cluster-replica-validity-factor 0", "cluster-allow-replica-migration no",
			})
			if err != nil {
				return err
			}
			for i, peer := range env.RedisNodes {
				if err := node.Client.Do(
					ctx,
					"cluster",
					"meet",
					Loopback,
					int(peer.Port),
					int(buses[i]),
				).Err(); err != nil {
					return err
				}
			}
			env.RedisNodes = append(env.RedisNodes, node)
			buses = append(buses, bus)
			addresses = append(addresses, node.Port.Address())
		}
		for i, primary := range env.RedisNodes[:primaries] {
			first := i * clusterSlots / primaries
			next := (i + 1) * clusterSlots / primaries
			if err := primary.Client.ClusterAddSlotsRange(ctx, first, next-1).Err(); err != nil {
				return err
			}
		}
		for i, replica := range env.RedisNodes[primaries:] {
			if err := WaitUntil(ctx, "a replica to meet its primary", func() error {
				return replica.Client.ClusterReplicate(ctx, env.RedisNodes[i].Client.ClusterMyID(ctx).Val()).Err()
			}); err != nil {
				return err
			}
		}
		env.UseRedis(redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses, ContextTimeoutEnabled: true}))
		env.RedisURL = "redis://" + addresses[0] + "?addr=" + strings.Join(addresses[1:], "&addr=")
		return env.WaitForCluster(ctx)
	}
}

// UseRedis makes client the environment's own, and closes it at the end.
func (env *Env) UseRedis(client redis.UniversalClient) {
	env.Redis = client
	env.Cleanup(func() { _ = client.Close() })
}

// WaitForCluster returns once every node of Redis Cluster reports cluster_state:ok.
func (env *Env) WaitForCluster(ctx context.Context) error {
	return WaitUntil(ctx, "Redis Cluster", func() error {
		for _, node := range env.RedisNodes {
			if !strings.Contains(node.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") {
				return fmt.Errorf("%s does not report cluster_state:ok", node.Process.Name)
			}
		}
		return nil
	})
}

// RedisSentinel is a Setup that starts a primary, a replica and three sentinels.
func RedisSentinel(ctx context.Context, env *Env) error {
	primary, err := env.startRedis(ctx, nil)
	if err != nil {
		return err
	}
	replica, err := env.startRedis(ctx, []string{fmt.Sprint("replicaof ", Loopback, " ", primary.Port)})
	if err != nil {
		return err
	}
	env.RedisNodes = []*RedisNode{primary, replica}
	// A sentinel looks for replicas at its start, and then only every ten seconds.
	if _, err := env.WaitForReplica(ctx, primary); err != nil {
		return err
	}
	var addresses []string
	for range 3 {
		sentinel, err := env.startRedisProgram(ctx, []string{
			fmt.Sprint("sentinel monitor ", sentinelName, " ", Loopback, " ", primary.Port, " 2"),
			"sentinel down-after-milliseconds " + sentinelName + " 1500",
			"sentinel failover-timeout " + sentinelName + " 3000",
		}, "--sentinel")
		if err != nil {
			return err
		}
		addresses = append(addresses, sentinel.Port.Address())
	}
	env.UseRedis(
		redis.NewFailoverClient(
			&redis.FailoverOptions{MasterName: sentinelName, SentinelAddrs: addresses, ContextTimeoutEnabled: true},
		),
	)
	env.RedisURL = "redis://" + addresses[0] + "?master_name=" + sentinelName + "&addr=" + strings.Join(
		addresses[1:],
		"&addr=",
	)
	return nil
}

// WaitForReplica waits for a node whose replication link to primary is up.
func (env *Env) WaitForReplica(ctx context.Context, primary *RedisNode) (replica *RedisNode, err error) {
	err = WaitUntil(ctx, "a replica of "+primary.Process.Name, func() error {
		for _, replica = range env.RedisNodes {
			info := replica.Client.InfoMap(ctx, "Replication")
			if info.Item("Replication", "master_port") == primary.Port.String() &&
				info.Item("Replication", "master_link_status") == "up" {
				return nil
			}
		}
		return errors.New("no node has its replication link up")
	})
	return replica, err
}

// ListPrimaries returns the nodes that take writes.
func (env *Env) ListPrimaries(ctx context.Context) ([]*RedisNode, error) {
	var primaries []*RedisNode
	for _, node := range env.RedisNodes {
		role, err := node.Info(ctx, "Replication", "role")
		if err != nil {
			return nil, err
		}
		if role == "master" {
			primaries = append(primaries, node)
		}
	}
	return primaries, nil
}

// WipeRedis deletes every key of every primary.
func (env *Env) WipeRedis(ctx context.Context) error {
	primaries, err := env.ListPrimaries(ctx)
	for _, primary := range primaries {
		err = errors.Join(err, primary.Client.FlushAll(ctx).Err())
	}
	return err
}
