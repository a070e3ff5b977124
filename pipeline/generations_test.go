package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline/admin"
)

var bestConfig = strings.Replace(pointsConfig, "decimals: 0", "decimals: 0, combine: max", 1)

// readPlan returns what a worker would do with each view.
func (s *testEnv) readPlan() map[string]string {
	s.t.Helper()
	changes, err := s.newAdmin().Plan(s.ctx)
	require.NoError(s.t, err)
	actions := map[string]string{}
	for _, change := range changes {
		actions[change.View] = change.Action
	}
	return actions
}

func (s *testEnv) readState(view string) string { return s.readStatus().Views[view].State }

func TestANewViewEqualsOneThatWasAlwaysThere(t *testing.T) {
	t.Parallel()
	const config = "events: {id: id, id_capacity: 150}" + pointsConfig
	s := newTestEnv(t, config)
	old := s.startWorker()
	round := func(n int) string { // with replays, conflicts and, in the end, a full ledger
		return joinLines(100, func(i int) string {
			return fmt.Sprintf(`{"id":%d,"user":"m%d","points":%d}`, n*30+i%70, i%7, 1+i%5+i/90)
		})
	}
	s.publish(round(0))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "m1", "")))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "m2", "")))
	s.publish(round(1))
	require.NoError(t, getError(s.newAdmin().Forget(s.ctx, "m3", "")))
	s.publishAndWait(round(2))

	s.configure(config + "  twin: {kind: leaderboard, member: user, value: points, decimals: 0}")
	require.Equal(t, map[string]string{"points": admin.ActionKeep, "twin": admin.ActionAdd}, s.readPlan())
	s.startWorker()
	s.publish(round(3))
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "m2", "")))
	old.stop()
	s.publishAndWait(round(4))

	require.Equal(t, s.readBoard("points"), s.readBoard("twin"))
	require.EqualValues(t, 6, mustRead(s, s.newReader().Top, query{View: "twin"}).Total)
	require.Equal(t, aggregates.ViewCounts{Applied: 150}, s.readCounts("twin"))
	events := s.readStatus().Events
	require.Positive(t, min(events.Replay, events.Conflict, events.Full))
	require.EqualValues(t, 500, events.Accepted+events.Replay+events.Conflict+events.Full)
}

func TestAChangedViewAnswersFromTheOldGenerationUntilTheNewIsReady(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.publish(scoreEvent("a", 1), scoreEvent("a", 2))
	s.catchUp()
	old := s.listKeys("{points.")

	s.configure(bestConfig)
	require.Equal(t, admin.ActionRebuild, s.readPlan()["points"])
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	require.Equal(t, aggregates.StateRebuilding, s.readState("points"))
	require.Equal(t, "1 a 3", s.readBoard("points"))
	s.startWorker()
	s.waitUntil("queries switch", func() bool {
		board := s.readBoard("points")
		require.Contains(t, []string{"1 a 3", "1 a 2"}, board)
		return board == "1 a 2"
	})
	require.Equal(t, aggregates.StateLive, s.readState("points"))
	s.waitUntil("the old generation is deleted", func() bool { return s.Redis.Exists(s.ctx, old...).Val() == 0 })
}

func TestAddingALedgerRebuildsWithIt(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.publish(orderEvent("x", 1), orderEvent("x", 1))
	s.catchUp()
	require.Equal(t, "1 a 2", s.readBoard("points"))
	s.configure(ledgerConfig)
	s.catchUp()
	require.Equal(t, "1 a 1", s.readBoard("points"))
	require.Equal(t, aggregates.EventCounts{Accepted: 1, Replay: 1}, s.readStatus().Events)
}

func TestChangingKeepRebuildsNothing(t *testing.T) {
	t.Parallel()
	const config = "events: {time: time}\nviews: {sales: {kind: counter, value: points, periods: [day], keep: %s}}"
	s := newTestEnv(t, fmt.Sprintf(config, "30d"))
	s.publish(scoreEventAt(formatTimeAgo(10*day), 1), scoreEventAt(formatTimeAgo(0), 2))
	s.catchUp()
	require.NoError(t, streamFaults["purged"](s))
	month := query{View: "sales", Last: "30d"}
	require.Equal(t, "3", s.readTotal(month))

	s.configure(fmt.Sprintf(config, "5d"))
	require.Equal(t, admin.ActionKeep, s.readPlan()["sales"])
	s.startWorker()
	s.waitUntilVisible()
	require.Equal(t, "2", s.readTotal(month))
	s.waitUntil("the old day is deleted", func() bool { return len(s.listKeys(":ranks:")) == 1 })
}

