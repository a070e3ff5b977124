package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

func formatDailyConfig(settings string) string {
	return "events: {time: time}\n" +
		"views: {points: {kind: leaderboard, member: user, value: points, periods: [day], " + settings + "}}"
}

func (s *testEnv) readPlanDetail() string {
	s.t.Helper()
	changes, err := s.newAdmin().Plan(s.ctx)
	require.NoError(s.t, err)
	require.Len(s.t, changes, 1)
	return changes[0].Detail
}

func TestKeepTakesWeeksMonthsAndYears(t *testing.T) {
	for text, days := range map[string]int{"2w": 14, "1w1d": 8, "3mo": 93, "12mo": 366, "2y": 732} {
		s := newTestEnv(t, formatDailyConfig("keep: "+text))
		require.Equal(t, time.Duration(days)*24*time.Hour, s.Config.Views[0].Keep[schema.Day], text)
	}
	for _, text := range []string{"101y", "-1w", "w", "1.5mo"} {
		_, err := schema.ParseConfig("tally.yaml", []byte(formatDailyConfig("keep: "+text)))
		require.ErrorContains(t, err, text)
	}
}

func TestAChangedKeepIsReported(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, formatDailyConfig("keep: 90d"))
	s.publish(joinLines(29, func(i int) string {
		return scoreEventAt(formatTimeAgo(time.Duration(i+2)*24*time.Hour), 1)
	}))
	s.catchUp()
	require.Equal(t, "goes on as it is", s.readPlanDetail())

	s.configure(formatDailyConfig("keep: 3m"))
	require.Contains(t, s.readPlanDetail(), "deletes the data of 29 days")
	s.catchUp()
	s.configure(formatDailyConfig("keep: 90d"))
	require.Contains(t, s.readPlanDetail(), "complete_from")
	s.catchUp()
	oldDay := query{View: "points", At: []string{formatTimeAgo(10 * 24 * time.Hour)[:len(time.DateOnly)]}}
	completeFrom := mustRead(s, s.newReader().Top, oldDay).CompleteFrom
	require.NotNil(t, completeFrom)
	require.WithinDuration(t, time.Now().Add(-3*time.Minute), *completeFrom, timeout)

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.catchUp()
	require.Equal(t, "1 a 1", s.readTop(oldDay))
	require.Nil(t, mustRead(s, s.newReader().Top, oldDay).CompleteFrom)
}

func TestAMisspelledFieldDoesNotReplaceTheLiveView(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.startWorker()
	s.publishAndWait(scoreEvent("a", 1))
	s.configure(strings.Replace(pointsConfig, "value: points", "value: pionts", 1))
	s.catchUp()
	require.Equal(t, aggregates.StateBlocked, s.readState("points"))
	require.Equal(t, admin.ActionBlocked, s.readPlan()["points"])
	s.waitForWarning("takes none of the events")
	s.waitForWarning("configuration file differs")
	s.publishAndWait(scoreEvent("a", 1))
	require.Equal(t, "1 a 2", s.readBoard("points"))

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.waitUntilVisible()
	require.Empty(t, s.readBoard("points"))
}

func TestRetainContinuesUnderAnotherConfigurationAndBlocksThePlan(t *testing.T) {
	t.Parallel()
	const config = "source: {retain: 1s}" + pointsConfig
	s := newTestEnv(t, config)
	s.startWorker()
	s.configure(config + "  added: {kind: counter}")
	s.catchUp()
	s.publishAndWait(scoreEvent("a", 1))
	s.waitUntil("the stream is trimmed", func() bool {
		stream, err := s.newJetStream().Stream(s.ctx, s.Config.OwnStream())
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	for _, edit := range []string{"decimals: 1", "decimals: 0, timezone: Asia/Tokyo"} {
		s.configure(strings.Replace(config, "decimals: 0", edit, 1))
		require.Equal(t, admin.ActionBlocked, s.readPlan()["points"], edit)
	}
}

func TestACatalogWithAnUnknownOptionIsRefused(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.catchUp()
	key := fmt.Sprintf("%s:{%[1]s}:catalog", s.namespace)
	edited := strings.Replace(s.Redis.Get(s.ctx, key).Val(), `"kind":`, `"decay":2,"kind":`, 1)
	require.NoError(t, s.Redis.Set(s.ctx, key, edited, 0).Err())
	err := s.runOnce()
	require.ErrorIs(t, err, store.ErrNewerFormat)
	require.ErrorContains(t, err, "decay")
	require.Equal(t, edited, s.Redis.Get(s.ctx, key).Val())
}

func TestStoredZoneRulesApplyUntilARebuild(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, formatDailyConfig("timezone: America/Vancouver"))
	s.catchUp()
	require.NoError(t, store.New(s.Redis, s.namespace).UpdateCatalog(s.ctx, func(catalog *store.Catalog) error {
		generation := catalog.FindView("points").Current
		require.NotEmpty(t, generation.ZoneRules)
		generation.ZoneRules = zonerules.Encode(time.FixedZone("MST", -7*3600)) // as another host's tzdata has it
		generation.ZoneDigest = "other host"
		return nil
	}))
	s.publish(scoreEventAt("2025-01-10T07:30:00Z", 1))
	s.catchUp()
	require.Equal(t, "1 a 1", s.readTop(query{View: "points", At: []string{"2025-01-10"}}))

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.catchUp()
	require.Equal(t, "1 a 1", s.readTop(query{View: "points", At: []string{"2025-01-09"}}))
}
