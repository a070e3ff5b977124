package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrUnsupportedServer means that Redis has a version or settings that break the guarantees.
var ErrUnsupportedServer = errors.New("this Redis cannot be used")

// server is a client, or one of its connections.
type server interface {
	redis.Cmdable
	Process(context.Context, redis.Cmder) error
}

// forEachPrimary calls visit with the one server, or concurrently with each primary of a cluster.
func forEachPrimary(ctx context.Context, client server, visit func(context.Context, server) error) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
			return visit(ctx, node)
		})
	}
	return visit(ctx, client)
}

// CheckServer refuses a Redis that is too old, or that may evict: it would
// drop a board and keep the position that says the board is complete. It asks
// INFO, as managed services often forbid CONFIG.
func (s *Store) CheckServer(ctx context.Context) error {
	return forEachPrimary(ctx, s.client, func(ctx context.Context, node server) error {
		cmd := redis.NewInfoCmd(ctx, "info")
		if err := node.Process(ctx, cmd); err != nil {
			return err
		}
		return checkInfo(cmd.Item("Server", "redis_version"), cmd.Item("Memory", "maxmemory_policy"))
	})
}

func checkInfo(version, policy string) error {
	var major int
	if _, err := fmt.Sscanf(version, "%d.", &major); err != nil || major < 7 {
		return fmt.Errorf("%w: Redis %s is too old; use Redis 7.0 or later, or Valkey", ErrUnsupportedServer, version)
	}
	// A volatile policy evicts only keys with a TTL, and no key of a namespace has one.
	if policy != "noeviction" && !strings.HasPrefix(policy, "volatile-") {
		return fmt.Errorf("%w: with maxmemory-policy %s it may evict keys; "+
			"set maxmemory-policy noeviction, or a volatile policy", ErrUnsupportedServer, policy)
	}
	return nil
}

// RetiredGracePeriod lets the queries and commits that use a replaced generation finish before it is deleted.
const RetiredGracePeriod = 5 * time.Second

// DeleteRetiredViews deletes the keys of each retired generation, once its RetiredGracePeriod has passed. It may run
// beside DeleteRetired, because the name of a generation's keyspace, unlike that of a stream's, is never used again.
func (s *Store) DeleteRetiredViews(ctx context.Context) error {
	snapshot, err := s.ReadCatalog(ctx)
	if err != nil {
		return err
	}
	readTime := time.Now()
	for name, since := range snapshot.Catalog.Retired {
		if !isViewKeyspaceName(name) {
			continue
		}
		age := time.Duration(snapshot.Now-since)*time.Microsecond + time.Since(readTime)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(RetiredGracePeriod - max(0, age)):
		}
		if err := s.DeleteKeyspace(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// isViewKeyspaceName distinguishes VIEW.ID from a stream's ROLE.STREAM.ID. None of these parts contains a dot.
func isViewKeyspaceName(name string) bool { return strings.Count(name, ".") == 1 }

// DeleteRetired deletes the keyspaces that were retired before the given time.
func (s *Store) DeleteRetired(ctx context.Context, catalog *Catalog, before int64) error {
	for name, since := range catalog.Retired {
		if since > before {
			continue
		}
		if err := s.DeleteKeyspace(ctx, name); err != nil {
			return err
		}
		err := s.UpdateCatalog(ctx, func(c *Catalog) error {
			delete(c.Retired, name)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A stream's name may hold what a pattern takes for syntax.
var globEscaper = strings.NewReplacer("?", `\?`, "[", `\[`, "]", `\]`)

// DeleteKeyspace deletes a retired keyspace's keys. The state goes first, which stops any writer.
func (s *Store) DeleteKeyspace(ctx context.Context, name string) error {
	var client server = s.client
	// On one connection, the deletion cannot pass to a promoted replica that still has the state.
	if single, ok := s.client.(*redis.Client); ok {
		conn := single.Conn()
		defer conn.Close()
		client = conn
	}
	if err := client.Unlink(ctx, s.openKeyspace(name).stateKey()).Err(); err != nil {
		return err
	}
	pattern := globEscaper.Replace(s.openKeyspace(name).prefix) + "*"
	return forEachPrimary(ctx, client, func(ctx context.Context, node server) error {
		for cursor := uint64(0); ; {
			keys, next, err := node.Scan(ctx, cursor, pattern, maxBatchWeight).Result()
			if err == nil && len(keys) > 0 {
				err = client.Unlink(ctx, keys...).Err()
			}
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}
