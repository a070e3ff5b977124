package presence_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// A member whose event is at a whole second is online for 60 seconds.
	withHistory = "kind: presence, member: user, ttl: 59s, resolution: 1s, history: {step: 1m, keep: 1d}"
	withLeave   = ", leave: {type: leave}, device: device"
	// tick is an event that has no member. It moves the watermark.
	tick = `"type":"tick"`
)

// getOrigin returns the start of an hour, at least two hours ago.
func getOrigin() time.Time { return time.Now().Add(-2 * time.Hour).Truncate(time.Hour) }

func readHistory(
	t *testing.T, view *viewtest.Writer, from time.Time, length time.Duration, q aggregates.Query,
) *aggregates.OnlineList {
	t.Helper()
	q.View = viewtest.ViewName
	q.From = from.Format(time.RFC3339)
	q.To = from.Add(length).Format(time.RFC3339)
	list, err := view.Reader.Online(t.Context(), q)
	require.NoError(t, err)
	return list
}

// formatSeries returns the peak, its time after origin, and the mean of each step.
func formatSeries(list *aggregates.OnlineList, origin time.Time) (steps []string) {
	for _, step := range list.Series {
		steps = append(steps, fmt.Sprintf("%d at %v, %.4g", step.Peak, step.PeakAt.Sub(origin), step.Mean))
	}
	return steps
}

func TestHistoryHasThePeakBetweenTwoCommits(t *testing.T) {
	view, origin := viewtest.New(t, viewtest.StartRedis(t), withHistory+withLeave), getOrigin()
	send := func(seconds int, events ...string) {
		view.Now = origin.Add(time.Duration(seconds) * time.Second)
		view.Send(events...)
	}
	send(30, `"user":"a"`)
	send(45, `"user":"b"`, `"user":"c"`, `"user":"b","type":"leave"`, `"user":"c","type":"leave"`)
	send(75, `"user":"a"`)
	send(120, `"user":"a"`) // a is online throughout the second and third minutes, and in none of the fourth
	send(600, tick)

	list := readHistory(t, view, origin, 5*time.Minute, aggregates.Query{})
	assert.Equal(t, []string{"3 at 45s, 0.5", "1 at 1m0s, 1", "1 at 2m0s, 1", "0 at 3m0s, 0", "0 at 4m0s, 0"},
		formatSeries(list, origin))
	assert.EqualValues(t, 3, *list.Peak)
	assert.Equal(t, 45*time.Second, list.PeakAt.Sub(origin))
	assert.Equal(t, 0.5, *list.Mean)
	assert.True(t, *list.Final)

	list = readHistory(t, view, origin.Add(time.Minute), time.Minute, aggregates.Query{})
	assert.Equal(t, []string{"1 at 1m0s, 1"}, formatSeries(list, origin), "a range with no record")
	list = readHistory(t, view, origin, 4*time.Minute, aggregates.Query{Step: "2m"})
	assert.Equal(t, []string{"3 at 45s, 0.75", "1 at 2m0s, 0.5"}, formatSeries(list, origin))
	list = readHistory(t, view, origin, time.Hour, aggregates.Query{Step: "hour"})
	assert.Equal(t, []string{"3 at 45s, 0.25"}, formatSeries(list, origin), "the mean ends at the watermark")
	assert.False(t, *list.Final)
	assert.Nil(t, list.Revision)
}

func TestForgetEndsASessionAtTheTimeOfTheCommand(t *testing.T) {
	client, origin := viewtest.StartRedis(t), getOrigin()
	for _, options := range []string{"", withLeave} {
		view := viewtest.New(t, client, withHistory+options)
		view.Now = origin
		view.Send(`"user":"a"`, `"user":"b"`)
		view.Now = origin.Add(15 * time.Second)
		view.Forget("a")
		view.Now = origin.Add(2 * time.Minute)
		view.Send(tick)
		list := readHistory(t, view, origin, 2*time.Minute, aggregates.Query{})
		assert.Equal(t, []string{"2 at 0s, 1.25", "0 at 1m0s, 0"}, formatSeries(list, origin))
		assert.Equal(t, new(int64(1)), list.Revision)
	}
}

