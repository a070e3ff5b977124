package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

const day = 24 * time.Hour

func scoreEventAt(timestamp string, points int) string {
	return fmt.Sprintf(`{"user":"a","points":%d,"time":%q}`, points, timestamp)
}

func formatTimeAgo(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339Nano) }

// findZoneAtNoon is a time zone in which no day ends while a test runs.
func findZoneAtNoon() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func TestEventsCountInThePeriodOfTheirOwnTime(t *testing.T) {
	s := startTestEnv(t, `
events: {time: time}
views:
  utc:      {kind: leaderboard, member: user, value: points, periods: [day, week]}
  new_york: {kind: leaderboard, member: user, value: points, periods: [day], timezone: America/New_York}
`)
	s.publishAndWait(scoreEventAt("2025-12-30", 10), scoreEventAt("2026-01-02", 20),
		scoreEventAt("2026-03-09T04:30:00Z", 7),
		scoreEventAt("2026-02-01T23:59:59.999Z", 1), scoreEventAt("2026-02-02T00:00:00Z", 2))

	week := mustRead(s, s.newReader().Top, query{View: "utc", Period: "week", At: []string{"2025-12-30"}})
	require.Equal(t, "2026-W01", week.Label)
	require.Equal(t, "1 a 30", formatRanking(week))
	require.Equal(t, "1 a 30", s.readTop(query{View: "utc", Period: "week", At: []string{"2026-W01"}}))

	require.Equal(t, "1 a 7", s.readTop(query{View: "new_york", At: []string{"2026-03-09"}}),
		"the clocks went forward on the 8th")
	require.Empty(t, s.readTop(query{View: "new_york", At: []string{"2026-03-08"}}))

	require.Equal(t, "1 a 1", s.readTop(query{View: "utc", At: []string{"2026-02-01"}}))
	require.Equal(t, "1 a 2", s.readTop(query{View: "utc", At: []string{"2026-02-02"}}))
	require.Contains(t, joinNotes(mustRead(s, s.newReader().Top, query{View: "utc"})),
		"the latest day with data is 2026-03-09")
}

func TestAWrongClockCostsOnlyItsOwnEvent(t *testing.T) {
	s := startTestEnv(t, "events: {time: time}"+pointsConfig)
	ahead := scoreEventAt(formatTimeAgo(-day), 100)
	s.publishAndWait(ahead, joinLines(10, func(int) string { return scoreEventAt(formatTimeAgo(0), 1) }))
	require.Equal(t, "1 a 10", s.readBoard("points"))
	require.Equal(t, aggregates.EventCounts{Accepted: 10, Invalid: 1}, s.readStatus().Events)
	require.Equal(t, []string{"invalid " + ahead}, s.listRejectionLines())
}

func TestLateEventsCountUntilTheirPeriodCloses(t *testing.T) {
	s := startTestEnv(t, "timezone: "+findZoneAtNoon()+`
events: {time: time}
views:
  open:   {kind: leaderboard, member: user, value: points, periods: [day]}
  closed: {kind: leaderboard, member: user, value: points, periods: [all, day], close_after: 1h}
`)
	yesterday := scoreEventAt(formatTimeAgo(day), 5)
	s.publishAndWait(yesterday, scoreEventAt(formatTimeAgo(0), 1))

	open := mustRead(s, s.newReader().Top, query{View: "open", At: []string{"previous"}})
	require.Equal(t, "1 a 5", formatRanking(open))
	require.False(t, *open.Final)
	closed := mustRead(s, s.newReader().Top, query{View: "closed", At: []string{"previous"}})
	require.Empty(t, closed.Entries)
	require.True(t, *closed.Final)
	require.False(t, *mustRead(s, s.newReader().Top, query{View: "closed", Period: "day"}).Final)

	require.Equal(t, "1 a 6", s.readBoard("closed"), "its other period still takes it")
	require.Equal(t, aggregates.ViewCounts{Applied: 2, Late: 1}, s.readCounts("closed"))
	require.Equal(t, []string{"late " + yesterday}, s.listRejectionLines())
}

func TestAWorkerThatIsBehindDecidesAsOneOnTimeAndLeavesNothing(t *testing.T) {
	t.Parallel()
	ended := time.Now().Truncate(time.Minute).Add(-time.Minute)
	keep := time.Since(ended).Round(time.Second) + 5*time.Second
	config := fmt.Sprintf(`
events: {time: time}
views:
  sales: {kind: counter, value: points, by: user, periods: [minute], keep: %.0fs}
`, keep.Seconds())
	onTime, behind := newTestEnv(t, config), newTestEnv(t, config)
	timestamp := ended.Add(-time.Second).Format(time.RFC3339)
	sales := query{View: "sales", At: []string{timestamp}, Groups: []string{"a"}}

	onTime.publish(scoreEventAt(timestamp, 1))
	behind.publish(scoreEventAt(timestamp, 1))
	onTime.startWorker()
	onTime.waitUntilVisible()
	require.Equal(t, "1", onTime.readTotal(sales))
	onTime.waitUntil("the minute is past keep", func() bool { return onTime.readTotal(sales) == "0" })
	onTime.publish(scoreEventAt(timestamp, 2))
	behind.publish(scoreEventAt(timestamp, 2))
	behind.startWorker()

	for _, s := range []*testEnv{onTime, behind} {
		s.waitUntilVisible()
		require.Equal(t, aggregates.ViewCounts{Applied: 1, Late: 1}, s.readCounts("sales"))
		require.Contains(t, joinNotes(mustRead(s, s.newReader().Count, sales)), "past keep")
		s.waitUntil("only the position and the rejected event are left", func() bool {
			return len(s.listKeys("{sales.")) == 2
		})
	}
}

func TestCountOverRanges(t *testing.T) {
	s := startTestEnv(t, "timezone: "+findZoneAtNoon()+`
events: {time: time}
views:
  sales:  {kind: counter, value: points, periods: [all, day, minute]}
  brief:  {kind: counter, value: points, periods: [minute, day], keep: {minute: 1h}}
  coarse: {kind: counter, value: points, periods: [day]}
`)
	s.publishAndWait(scoreEventAt(formatTimeAgo(0), 1), scoreEventAt(formatTimeAgo(3*time.Minute), 2),
		scoreEventAt(formatTimeAgo(10*time.Minute), 4), scoreEventAt(formatTimeAgo(2*day), 8),
		scoreEventAt("2026-03-09 10:00:00", 16), scoreEventAt("2026-03-11 00:00:00", 32))

	require.Equal(t, "63", s.readTotal(query{View: "sales"}))
	recent := mustRead(s, s.newReader().Count, query{View: "sales", Last: "5m"})
	require.Equal(t, "3", recent.Total.String())
	require.Len(t, recent.Buckets, 2)
	require.Empty(t, recent.Notes)

	days := mustRead(s, s.newReader().Count, query{View: "sales", From: "2026-03-09", To: "2026-03-11"})
	require.Equal(t, []string{"day", "16"}, []string{days.Period, days.Total.String()}, "the end is exclusive")

	require.Equal(t, "15", s.readTotal(query{View: "brief", Last: "7d"}), "the minutes are gone, and the days are not")
	require.Equal(t, "63", s.readTotal(query{View: "brief", From: "2026-03-09"}))
	require.Contains(t, joinNotes(mustRead(s, s.newReader().Count, query{View: "brief", Last: "7d", Period: "minute"})),
		"past keep")
	require.Contains(t, joinNotes(mustRead(s, s.newReader().Count, query{View: "coarse", Last: "5m"})),
		"widened to whole days")
}
