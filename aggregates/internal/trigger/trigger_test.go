package trigger_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const board = "kind: leaderboard, member: user, value: points"

var noon = time.Date(2026, time.March, 9, 12, 0, 0, 0, time.UTC)

func newWriter(t *testing.T, definition, rule string) *viewtest.Writer {
	w := viewtest.NewWithRule(t, viewtest.StartRedis(t), definition, rule)
	w.Now = noon
	return w
}

// takeFields commits a high watermark, and returns the JSON of the given fields of each new notification.
func takeFields(t *testing.T, w *viewtest.Writer, fields ...string) []string {
	t.Helper()
	w.Advance(time.Microsecond)
	var rows []string
	for _, body := range w.TakeNotifications() {
		var decoded map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(body), &decoded))
		var values []string
		for _, field := range fields {
			values = append(values, strings.ReplaceAll(string(decoded[field]), `"`, ""))
		}
		rows = append(rows, strings.Join(values, " "))
	}
	return rows
}

func formatScore(user string, points float64) string {
	return fmt.Sprintf(`"user":%q,"points":%v`, user, points)
}

// formatMessage returns a message that the stream stored at noon plus offset.
func formatMessage(sequence uint64, offset time.Duration, members string) event.Message {
	stored := noon.Add(offset)
	data := fmt.Appendf(nil, `{%s,"time":%d}`, members, stored.UnixMilli())
	return event.Message{Data: data, Sequence: sequence, Stored: stored.UnixNano()}
}

func TestAThresholdIsAnnouncedOnceWithTheScoreAfterItsEvent(t *testing.T) {
	w := newWriter(t, board, "trigger: threshold, at: [20, 10]")
	w.Send(formatScore("ada", 9.9994), formatScore("bo", 25), formatScore("bo", -25))
	w.Send(formatScore("ada", 0.0001), formatScore("ada", 5), formatScore("bo", 30))
	assert.Equal(t, []string{"bo 10 25", "bo 20 25", "ada 10 10"}, takeFields(t, w, "member", "threshold", "score"))

	w.Apply(writer.Command{Op: writer.OpSet, Member: "ada", Score: "0", Period: schema.All})
	w.Apply(writer.Command{Op: writer.OpBan, Member: "cheat"})
	w.Forget("bo")
	w.Send(formatScore("ada", 10), formatScore("cheat", 99), formatScore("bo", 10))
	assert.Equal(t, []string{"bo 10"}, takeFields(t, w, "member", "threshold"))
}

func TestAThresholdSeesAListAsOneEventAndAMinimumFromAbove(t *testing.T) {
	w := newWriter(t, "kind: counter, for_each: items, value: $item", "trigger: threshold, at: 10")
	w.Send(`"items":[12,-5]`, `"items":[4,5]`)
	assert.Equal(t, []string{"16"}, takeFields(t, w, "score"))

	w = newWriter(t, board+", combine: min, fields: [user]", "trigger: threshold, at: [60, 50]")
	w.Send(formatScore("ada", 70), formatScore("ada", 49), formatScore("ada", 40))
	assert.Equal(t, []string{"60 49", "50 49"}, takeFields(t, w, "threshold", "score"))
}

func TestNotificationsDoNotDependOnBatchBoundaries(t *testing.T) {
	dueAt := func(user string, offset time.Duration) string {
		return fmt.Sprintf(`"user":%q,"points":6,"due":%d`, user, noon.Add(offset).UnixMilli())
	}
	messages := []event.Message{
		formatMessage(1, 0, dueAt("ada", time.Minute)),
		formatMessage(2, time.Second, dueAt("bo", time.Hour)),
		formatMessage(3, 2*time.Minute, dueAt("ada", 3*time.Hour)),
		formatMessage(4, 5*time.Hour, dueAt("bo", 4*time.Hour)),
		formatMessage(5, 9*time.Hour, dueAt("bo", 4*time.Hour)),
	}
	const hourly = ", periods: [hour], close_after: 1m, keep: 10m"
	client := viewtest.StartRedis(t)
	for _, test := range []struct {
		definition, rule string
		expectedCount    int
	}{
		{board + hourly, "trigger: threshold, at: [6, 12]", 5},
		{board + hourly, "trigger: period_closed", 3},
		{"kind: set, member: user, max_members: 9" + hourly, "trigger: period_closed", 3},
		{"kind: distinct, member: user, close_after: 1m", "trigger: period_closed, period: hour", 3},
		{"kind: due, member: user, at: due", "trigger: due", 4},
	} {
		var results [][]string
		for _, batchLength := range []int{1, 2, len(messages)} {
			w := viewtest.NewWithRule(t, client, test.definition, test.rule)
			for batch := range slices.Chunk(messages, batchLength) {
				w.Commit(batch...)
			}
			w.Now = noon
			w.Advance(24 * time.Hour)
			results = append(results, w.TakeNotifications())
		}
		assert.Len(t, results[0], test.expectedCount, test.definition)
		assert.Equal(t, results[0], results[1], test.definition)
		assert.Equal(t, results[0], results[2], test.definition)
	}
}

