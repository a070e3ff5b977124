package pipeline_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// setMaxMemoryBelowUsage makes a dedicated Redis full until it has freed excessBytes.
func (s *testEnv) setMaxMemoryBelowUsage(excessBytes int) {
	usedBytes, err := strconv.Atoi(s.Redis.(*redis.Client).InfoMap(s.ctx, "memory").Item("Memory", "used_memory"))
	require.NoError(s.t, err)
	require.NoError(s.t, s.Redis.ConfigSet(s.ctx, "maxmemory", strconv.Itoa(usedBytes-excessBytes)).Err())
}

func TestAFullRedisFreesExpiredBoardsAndContinues(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, formatDailyConfig("keep: 90d"))
	s.useDedicatedRedis("--appendonly", "no")
	padding, lastWeek := strings.Repeat("x", 200), formatTimeAgo(7*24*time.Hour)
	for message := range 3 {
		s.publish(joinLines(3000, func(i int) string {
			return fmt.Sprintf(`{"user":"%d.%d%s","points":1,"time":%q}`, message, i, padding, lastWeek)
		}))
	}
	s.catchUp()
	s.setMaxMemoryBelowUsage(1 << 20)

	s.configure(formatDailyConfig("keep: 2d")) // the remedy that the status advises
	s.publish(scoreEventAt(formatTimeAgo(0), 1))
	s.catchUp()
	require.Contains(t, s.logged.String(), "OOM")
	require.Equal(t, "1 a 1", s.readBoard("points"))
}

func TestAFullRedisFreesTheIDsThatNoUnreadEventCanRepeat(t *testing.T) {
	t.Parallel()
	const config = "events: {id: id, id_horizon: %s}\nviews: {orders: {kind: counter}}"
	s := newTestEnv(t, fmt.Sprintf(config, "1h"))
	s.useDedicatedRedis("--appendonly", "no")
	for message := range 2 {
		s.publish(joinLines(50_000, func(i int) string { return fmt.Sprintf(`{"id":"%d.%d"}`, message, i) }))
	}
	s.catchUp()
	s.setMaxMemoryBelowUsage(1 << 20)
	worker := s.startWorker()
	s.waitForWarning("Redis server is full", "id_horizon")
	worker.stop()
	require.Greater(t, len(s.listKeys("id-log")), 20)

	s.configure(fmt.Sprintf(config, "1s"))
	s.startWorker()
	s.waitUntil("the ids are deleted", func() bool { return len(s.listKeys("id-log")) == 0 })
	s.publishAndWait(`{"id":"0.0"}`, `{"id":"0.0"}`)
	for range 2 {
		s.waitUntilVisible()
		require.Equal(t, "100001", s.readTotal(query{View: "orders"}))
		require.NoError(t, s.Redis.ConfigSet(s.ctx, "maxmemory", "0").Err())
		require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	}
}
