package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWipedRedisDecidesWithTheCapacityThatHeldAtEachOffset(t *testing.T) {
	t.Parallel()
	const config = `
events: {id: id, id_capacity: %d}
views:
  seats: {kind: leaderboard, member: user, value: points, decimals: 0, max_total: 10}`
	for _, isWipedBeforeChange := range []bool{false, true} {
		s := newTestEnv(t, fmt.Sprintf(config, 2))
		s.useDedicatedRedis()
		s.publish(orderEvent("a", 1), orderEvent("b", 1), orderEvent("c", 8))
		s.catchUp()
		if isWipedBeforeChange {
			require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
		}
		s.configure(fmt.Sprintf(config, 100))
		s.catchUp()
		s.publish(orderEvent("d", 5))
		for range 2 {
			s.catchUp()
			require.Equal(t, "1 a 7", s.readBoard("seats"))
			require.EqualValues(t, 1, s.readStatus().Events.Full)
			require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
		}
	}
}

func TestAWipedRedisDecidesWithTheHorizonThatHeldAtEachOffset(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "events: {id: id, id_horizon: 1h}"+pointsConfig)
	s.useDedicatedRedis()
	publishAfterShortHorizon := func(event string) {
		time.Sleep(1300 * time.Millisecond) // the stream's clock is the server's
		s.publish(event)
		s.catchUp()
	}
	s.publish(orderEvent("x", 1))
	publishAfterShortHorizon(orderEvent("x", 1))
	s.configure("events: {id: id, id_horizon: 1s}" + pointsConfig)
	s.publish(orderEvent("y", 10))
	s.catchUp()
	publishAfterShortHorizon(orderEvent("y", 10))
	s.configure("events: {id: id, id_horizon: 1h}" + pointsConfig)
	s.publish(orderEvent("x", 1)) // it has expired, and the longer horizon does not restore it
	for range 2 {
		s.catchUp()
		require.Equal(t, "1 a 22", s.readBoard("points"))
		require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	}
}

func TestFilterCoverageIsReportedForEachStream(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.publish(orderEvent("x", 1))
	s.catchUp()
	coverage, err := s.newWorker().ReadFilterCoverage(s.ctx)
	require.NoError(t, err)
	require.Equal(t, map[string]float64{s.Config.OwnStream(): 1}, coverage)
}