func TestHistoryIsTheSameWhateverTheBatching(t *testing.T) {
	client, origin, random := viewtest.StartRedis(t), getOrigin(), rand.New(rand.NewPCG(3, 4))
	var messages []event.Message
	now := origin
	for sequence := range uint64(300) {
		now = now.Add(time.Duration(random.IntN(4)*random.IntN(6)) * 500 * time.Millisecond)
		data := fmt.Appendf(nil, `{"user":%d,"room":%d,"device":%d,"type":%q,"time":%d}`,
			random.IntN(8), random.IntN(3), random.IntN(2), []string{"leave", "a", "b", "c"}[random.IntN(4)],
			now.Add(-time.Duration(random.IntN(9)*random.IntN(11))*time.Second).UnixMilli())
		messages = append(messages, event.Message{Data: data, Sequence: sequence + 1, Stored: now.UnixNano()})
	}
	for _, options := range []string{"", withLeave, ", by: room", withLeave + ", by: room, max_groups: 2"} {
		var expected []string
		for _, batchLength := range []int{len(messages), 1, 17} {
			view := viewtest.New(t, client, withHistory+options)
			for batch := range slices.Chunk(messages, batchLength) {
				if batchLength == 17 {
					view.FailCommit(batch...)
				}
				view.Commit(batch...)
			}
			view.Now = origin.Add(time.Hour)
			view.Send(tick)
			var q aggregates.Query
			if view.Config.Views[0].By != nil {
				groups, err := view.Reader.Groups(t.Context(), aggregates.Query{View: viewtest.ViewName})
				require.NoError(t, err)
				q.Groups = groups.Groups[:1]
			}
			list := readHistory(t, view, origin, 30*time.Minute, q)
			require.Greater(t, *list.Peak, int64(3))
			assert.Zero(t, list.Series[29].Peak)
			if expected == nil {
				expected = formatSeries(list, origin)
			}
			assert.Equal(t, expected, formatSeries(list, origin), "batches of %d%s", batchLength, options)
		}
	}
}

func TestHistoryPastKeepIsHiddenAndDeleted(t *testing.T) {
	client, origin := viewtest.StartRedis(t), getOrigin()
	view := viewtest.New(t, client, withHistory)
	for _, view.Now = range []time.Time{origin.Add(-23 * time.Hour), origin.Add(-22*time.Hour - 30*time.Minute), origin} {
		view.Send(`"user":"a"`, fmt.Sprintf(`"user":%d`, view.Now.Unix()))
	}
	list, err := view.Reader.Online(t.Context(), aggregates.Query{View: viewtest.ViewName, Last: "2d", Step: "hour"})
	require.NoError(t, err)
	assert.True(t, origin.Equal(*list.PeakAt))
	assert.Contains(t, list.Notes, "data past keep is left out")

	view.Now = time.Now()
	view.Send(`"user":"a"`)
	keys := client.Keys(t.Context(), "*:history:*").Val()
	require.Len(t, keys, 1)
	assert.EqualValues(t, 3, client.ZCard(t.Context(), keys[0]).Val(), "the last two events, and one expiry")
}

func TestInvalidHistoryQueriesAreRefused(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, "kind: presence, member: user, ttl: 1m, history: {step: 2m}")
	view.Send(`"user":"a"`)
	for expected, q := range map[string]aggregates.Query{
		"give last, or from and to":   {Step: "hour"},
		"combined with among":         {Last: "1h", Among: []string{"a"}},
		"a multiple of the history's": {Last: "1h", Step: "3m"},
		"a minute is not a whole":     {Last: "1h", Step: "minute"},
		"is not a step":               {Last: "1h", Step: "all"},
		"more than 10000 steps":       {Last: "29d", Step: "2m"},
	} {
		q.View = viewtest.ViewName
		_, err := view.Reader.Online(t.Context(), q)
		assert.ErrorIs(t, err, aggregates.ErrUsage)
		assert.ErrorContains(t, err, expected)
	}
	q := aggregates.Query{View: viewtest.ViewName, Last: "1h", Member: "a"}
	_, err := view.Reader.IsOnline(t.Context(), q)
	assert.ErrorContains(t, err, "combined with a member")
	_, err = viewtest.New(t, client, withDevices).Reader.Online(t.Context(), q)
	assert.ErrorContains(t, err, "keeps no history")
}

func TestInvalidHistorySettingsAreRefusedWithTheirLine(t *testing.T) {
	const head = "views:\n  v:\n    kind: presence\n    member: user\n    ttl: 1m\n    history: "
	for settings, expected := range map[string]string{
		"{step: 7m}":           "t.yaml:6: views.v.history.step: must be whole seconds that divide 24h",
		"{step: 500ms}":        "must be whole seconds",
		"{step: 1h, keep: 1m}": "is shorter than step",
		"{step: 1s, keep: 1y}": "more than 1000000 steps",
		"{every: 1m}":          "unknown key",

		"{step: 1m}\nsource: {streams: [A, B]}": "t.yaml:6: views.v.history: is decided in stream order",
	} {
		_, err := schema.ParseConfig("t.yaml", []byte(head+settings))
		assert.ErrorContains(t, err, expected)
	}
}
