package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	twoGroups = ", by: room, max_groups: 2"
	online    = "kind: presence, member: user, ttl: 150m, resolution: 1m"
	points    = "kind: leaderboard, member: user, value: points"
)

// Arrivals are whole hours ago, so the windows end on the half hour, well away from the time of reading.
var viewsNearTheirLimits = map[string]string{
	"overflow":          "kind: leaderboard, member: user, value: stake, decimals: 0, ties: first",
	"counter overflow":  "kind: counter, value: stake, decimals: 0, periods: [all, month]",
	"members":           points + ", ties: dense, max_members: 2, periods: [all, month]",
	"cap":               points + ", max_total: 4",
	"set":               "kind: set, member: user, max_members: 2, periods: [week], close_after: 1d",
	"due":               "kind: due, member: user, at: due, cancel: {type: leave}, max_members: 2",
	"groups":            "kind: counter, periods: [hour, day], keep: 1d" + twoGroups,
	"weeks and months":  "kind: counter, periods: [week, month], keep: 1h" + twoGroups,
	"groups of sketch":  "kind: distinct, member: user, keep: 1d" + twoGroups,
	"groups of online":  online + twoGroups,
	"groups of devices": online + ", leave: {type: leave}, device: device" + twoGroups,
	"groups of recent":  "kind: recent, size: 3, within: 150m" + twoGroups,
}

// arrival is a message of one event.
type arrival struct {
	Event      testevent.Event
	AgeHours   int // of the event when it arrives
	PauseHours int // until the next arrival
	EndsCommit bool
}

var arrivals = rapid.Custom(func(t *rapid.T) arrival {
	draw := func(name string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, name) }
	return arrival{
		Event: testevent.Event{
			User:   draw("user", "a", "b", "c", "d"),
			Room:   draw("room", "x", "y", "z"),
			Device: draw("device", "tv", "phone"),
			Type:   draw("type", "score", "score", "leave"),
			Points: draw("points", "1", "3", "0", "-2", "0.0005"),
			Stake:  draw("stake", "1", "5000000000000000", "-5000000000000000", "0", "0.5"),
		},
		AgeHours:   rapid.SampledFrom([]int{0, 0, 0, 1, 3, 50, 1000}).Draw(t, "age"),
		PauseHours: rapid.SampledFrom([]int{0, 0, 0, 1, 2, 30, 170}).Draw(t, "pause"),
		EndsCommit: rapid.Bool().Draw(t, "commit"),
	}
})

// The oracle takes one event at a time, so to equal it is to be independent of
// the batching. The stream's timestamps are synthetic, which lets months pass.
func TestBatchingChangesNothingNearALimit(t *testing.T) {
	client := viewtest.StartRedis(t)
	for name, definition := range viewsNearTheirLimits {
		t.Run(name, func(t *testing.T) {
			var rejectedCount int64
			seeded.Check(t, 15, func(t *rapid.T) {
				view := viewtest.New(t, client, definition)
				model, err := oracle.New(view.Config)
				require.NoError(t, err)
				commitArrivals(view, model, rapid.SliceOfN(arrivals, 12, 40).Draw(t, "stream"))
				require.NoError(t, model.Check(t.Context(), view.Reader))
				counts := model.Counts()[viewtest.ViewName]
				rejectedCount += counts.Overflow + counts.OverCap + counts.OverSize
			})
			require.Positive(t, rejectedCount, "no case reached the limit")
		})
	}
}

func commitArrivals(view *viewtest.Writer, model *oracle.Oracle, stream []arrival) {
	now := time.Now().Truncate(time.Second)
	for _, a := range stream {
		now = now.Add(-time.Duration(a.PauseHours) * time.Hour)
	}
	var messages []event.Message
	for i, a := range stream {
		e := a.Event
		e.ID = uint64(i + 1)
		e.Time = now.Add(-time.Duration(a.AgeHours) * time.Hour).UnixMicro()
		e.Due = now.UnixMicro()
		model.Add(0, now, e)
		data := workload.AppendJSON(nil, &e, false)
		messages = append(messages, event.Message{Data: data, Sequence: e.ID, Stored: now.UnixNano()})
		now = now.Add(time.Duration(a.PauseHours) * time.Hour)
		if a.EndsCommit || i == len(stream)-1 {
			view.Commit(messages...)
			messages = nil
		}
	}
}

func TestAListOfFieldsMakesACompositeMember(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: leaderboard, member: [clan, user]")
	view.Send(
		`"clan":"a/b","user":"c"`, `"clan":"a","user":"b/c"`, `"clan":"a","user":"b/c"`, `"user":"solo"`,
		`"other":1`, `"clan":{},"user":"c"`, fmt.Sprintf(`"clan":"a","user":%q`, strings.Repeat("x", event.MaxMemberBytes)),
	)
	assert.Equal(t, `a/b\/c=2 (none)/solo=1 a\/b/c=1`, view.ReadTop(aggregates.Query{}))
	assert.Equal(t, aggregates.ViewCounts{Applied: 4, Missing: 1, BadValue: 2}, view.ReadCounts())
	assert.Equal(t, []string{`a/b`, `c\`}, engine.SplitName(`a\/b/c\\`, 2))
}
