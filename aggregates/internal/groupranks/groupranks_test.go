package groupranks_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

// tick is an event that no view here applies. It moves the watermark.
const tick = `"type":"tick"`

// definitions has a view of each kind, in which each different user adds 1 to a group's size.
var definitions = map[string]string{
	"counter":  "kind: counter, periods: [day]",
	"set":      "kind: set, member: user, periods: [day], max_members: 1000",
	"distinct": "kind: distinct, member: user",
	"presence": "kind: presence, member: user, ttl: 1h",
	"devices":  "kind: presence, member: user, ttl: 1h, leave: {type: leave}",
}

func newView(t *testing.T, client *redis.Client, definition, by string) *viewtest.Writer {
	return viewtest.New(t, client, definition+", where: {type: {not: tick}}, by: "+by)
}

// visit returns an event for each of the space-separated users.
func visit(room, users string) (events []string) {
	for user := range strings.FieldsSeq(users) {
		events = append(events, fmt.Sprintf(`"type":"visit","room":%q,"user":%q`, room, user))
	}
	return events
}

func readTop(t *testing.T, view *viewtest.Writer, q aggregates.Query) *aggregates.Ranking {
	t.Helper()
	q.View = viewtest.ViewName
	ranking, err := view.Reader.Top(t.Context(), q)
	require.NoError(t, err)
	return ranking
}

func listRankingKeys(t *testing.T, client *redis.Client, view *viewtest.Writer) []string {
	return slices.Concat(
		client.Keys(t.Context(), view.Config.Namespace+":*:ranks:*:").Val(),
		client.Keys(t.Context(), view.Config.Namespace+":*:schedule:*").Val())
}

// downgrade leaves the view's keys as format 1 has them.
func downgrade(t *testing.T, client *redis.Client, view *viewtest.Writer) {
	require.NoError(t, client.Del(t.Context(), listRankingKeys(t, client, view)...).Err())
	for _, state := range client.Keys(t.Context(), view.Config.Namespace+":*:state").Val() {
		require.NoError(t, client.HDel(t.Context(), state, "group_ranks", "presence_clock").Err())
	}
}

func TestEachKindRanksItsGroups(t *testing.T) {
	client := viewtest.StartRedis(t)
	for name, definition := range definitions {
		t.Run(name, func(t *testing.T) {
			view := newView(t, client, definition, "room")
			assert.Empty(t, readTop(t, view, aggregates.Query{}).Entries)
			view.Send(slices.Concat(visit("y", "a b"), visit("z", "a"), visit("w", "a"))...)
			view.Send(slices.Concat(visit("z", "b c"), visit("x", "b c"))...)
			assert.Equal(t, "z=3 x=2 y=2 w=1", view.ReadTop(aggregates.Query{}))
			assert.Equal(t, "y=2 w=1", view.ReadTop(aggregates.Query{Among: []string{"w", "y", "none"}}))

			page := readTop(t, view, aggregates.Query{Offset: 2, Limit: 1})
			assert.EqualValues(t, 4, page.Total)
			require.Len(t, page.Entries, 1)
			assert.EqualValues(t, 2, page.Entries[0].Rank)
			assert.Equal(t, name == "distinct", page.Approximate)
			if name == "distinct" {
				assert.Equal(t, []uint64{2, 2}, []uint64{*page.Entries[0].Low, *page.Entries[0].High})
			} else {
				assert.Nil(t, page.Entries[0].Low)
			}
		})
	}
}

func TestForgetLowersSizesAndRemovesGroups(t *testing.T) {
	client := viewtest.StartRedis(t)
	for name, definition := range definitions {
		t.Run(name, func(t *testing.T) {
			byRoom, byUser := newView(t, client, definition, "room"), newView(t, client, definition, "user")
			for _, view := range []*viewtest.Writer{byRoom, byUser} {
				view.Send(slices.Concat(visit("x", "a b"), visit("y", "a"))...)
				view.Forget("a")
			}
			assert.Equal(t, "b=1", byUser.ReadTop(aggregates.Query{}))
			for _, key := range listRankingKeys(t, client, byUser) {
				assert.Equal(t, []string{"b"}, client.ZRange(t.Context(), key, 0, -1).Val(), key)
			}
			expected := "x=1"
			if name == "counter" || name == "distinct" { // they hold no members
				expected = "x=2 y=1"
			}
			assert.Equal(t, expected, byRoom.ReadTop(aggregates.Query{}))
		})
	}
}

