package recent_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Large commits store runs, and small ones single events. Reads must not differ between them.
func TestReadsAreTheSameHoweverEventsWereStored(t *testing.T) {
	client, caseCount, runKeyCount := viewtest.StartRedis(t), 0, 0
	bounds := []string{
		"size: 150", "size: 500, fields: [user, points]", "size: 400, fields: [points]",
		"within: 150m", "within: 150m, size: 333",
	}
	seeded.Check(t, 40, func(t *rapid.T) {
		caseCount++
		view := viewtest.New(t, client, "kind: recent, "+rapid.SampledFrom(bounds).Draw(t, "bounds"))
		model, err := oracle.New(view.Config)
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		commitHourly(t, view, model, random)
		require.NoError(t, model.Check(t.Context(), view.Reader))

		all, err := view.Reader.Recent(t.Context(), aggregates.Query{View: viewtest.ViewName, Limit: aggregates.MaxLimit})
		require.NoError(t, err)
		for range 10 {
			q := aggregates.Query{View: viewtest.ViewName, Offset: random.IntN(len(all.Entries) + 20)}
			q.Limit = 1 + random.IntN(70)
			page, err := view.Reader.Recent(t.Context(), q)
			require.NoError(t, err)
			end := min(q.Offset+q.Limit, len(all.Entries))
			require.Equal(t, all.Entries[min(q.Offset, end):end], page.Entries)
		}
		if size := view.Config.Views[0].Size; size > 0 { // the next commit trims the two sorted sets together
			view.Send(`"user":"last"`)
			countMembers := func(part store.Part) int64 {
				return client.ZCard(t.Context(), view.Aggregator.Keyspace().Key(store.Board{Period: schema.All}, part)).Val()
			}
			require.LessOrEqual(t, countMembers(store.Ranks)+32*countMembers(store.Runs), size+size/4+33)
		}
		runKeyCount += len(client.Keys(t.Context(), view.Config.Namespace+":*:runs:*").Val())
	})
	require.Greater(t, runKeyCount, caseCount/2)
}

// commitHourly commits random events an hour apart, so that the early ones expire, and forgets some members.
func commitHourly(t *rapid.T, view *viewtest.Writer, model *oracle.Oracle, random *rand.Rand) {
	const commitCount = 6
	view.Now = time.Now().Truncate(time.Second).Add(-commitCount * time.Hour)
	var id uint64
	for range commitCount {
		view.Now = view.Now.Add(time.Hour)
		var messages []event.Message
		for range rapid.SampledFrom([]int{1, 40, 200, 400}).Draw(t, "events") {
			id++
			age := time.Duration(random.IntN(4))*time.Second + time.Duration(random.IntN(12)/10*random.IntN(3))*time.Hour
			e := testevent.Event{ID: id, User: workload.User(random.IntN(60)), Points: fmt.Sprint(id)}
			e.Time = view.Now.Add(-age).UnixMicro()
			model.Add(0, view.Now, e)
			data := workload.AppendJSON(nil, &e, false)
			messages = append(messages, event.Message{Data: data, Sequence: id, Stored: view.Now.UnixNano()})
		}
		view.Commit(messages...)
		if member := workload.User(random.IntN(60)); random.IntN(4) == 0 {
			model.ApplyCommand(oracle.Command{Action: oracle.Forget, Member: member}, view.Now)
			view.Forget(member)
		}
	}
}

func TestPagesOfLargeEventsAreBoundedInBytes(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: recent, size: 100")
	view.Send(slices.Repeat([]string{fmt.Sprintf(`"text":%q`, strings.Repeat("x", 900_000))}, 22)...)
	page, err := view.Reader.Recent(t.Context(), aggregates.Query{View: viewtest.ViewName})
	require.NoError(t, err)
	require.Len(t, page.Entries, 19)
	require.Contains(t, fmt.Sprint(page.Notes), "offset 19")
	page, err = view.Reader.Recent(t.Context(), aggregates.Query{View: viewtest.ViewName, Offset: 19})
	require.NoError(t, err)
	require.Len(t, page.Entries, 3)

	view = viewtest.New(t, viewtest.StartRedis(t), "kind: counter, value: points")
	view.Send(slices.Repeat([]string{fmt.Sprintf(`"points":"x","text":%q`, strings.Repeat("x", 17_000))}, 1100)...)
	rejected, err := view.Reader.Rejected(t.Context(), aggregates.Query{Limit: aggregates.MaxLimit})
	require.NoError(t, err)
	require.InDelta(t, 1020, len(rejected.Entries), 5)
	require.Contains(t, fmt.Sprint(rejected.Notes), fmt.Sprint("offset ", len(rejected.Entries)))
}
