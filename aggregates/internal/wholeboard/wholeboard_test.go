package wholeboard_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
)

const board = "kind: leaderboard, member: user, value: n, "

var scoreOptions = []string{
	"combine: sum", "decimals: 0", "combine: max", "combine: min, order: asc", "combine: latest",
	"combine: mean, min_events: 2", "combine: max, tiebreak: [{value: ms, order: asc}], fields: [ms]",
	"tiebreak: [{value: ms, order: desc}]", "combine: max, by: level, overall: sum",
	"combine: mean, by: level, overall: max",
}

func exportEntries(t require.TestingT, reader *aggregates.Reader, q aggregates.Query) []aggregates.Entry {
	entries := []aggregates.Entry{}
	for page, err := range reader.Export(context.Background(), q) {
		require.NoError(t, err)
		entries = append(entries, page.Entries...)
		require.Len(t, entries, int(page.Total))
	}
	return entries
}

func TestARangeRefusesASumPastTheScoreLimit(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, options := range []string{"", ", min_events: 1"} {
		view := viewtest.New(t, client, board+"decimals: 0, periods: [day]"+options)
		view.Send(`"time":"2026-03-01","user":"a","n":9007199254740991`,
			`"time":"2026-03-02","user":"a","n":1`, `"time":"2026-03-03","user":"a","n":1`)
		assert.Equal(t, "a=9007199254740992", view.ReadTop(aggregates.Query{From: "2026-03-01", To: "2026-03-03"}))
		_, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", From: "2026-03-01", To: "2026-03-04"})
		assert.ErrorContains(t, err, "too large to be exact")
	}
}

// drawEvents returns the events of each of six days in March.
func drawEvents(t *rapid.T) (days [6][]string) {
	for second := range rapid.IntRange(1, 40).Draw(t, "event count") {
		day := rapid.IntRange(0, len(days)-1).Draw(t, "day")
		days[day] = append(days[day], fmt.Sprintf(`"time":"2026-03-0%dT00:00:%02dZ","user":%q,"n":%s,"ms":%d,"level":%d`,
			day+1, second, rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "user"),
			rapid.SampledFrom([]string{"0", "1", "1", "-1", "2", "0.4"}).Draw(t, "n"),
			rapid.IntRange(1, 2).Draw(t, "ms"), rapid.IntRange(1, 2).Draw(t, "level")))
	}
	return days
}

func TestARangeEqualsOneBoardOfItsEvents(t *testing.T) {
	t.Parallel()
	client := viewtest.StartRedis(t)
	seeded.Check(t, 60, func(t *rapid.T) {
		options := board + rapid.SampledFrom(scoreOptions).Draw(t, "options") +
			", ties: " + rapid.SampledFrom([]string{"shared", "dense", "first"}).Draw(t, "ties")
		days, bannedMember := drawEvents(t), rapid.SampledFrom([]string{"e", "nobody"}).Draw(t, "banned")
		newView := func(periods string, days [][]string) *viewtest.Writer {
			view := viewtest.New(t, client, options+periods)
			if events := slices.Concat(days...); len(events) > 0 {
				view.Send(events...)
			}
			view.Apply(writer.Command{Op: writer.OpBan, Member: bannedMember})
			return view
		}
		daily, whole, before := newView(", periods: [day]", days[:]), newView("", days[3:5]), newView("", days[1:3])
		ctx, single := context.Background(), aggregates.Query{View: "v", Member: "a", Limit: 3, Min: "0", Max: "2"}
		merged := single
		merged.From = "2026-03-04"
		merged.To = "2026-03-06"

		type rankingRead func(*aggregates.Reader, context.Context, aggregates.Query) (*aggregates.Ranking, error)
		for _, read := range []rankingRead{
			(*aggregates.Reader).Top, (*aggregates.Reader).Around, (*aggregates.Reader).Range,
		} {
			expected, expectedErr := read(whole.Reader, ctx, single)
			actual, err := read(daily.Reader, ctx, merged)
			if expectedErr != nil {
				require.ErrorIs(t, err, aggregates.ErrNoMember)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, expected.Entries, actual.Entries)
			require.Equal(t, expected.Total, actual.Total)
		}
		top, err := whole.Reader.Top(ctx, aggregates.Query{View: "v"})
		require.NoError(t, err)
		require.Equal(t, top.Entries, exportEntries(t, whole.Reader, single))
		require.Equal(t, top.Entries, exportEntries(t, daily.Reader, merged))

		merged.Compare = "previous"
		actual, err := daily.Reader.Rank(ctx, merged)
		if err != nil {
			require.ErrorIs(t, err, aggregates.ErrNoMember)
			return
		}
		expected, err := whole.Reader.Rank(ctx, single)
		require.NoError(t, err)
		if previous, err := before.Reader.Rank(ctx, single); err == nil {
			expected.PreviousRank = previous.Rank
			expected.PreviousScore = &previous.Score
		}
		expected.Meta = actual.Meta
		require.Equal(t, expected, actual)
	})
}