func TestExpiredRankingsAreHiddenAndDeleted(t *testing.T) {
	client := viewtest.StartRedis(t)
	for name, definition := range definitions {
		t.Run(name, func(t *testing.T) {
			then := time.Now().AddDate(0, 0, -40)
			var q aggregates.Query
			if !strings.Contains(definition, "presence") {
				definition += ", keep: 1d"
				q.At = []string{then.UTC().Format(time.DateOnly)}
			}
			view := newView(t, client, definition, "room")
			view.Now = then
			view.Send(visit("x", "a b")...)
			require.NotEmpty(t, listRankingKeys(t, client, view))
			ranking := readTop(t, view, q)
			assert.Empty(t, ranking.Entries)
			assert.Zero(t, ranking.Total)

			view.Now = time.Now()
			view.Send(tick)
			assert.Empty(t, listRankingKeys(t, client, view))
		})
	}
}

func TestPresenceRankingFollowsTheTTLBeforeAndAfterACommit(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, name := range []string{"presence", "devices"} {
		view := newView(t, client, definitions[name], "room")
		view.Now = time.Now().Add(-90 * time.Minute)
		events := slices.Concat(visit("x", "a b c d"), visit("y", "a"))
		for room := range 600 { // more than a read recounts for its total
			events = append(events, visit(fmt.Sprint("idle", room), "a b c")...)
		}
		view.Send(events...)
		view.Now = time.Now().Add(-40 * time.Minute)
		view.Send(slices.Concat(visit("x", "a"), visit("y", "a b"))...)
		assert.Equal(t, "y=2 x=1", view.ReadTop(aggregates.Query{}), name)

		view.Now = time.Now()
		view.Send(tick)
		assert.Equal(t, "y=2 x=1", view.ReadTop(aggregates.Query{}), name)
		for _, key := range listRankingKeys(t, client, view) {
			assert.EqualValues(t, 2, client.ZCard(t.Context(), key).Val(), key)
		}
	}
}

func TestLeavingWithTheLatestDeviceBringsTheExpiryForward(t *testing.T) {
	view := newView(t, viewtest.StartRedis(t), definitions["devices"]+", device: device", "room")
	for _, step := range []struct {
		age   time.Duration
		event string
	}{
		{100 * time.Minute, `"type":"visit","user":"b","device":"tv"`},
		{80 * time.Minute, `"type":"visit","user":"a","device":"tv"`},
		{50 * time.Minute, `"type":"visit","user":"a","device":"phone"`},
		{30 * time.Minute, `"type":"visit","user":"c","device":"phone"`}, // b's expiry recounts the room
		{25 * time.Minute, `"type":"leave","user":"a","device":"phone"`},
	} {
		view.Now = time.Now().Add(-step.age)
		view.Send(step.event + `,"room":"x"`)
	}
	assert.Equal(t, "x=1", view.ReadTop(aggregates.Query{}))
}