func TestAClosedPeriodIsAnnouncedAsItWasWhenItClosed(t *testing.T) {
	w := newWriter(t, board+", periods: [hour], close_after: 1m, keep: 2h", "trigger: period_closed, top: 1")
	w.Send(formatScore("cheat", 9), formatScore("ada", 5), formatScore("bo", 1))
	w.Apply(writer.Command{Op: writer.OpBan, Member: "cheat"})
	w.Advance(time.Hour)
	assert.Empty(t, takeFields(t, w))

	w.Now = w.Now.Add(2 * time.Minute) // the watermark has yet to pass the closing time
	w.Apply(writer.Command{Op: writer.OpBan, Member: "ada"})
	assert.Equal(t, []string{"2026-03-09T13:01:00Z hour 2026-03-09T12:00Z 2 [{rank:1,member:ada,score:5}]"},
		takeFields(t, w, "time", "period", "label", "total", "entries"))
}

func TestManyLargeBoardsCloseInSeveralCommitsAndThenExpire(t *testing.T) {
	const groupCount = 450
	w := newWriter(t, board+", by: room, periods: [hour], close_after: 0s, keep: 1m", "trigger: period_closed, top: 20")
	var events []string
	for index := range 20 * groupCount {
		events = append(events, fmt.Sprintf(`"room":%d,%s`, index/20, formatScore(fmt.Sprintf("%01000d", index), 1)))
	}
	w.Send(events...)
	w.Advance(2 * time.Hour)
	assert.Empty(t, w.TakeNotifications(), "a window is released whole")
	w.Advance(time.Second)
	w.Advance(time.Second)
	groups := takeFields(t, w, "group")
	assert.Len(t, groups, groupCount)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(groups))), groupCount)
	assert.Zero(t, w.Store.NewReads(t.Context()).FetchMemberCount(w.Aggregator.Keyspace().Boards(schema.Hour)))
}

func TestANotificationTooLargeForAMessageIsTruncated(t *testing.T) {
	w := newWriter(t, board+", periods: [hour], close_after: 0s", "trigger: period_closed, top: 1000")
	var events []string
	for index := range 1000 {
		events = append(events, formatScore(fmt.Sprintf("%01000d", index), 1))
	}
	w.Send(events...)
	w.Advance(time.Hour)
	var decoded struct {
		Entries   []aggregates.Entry
		Truncated bool
	}
	body := w.TakeNotifications()[0]
	require.NoError(t, json.Unmarshal([]byte(body), &decoded))
	assert.True(t, decoded.Truncated)
	assert.Greater(t, len(decoded.Entries), 400)
	assert.Less(t, len(body), 600_000)
}

func TestACancelOrAForgetRemovesOnlyATimerThatIsAhead(t *testing.T) {
	w := newWriter(t, "kind: due, member: [room, user], at: due, cancel: {paid: true}", "trigger: due")
	for user, offset := range map[string]int{"ada": 1, "bo": 3, "cy": 1, "di": 3, "ed": 3} {
		w.Send(fmt.Sprintf(`"room":1,"user":%q,"due":%d`, user, noon.Add(time.Duration(offset)*time.Hour).Unix()))
	}
	w.Now = w.Now.Add(2 * time.Hour)
	w.Forget("cy")
	w.Forget("di")
	w.Send(`"room":1,"user":"ada","paid":true`, `"room":1,"user":"bo","paid":true`)
	assert.ElementsMatch(t, []string{"1/ada", "1/cy"}, takeFields(t, w, "member"))
	w.Advance(time.Hour)
	assert.Equal(t, []string{"1/ed 2026-03-09T15:00:00Z"}, takeFields(t, w, "member", "at"))
}

func TestTopChangedAnnouncesOnlyANewOrder(t *testing.T) {
	w := newWriter(t, board+", ties: first", "trigger: top_changed, top: 2")
	w.Send(formatScore("ada", 3), formatScore("bo", 2), formatScore("cy", 1))
	assert.Equal(t, []string{"[ada,bo] []"}, takeFields(t, w, "entered", "left"))
	w.Send(formatScore("ada", 1))
	assert.Empty(t, takeFields(t, w))
	w.Send(formatScore("bo", 5))
	assert.Equal(t, []string{"[] [] [{rank:1,member:bo,score:7},{rank:2,member:ada,score:4}]"},
		takeFields(t, w, "entered", "left", "entries"))
	w.Apply(writer.Command{Op: writer.OpBan, Member: "bo"})
	assert.Equal(t, []string{"[cy] [bo]"}, takeFields(t, w, "entered", "left"))
}

func TestPresenceChangesByAnEventOrByItsTTL(t *testing.T) {
	const definition = "kind: presence, member: user, by: room, ttl: 50s, resolution: 10s, leave: {type: leave}"
	messages := []event.Message{
		formatMessage(1, 0, `"room":1,"user":"ada"`),
		formatMessage(2, time.Second, `"room":2,"user":"bo"`),
		formatMessage(3, 30*time.Second, `"room":1,"user":"ada"`),
		formatMessage(4, 40*time.Second, `"room":2,"user":"bo","type":"leave"`),
		formatMessage(5, time.Hour, `"room":1,"user":"ada"`),
	}
	for trigger, expected := range map[string][]string{
		"online":  {"1 ada 2026-03-09T12:00:00Z", "2 bo 2026-03-09T12:00:01Z", "1 ada 2026-03-09T13:00:00Z"},
		"offline": {"2 bo 2026-03-09T12:00:40Z", "1 ada 2026-03-09T12:01:30Z", "1 ada 2026-03-09T13:01:00Z"},
	} {
		for _, batchLength := range []int{1, len(messages)} {
			w := newWriter(t, definition, "trigger: "+trigger)
			for batch := range slices.Chunk(messages, batchLength) {
				w.Commit(batch...)
			}
			w.Advance(2 * time.Hour)
			assert.Equal(t, expected, takeFields(t, w, "group", "member", "time"))
		}
	}
}