// pageHook calls afterPage after each round trip that has read a page of a board.
type pageHook struct{ afterPage func() }

func (h pageHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h pageHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer h.observeCommands(cmd)
		return next(ctx, cmd)
	}
}

func (h pageHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		defer h.observeCommands(commands...)
		return next(ctx, commands)
	}
}

func (h pageHook) observeCommands(commands ...redis.Cmder) {
	if slices.ContainsFunc(commands, func(cmd redis.Cmder) bool {
		return cmd.Name() == "zrange" || strings.HasSuffix(cmd.Name(), "scan")
	}) {
		h.afterPage()
	}
}

func newHookedReader(t *testing.T, client *redis.Client, view *viewtest.Writer, afterPage func()) *aggregates.Reader {
	hooked := redis.NewClient(&redis.Options{Addr: client.Options().Addr})
	t.Cleanup(func() { _ = hooked.Close() })
	var mutex sync.Mutex
	hooked.AddHook(pageHook{func() {
		mutex.Lock()
		defer mutex.Unlock()
		afterPage()
	}})
	return aggregates.NewReader(hooked, view.Config.Namespace)
}

const largeMemberCount = 6000

func fillView(view *viewtest.Writer) {
	events := make([]string, largeMemberCount)
	for i := range events {
		events[i] = fmt.Sprintf(`"user":"m%d","n":%d`, i, i)
	}
	view.Send(events...)
}

func TestMembersThatMoveBetweenPagesAreReadOnce(t *testing.T) {
	t.Parallel()
	client := viewtest.StartRedis(t)
	for _, options := range []string{"ties: shared", "ties: first", "fields: [n]"} {
		view := viewtest.New(t, client, board+"periods: [day], "+options)
		view.Now = time.Date(2026, time.March, 9, 0, 0, 0, 0, time.UTC)
		fillView(view)
		// Each write moves the worst member to the top, and the best to the bottom.
		writeCount := 0
		reader := newHookedReader(t, client, view, func() {
			view.Now = view.Now.Add(time.Second)
			view.Send(fmt.Sprintf(`"user":"m%d","n":1e6`, writeCount),
				fmt.Sprintf(`"user":"m%d","n":-1e6`, largeMemberCount-1-writeCount))
			writeCount++
		})
		for _, q := range []aggregates.Query{
			{View: "v", At: []string{"2026-03-09"}}, {View: "v", From: "2026-03-08", To: "2026-03-10"},
		} {
			entries := exportEntries(t, reader, q)
			members := map[string]bool{}
			for i, entry := range entries {
				members[entry.Member] = true
				require.EqualValues(t, i+1, entry.Rank, options)
				require.Equal(t, entry.Member, fmt.Sprint("m", (entry.Score.Units/1000+1e6)%1e6), "a score is counted once")
			}
			assert.Len(t, entries, largeMemberCount, options)
			assert.Len(t, members, largeMemberCount, options)
		}
		assert.Greater(t, writeCount, 10)
	}
}

func TestAScanDoesNotContinueOnAnotherConnection(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, board+"fields: [n]")
	fillView(view)
	reader := newHookedReader(t, client, view, sync.OnceFunc(func() {
		assert.NoError(t, client.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
	}))
	var lastErr error
	for _, err := range reader.Export(t.Context(), aggregates.Query{View: "v"}) {
		lastErr = err
	}
	assert.Error(t, lastErr)
}

func TestASetIsExportedOnceWhileItGrows(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, "kind: set, member: user, max_members: 100000")
	fillView(view)
	var members []string
	for page, err := range view.Reader.Export(t.Context(), aggregates.Query{View: "v"}) {
		require.NoError(t, err)
		members = append(members, page.Members...)
		view.Send(fmt.Sprintf(`"user":"a%d"`, page.Total)) // sorts before every page
	}
	assert.True(t, slices.IsSorted(members))
	assert.Len(t, members, largeMemberCount)
	assert.Len(t, slices.Compact(members), largeMemberCount)
}

func TestAnExportFailsIfItsViewIsReplaced(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, board+"ties: shared")
	fillView(view)
	reader := newHookedReader(t, client, view, sync.OnceFunc(func() {
		assert.NoError(t, view.Store.UpdateCatalog(t.Context(), func(catalog *store.Catalog) error {
			catalog.Views[0].Current.ID = "rebuilt"
			return nil
		}))
	}))
	var lastErr error
	for _, err := range reader.Export(t.Context(), aggregates.Query{View: "v"}) {
		lastErr = err
	}
	assert.ErrorContains(t, lastErr, "was replaced")
}
