package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

// waitForWarning waits until one warning of the status contains all of parts.
func (s *testEnv) waitForWarning(parts ...string) {
	s.t.Helper()
	isMatch := func(warning string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(warning, part) })
	}
	s.waitUntil(fmt.Sprintf("the status warns of %q", parts), func() bool {
		return slices.ContainsFunc(s.readStatus().Warnings, isMatch)
	})
}

func (s *testEnv) waitForNoWarnings() {
	s.t.Helper()
	s.waitUntil("the status has no warning", func() bool { return len(s.readStatus().Warnings) == 0 })
}

func TestStatusWarnsOfRecentRejectionsUntilValidEventsArrive(t *testing.T) {
	t.Parallel()
	const config = `
events: {time: time}
views:
  points: {kind: leaderboard, member: user, value: points, periods: [day], close_after: 1h}
`
	now := formatTimeAgo(0)
	localTime := time.Now().UTC().Add(9 * time.Hour).Format(time.DateTime)
	for name, test := range map[string]struct{ event, expected string }{
		"missing":   {fmt.Sprintf(`{"user":"a","time":%q}`, now), "`value: points`"},
		"bad_value": {fmt.Sprintf(`{"user":"a","points":"x","time":%q}`, now), "as bad_value"},
		"late":      {scoreEventAt(formatTimeAgo(72*time.Hour), 1), "`close_after`"},
		"no offset": {scoreEventAt(localTime, 1), "set `timezone`"},
		"format":    {scoreEventAt("03/04/2026", 1), "`events.time_format`"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startTestEnv(t, config)
			publishCopies := func(event string, count int) { s.publishAndWait(strings.Repeat(event+"\n", count)) }
			publishCopies(scoreEventAt(now, 1), 5000)
			publishCopies(test.event, 10)
			require.Empty(t, s.readStatus().Warnings)
			publishCopies(test.event, 1000)
			require.Len(t, s.readStatus().Warnings, 1)
			require.Contains(t, s.readStatus().Warnings[0], test.expected)
			publishCopies(scoreEventAt(now, 1), 60)
			require.Empty(t, s.readStatus().Warnings)
		})
	}
}

func TestLagIsUnknownWithoutAWorker(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	worker := s.startWorker()
	s.publishAndWait(scoreEvent("a", 1))
	require.Equal(t, new(uint64(0)), s.readStatus().LagMessages)
	worker.stop()
	s.publish(scoreEvent("a", 1))
	require.Nil(t, s.readStatus().LagMessages)
	require.Nil(t, s.readStatus().Views["points"].LagMessages)
}

func TestARefusedConsumerShowsInStatusAndReadiness(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {streams: [$NS_limited]}"+pointsConfig)
	name := s.namespace + "_limited"
	stream, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{Name: name, MaxConsumers: 1})
	require.NoError(t, err)
	_, err = stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "other"})
	require.NoError(t, err)
	worker := s.startWorker()
	s.waitForWarning(name, "NATS", "max_consumers")
	require.ErrorContains(t, worker.worker.Ready(), "max_consumers")

	require.NoError(t, stream.DeleteConsumer(s.ctx, "other"))
	s.waitForNoWarnings()
	require.NoError(t, worker.worker.Ready())
}

func TestACorruptKeyPausesOnlyItsView(t *testing.T) {
	t.Parallel()
	for name, corruptKeys := range map[string]func(s *testEnv, stateKey string) error{
		"checkpoint": func(s *testEnv, stateKey string) error {
			return s.Redis.HSet(s.ctx, stateKey, "lane:"+s.Config.OwnStream(), "{").Err()
		},
		"state type": func(s *testEnv, stateKey string) error { return s.Redis.Set(s.ctx, stateKey, "x", 0).Err() },
		"board type": func(s *testEnv, stateKey string) error {
			keys := slices.DeleteFunc(s.listKeys("{points."), func(key string) bool { return key == stateKey })
			var pairs []any
			for _, key := range keys {
				pairs = append(pairs, key, "x")
			}
			return s.Redis.MSet(s.ctx, pairs...).Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestEnv(t, pointsConfig+"  other: {kind: leaderboard, member: user, value: points}")
			worker := s.startWorker()
			s.publishAndWait(scoreEvent("a", 1))
			stateKey := s.listKeys("{points.*:state")[0]
			require.NoError(t, corruptKeys(s, stateKey))
			s.publish(scoreEvent("a", 2))
			s.waitUntil("the worker reports the view", func() bool {
				return strings.Contains(fmt.Sprint(worker.worker.Ready()), "points is paused")
			})
			s.waitForWarning(strings.TrimSuffix(stateKey, "state"), "`worker rebuild points`")
			require.Equal(t, aggregates.StateBlocked, s.readState("points"))
			s.publishAndWait(scoreEvent("a", 4))
			require.Equal(t, "1 a 7", s.readBoard("other"))

			require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
			s.waitUntilVisible()
			require.Equal(t, "1 a 7", s.readBoard("points"))
			s.waitForNoWarnings()
			s.waitUntil("the worker is ready", worker.isReady)
		})
	}
}

func TestAFullRedisFreesExpiredDataAndContinues(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, `
views:
  online: {kind: presence, member: visitor, ttl: 2s, resolution: 1s}
  points: {kind: leaderboard, member: user, value: points, where: {user: a}}
`)
	s.useDedicatedRedis("--appendonly", "no", "--maxmemory-policy", "volatile-lru")
	padding := strings.Repeat("x", 200)
	s.publish(joinLines(4000, func(i int) string { return fmt.Sprintf(`{"visitor":"a%d%s"}`, i, padding) }),
		joinLines(4000, func(i int) string { return fmt.Sprintf(`{"visitor":"b%d%s"}`, i, padding) }))
	s.catchUp()
	s.setMaxMemoryBelowUsage(1 << 20)

	s.publish(scoreEvent("a", 1))
	s.startWorker()
	s.waitForWarning("Redis server is full", "maxmemory")
	s.waitUntilVisible()
	require.Equal(t, "1 a 1", s.readBoard("points"))
	s.waitForNoWarnings()
}

func TestACommandThatWaitsForAStalledStreamPausesOnlyItsView(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {streams: [$NS_a, $NS_stalled]}"+pointsConfig+"  calls: {kind: counter}")
	healthy, stalled := s.namespace+"_a", s.namespace+"_stalled"
	_, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{Name: healthy})
	require.NoError(t, err)
	stream, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{Name: stalled, MaxConsumers: 1})
	require.NoError(t, err)
	_, err = stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "other"})
	require.NoError(t, err)
	s.publishTo(stalled, scoreEvent("a", 1))
	s.publishTo(healthy, scoreEvent("cheat", 100))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "cheat", "")))
	s.publishTo(healthy, scoreEvent("a", 2))
	s.startWorker()

	s.waitUntil("the counter is past the ban", func() bool { return s.readCounts("calls").Applied == 2 })
	s.waitForWarning("points waits at a command", stalled)
	s.waitForWarning("the views of the stream "+stalled, "max_consumers")
	require.Equal(t, "1 cheat 100", s.readBoard("points"))

	require.NoError(t, stream.DeleteConsumer(s.ctx, "other"))
	s.waitUntilVisible()
	require.Equal(t, "1 a 3", s.readBoard("points"))
}