func TestAViewIsParkedResumedAndDropped(t *testing.T) {
	t.Parallel()
	const both = ledgerConfig + "  daily: {kind: leaderboard, member: user, by: user, periods: [all, day], ties: dense}"
	s, daily := newTestEnv(t, both), query{View: "daily", Groups: []string{"a"}}
	s.publish(orderEvent("1", 1))
	s.catchUp()

	s.configure(ledgerConfig)
	require.Equal(t, admin.ActionPark, s.readPlan()["daily"])
	s.publish(orderEvent("1", 1), orderEvent("2", 1))
	s.catchUp()
	require.Equal(t, aggregates.StateParked, s.readState("daily"))
	require.Equal(t, "1 a 1", s.readTop(daily))
	require.Contains(t, joinNotes(mustRead(s, s.newReader().Top, daily)), "not updated")

	s.configure(both)
	require.Equal(t, admin.ActionResume, s.readPlan()["daily"])
	s.startWorker()
	s.waitUntilVisible()
	require.Equal(t, "1 a 2", s.readTop(daily))

	require.NoError(t, s.newAdmin().Drop(s.ctx, "daily"))
	require.ErrorIs(t, getReadError(s, s.newReader().Top, daily), aggregates.ErrNoView)
	s.publishAndWait(orderEvent("3", 1))
	require.Equal(t, "1 a 3", s.readBoard("points"))
	require.NoError(t, s.newAdmin().Drop(s.ctx, "points"))
	s.waitUntil("only the namespace's own keys are left", func() bool {
		return len(s.listKeys("")) == len(s.listKeys("{"+s.namespace+"}"))
	})
}

func TestAParkedViewThatTheStreamLeftBehindHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const both = ledgerConfig + "  other: {kind: counter, value: points}"
	for name, c := range map[string]struct {
		wipe, rebuild bool
		expected      string
	}{
		"accepted":        {expected: "1 a 25"},
		"rebuilt":         {rebuild: true, expected: "1 a 24"},
		"wiped meanwhile": {wipe: true, expected: "1 a 24"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, start := newTestEnv(t, both), time.Now()
			s.publish(orderEvent("1", 1))
			s.catchUp()
			s.configure(strings.Replace(both, "  points:", "  # points:", 1))
			s.publish(orderEvent("2", 2), orderEvent("3", 4), orderEvent("4", 8))
			s.catchUp()
			require.NoError(t, streamFaults["trimmed"](s))
			if c.wipe {
				require.NoError(t, s.Redis.Del(s.ctx, s.listKeys("{points.")...).Err())
			}

			s.configure(both)
			s.publish(orderEvent("5", 16))
			s.catchUp()
			require.Equal(t, "31", s.readTotal(query{View: "other"}))
			require.Equal(t, aggregates.StateParked, s.readState("points"))
			require.Contains(t, fmt.Sprint(s.readStatus().Warnings), "worker accept-gap")

			s.startWorker()
			if c.rebuild {
				require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", true))
			} else {
				accepted, err := s.newAdmin().AcceptGap(s.ctx)
				require.NoError(t, err)
				require.Len(t, accepted, 1)
			}
			s.waitUntilVisible()
			s.requirePartial(c.expected, start)
			require.Empty(t, s.readStatus().Warnings)
			require.Nil(t, mustRead(s, s.newReader().Count, query{View: "other"}).CompleteFrom)
		})
	}
}

func TestAChangeThatWouldLoseHistoryLeavesTheOldViewRunning(t *testing.T) {
	t.Parallel()
	s, start := newTestEnv(t, pointsConfig), time.Now()
	s.publish(scoreEvent("a", 16), scoreEvent("a", 8), scoreEvent("a", 4), scoreEvent("a", 2))
	s.catchUp()
	require.NoError(t, streamFaults["trimmed"](s))

	s.configure(bestConfig + "  fresh: {kind: counter, value: points}")
	s.startWorker()
	s.publishAndWait(scoreEvent("a", 1))
	require.Equal(t, aggregates.StateBlocked, s.readState("points"))
	require.Contains(t, fmt.Sprint(s.readStatus().Warnings), "worker rebuild points --accept-gap")
	require.Equal(t, "1 a 31", s.readBoard("points"))
	fresh := mustRead(s, s.newReader().Count, query{View: "fresh"})
	require.Equal(t, "3", fresh.Total.String(), "a new view has no history to lose")
	require.NotNil(t, fresh.CompleteFrom)

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", true))
	s.waitUntilVisible()
	s.requirePartial("1 a 2", start)
}

func TestOldWorkersNeverUndoAnUpgrade(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.useDedicatedRedis()
	s.startWorker()
	s.publishAndWait(scoreEvent("a", 1), scoreEvent("a", 2))
	s.configure(bestConfig)
	upgraded := s.startWorker()
	s.waitUntilVisible()
	require.Equal(t, "1 a 2", s.readBoard("points"))

	s.configure(pointsConfig)
	s.startWorker() // an old worker restarts
	for range 3 {
		s.waitUntilVisible()
		require.Equal(t, "1 a 2", s.readBoard("points"))
		require.NoError(t, s.Redis.FlushAll(s.ctx).Err()) // and with it the leases
	}
	s.waitUntilVisible()
	require.Equal(t, "1 a 2", s.readBoard("points"))
	require.Equal(t, 1, strings.Count(s.logged.String(), "changed: a new generation"))

	upgraded.stop()
	s.waitUntil("the rollback takes effect", func() bool { return s.readBoard("points") == "1 a 3" })
}

func TestAnUpgradeOutlivesARedisThatGoesBackInTime(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	server := s.useDedicatedRedis("--appendonly", "no")
	s.startWorker()
	s.publishAndWait(scoreEvent("a", 1), scoreEvent("a", 2))
	require.NoError(t, s.Redis.Save(s.ctx).Err())
	s.configure(bestConfig)
	s.startWorker()
	s.waitUntilVisible()
	server.Kill()
	require.NoError(t, server.Start())
	s.waitUntil("the upgrade is made again", func() bool { return s.readBoard("points") == "1 a 2" })
}