func TestARangeRanksGroupsAsTheirOwnReadsDo(t *testing.T) {
	const groupCount = 300
	client, random := viewtest.StartRedis(t), rand.New(rand.NewPCG(1, 2))
	for definition, readSize := range map[string]func(*aggregates.Reader, aggregates.Query) int64{
		"kind: counter, value: cost, decimals: 0, periods: [day]": func(r *aggregates.Reader, q aggregates.Query) int64 {
			count, err := r.Count(t.Context(), q)
			require.NoError(t, err)
			return count.Total.Units
		},
		definitions["distinct"]: func(r *aggregates.Reader, q aggregates.Query) int64 {
			estimate, err := r.Distinct(t.Context(), q)
			require.NoError(t, err)
			return int64(estimate.Estimate)
		},
	} {
		view := newView(t, client, definition, "room")
		var events []string
		for i := range 20 * groupCount {
			room := min(random.IntN(groupCount), random.IntN(2*groupCount))
			if i < groupCount {
				room = i
			}
			events = append(events, fmt.Sprintf(`"type":"visit","room":%d,"user":%d,"cost":%.1f,"time":"2026-03-0%d"`,
				room, random.IntN(40), 3*random.Float64()-1, 1+random.IntN(5)))
		}
		view.Send(events...)
		q := aggregates.Query{View: viewtest.ViewName, From: "2026-03-01", To: "2026-03-06"}
		var groups, expected []string
		sizes := map[string]int64{}
		for room := range groupCount {
			single := q
			single.Groups = []string{strconv.Itoa(room)}
			groups = append(groups, single.Groups[0])
			sizes[single.Groups[0]] = readSize(view.Reader, single)
		}
		slices.SortFunc(groups, func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
		for _, group := range groups {
			expected = append(expected, fmt.Sprint(group, "=", sizes[group]))
		}
		for _, page := range [][2]int{{0, 1}, {0, 10}, {100, 20}, {0, groupCount + 1}} {
			q.Offset = page[0]
			q.Limit = page[1]
			assert.Equal(t, expected[q.Offset:min(groupCount, q.Offset+q.Limit)], strings.Fields(view.ReadTop(q)), page)
		}
		assert.EqualValues(t, groupCount, readTop(t, view, q).Total)
	}
}

func TestTopDoesNotReadEveryGroup(t *testing.T) {
	const groupCount = 5000
	client := viewtest.StartRedis(t)
	readOutputBytes := func() int {
		bytes, err := strconv.Atoi(client.InfoMap(t.Context(), "stats").Item("Stats", "total_net_output_bytes"))
		require.NoError(t, err)
		return bytes
	}
	for name, definition := range definitions {
		view := newView(t, client, definition, "room")
		var events []string
		for room := range groupCount {
			events = append(events, visit(fmt.Sprintf("room-%032d", room), "a")...)
		}
		if name == "presence" { // an expired member makes the read search
			view.Now = time.Now().Add(-90 * time.Minute)
			view.Send(visit("stale", "a b")...)
			view.Now = time.Now().Add(-40 * time.Minute)
		}
		view.Send(events...)
		before := readOutputBytes()
		assert.EqualValues(t, groupCount, readTop(t, view, aggregates.Query{}).Total, name)
		assert.Less(t, readOutputBytes()-before, 4*groupCount, name)
	}
}

func TestFormatOneBoardsAreRankedByTheNextCommit(t *testing.T) {
	client := viewtest.StartRedis(t)
	for name, definition := range definitions {
		view := newView(t, client, definition, "room")
		view.Send(slices.Concat(visit("x", "a b"), visit("y", "a"), visit("z", "a"))...)
		downgrade(t, client, view)
		_, err := view.Reader.Top(t.Context(), aggregates.Query{View: viewtest.ViewName})
		require.ErrorContains(t, err, "not ranked yet", name)

		view.Send(visit("y", "b c")...)
		assert.Equal(t, "y=3 x=2 z=1", view.ReadTop(aggregates.Query{}), name)
	}
}

func TestMigrationTakesBoundedStepsUnderWritesAndDeletions(t *testing.T) {
	const groupCount = 20_050
	client := viewtest.StartRedis(t)
	view := newView(t, client, "kind: counter", "user")
	events := make([]string, groupCount)
	for i := range events {
		events[i] = fmt.Sprintf(`"type":"visit","user":"%05d"`, i)
	}
	view.Send(events...)
	downgrade(t, client, view)

	view.Send(events[groupCount-1])
	_, err := view.Reader.Top(t.Context(), aggregates.Query{View: viewtest.ViewName})
	require.ErrorContains(t, err, "not ranked yet")
	view.Forget("00007") // which shifts the ranks in the directory
	view.Send(events[3], events[3])
	assert.Equal(t, "00003=3 20049=2 00000=1", view.ReadTop(aggregates.Query{Limit: 3}))
	assert.EqualValues(t, groupCount-1, readTop(t, view, aggregates.Query{}).Total)
}

func TestQueriesThatCannotBeRankedAreRefused(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, c := range []struct {
		definition string
		query      aggregates.Query
		expected   string
	}{
		{"kind: counter", aggregates.Query{}, "presence or set view that has by"},
		{"kind: recent, size: 1, by: room", aggregates.Query{}, "v is a recent view"},
		{"kind: counter, by: room", aggregates.Query{Groups: []string{"x"}}, "takes no group"},
		{"kind: counter, by: room", aggregates.Query{Compare: "previous"}, "compare is for leaderboards"},
		{"kind: counter, periods: [minute], by: room", aggregates.Query{Last: "1d"}, "more than 1000 minutes"},
		{
			"kind: counter, periods: [minute], by: room",
			aggregates.Query{Last: "15h", Among: strings.Fields("a b c d e f"), MaxSteps: 100}, "more than 5000 reads",
		},
		{definitions["set"] + ", by: room", aggregates.Query{Last: "7d"}, "ranked in one period"},
		{definitions["presence"] + ", by: room", aggregates.Query{Last: "1h"}, "takes no range"},
	} {
		c.query.View = viewtest.ViewName
		_, err := viewtest.New(t, client, c.definition).Reader.Top(t.Context(), c.query)
		assert.ErrorIs(t, err, aggregates.ErrUsage, c.definition)
		assert.ErrorContains(t, err, c.expected)
	}
}
