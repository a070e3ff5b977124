package testserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RedisCluster starts primaries that share the slots evenly. Any one's URL
// reaches the cluster.
func RedisCluster(t testing.TB, size int) []*RedisServer {
	t.Helper()
	const slots = 16384
	ctx := context.Background()
	nodes := make([]*RedisServer, size)
	firstBus := FreePort()
	for i := range nodes {
		bus := firstBus
		if i > 0 {
			bus = FreePort()
		}
		nodes[i] = Redis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus))
		client := nodes[i].Client()
		require.NoError(t, client.Do(ctx, "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err())
		require.NoError(t, client.Do(ctx, "cluster", "meet", loopback, nodes[0].Port, firstBus).Err())
	}
	for _, node := range nodes {
		client := node.Client()
		require.NoError(t, waitUntil("Redis Cluster", func() (bool, error) {
			info, err := client.ClusterInfo(ctx).Result()
			return strings.Contains(info, "cluster_state:ok"), err
		}))
	}
	return nodes
}

// Sentinel starts a Sentinel that knows primary by name. Each setting is a
// line of its configuration.
func Sentinel(t testing.TB, name string, primary *RedisServer, settings ...string) *RedisServer {
	t.Helper()
	sentinel := &RedisServer{Dir: t.TempDir(), Port: FreePort(), sentinel: true}
	lines := append([]string{fmt.Sprintf("sentinel monitor %s %s %d 1", name, loopback, primary.Port)}, settings...)
	require.NoError(
		t,
		os.WriteFile(filepath.Join(sentinel.Dir, sentinelFile), []byte(strings.Join(lines, "\n")+"\n"), 0o600),
	)
	require.NoError(t, sentinel.Start())
	t.Cleanup(sentinel.Close)
	return sentinel
}

const sentinelFile = "sentinel.conf"
