package leaderboard_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
)

func TestRanksListsEveryBoardOfAMember(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t),
		"kind: leaderboard, member: user, periods: [year, all], rolling: 24h, by: level, overall: sum, ties: first")
	view.Send(`"user":"bo","level":1`, `"user":"bo","level":1`, `"user":"ada","level":1`, `"user":"cy","level":2`,
		`"user":"ada","level":3,"time":"2020-06-01"`)
	readRanks := func(q aggregates.Query) (ranks []string, isComplete bool) {
		q.Member = "ada"
		list, err := view.Reader.Ranks(t.Context(), q)
		require.NoError(t, err)
		for _, rank := range list.Ranks {
			assert.Equal(t, rank.Period == "all", rank.Start == nil)
			ranks = append(ranks, fmt.Sprintf("%s/%s %s of %d", rank.Period, rank.Group, rank.Score, rank.Total))
		}
		return ranks, list.Complete
	}
	for _, c := range []struct {
		query      aggregates.Query
		expected   []string
		isComplete bool
	}{
		{aggregates.Query{}, []string{
			"year/ 1 of 3", "year/1 1 of 2", "all/ 2 of 3", "all/1 1 of 2", "all/3 1 of 1", "rolling/ 1 of 3",
			"rolling/1 1 of 2",
		}, true},
		{aggregates.Query{At: []string{"2020"}}, []string{"year/ 1 of 1", "year/3 1 of 1"}, true},
		{aggregates.Query{Period: "rolling"}, []string{"rolling/ 1 of 3", "rolling/1 1 of 2"}, true},
		{aggregates.Query{Period: "all", Groups: []string{"2", "3", "4"}}, []string{"all/3 1 of 1"}, true},
		{aggregates.Query{Period: "all", MaxSteps: 3}, []string{"all/ 2 of 3"}, false},
	} {
		ranks, isComplete := readRanks(c.query)
		assert.Equal(t, c.expected, ranks)
		assert.Equal(t, c.isComplete, isComplete)
	}

	view.Apply(writer.Command{Op: writer.OpBan, Member: "ada"})
	ranks, _ := readRanks(aggregates.Query{})
	assert.Empty(t, ranks)
	_, err := view.Reader.Ranks(t.Context(), aggregates.Query{Member: "ada", Period: "week"})
	assert.ErrorIs(t, err, aggregates.ErrUsage)
}

func TestRanksAtALabelOmitsShorterPeriods(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: leaderboard, member: user, periods: [day, month, year]")
	view.Send(`"user":"ada","time":"2026-03-01"`)
	list, err := view.Reader.Ranks(t.Context(), aggregates.Query{Member: "ada", At: []string{"2026-03"}})
	require.NoError(t, err)
	var labels []string
	for _, rank := range list.Ranks {
		labels = append(labels, rank.Label)
	}
	assert.Equal(t, []string{"2026-03", "2026"}, labels)
}

func TestCompareAddsThePreviousPeriod(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t),
		"kind: leaderboard, member: user, value: n, periods: [all, custom_week], rolling: 1h")
	view.Now = view.Now.AddDate(0, 0, -7)
	view.Send(`"user":"ada","n":0`, `"user":"bo","n":5`, `"user":"di","n":9`)
	view.Now = view.Now.AddDate(0, 0, 7)
	view.Send(`"user":"ada","n":3`, `"user":"bo","n":2`, `"user":"cy","n":1`)
	readPrevious := func(among ...string) (previous []string) {
		ranking, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", Compare: "previous", Among: among})
		require.NoError(t, err)
		assert.Equal(t, *ranking.Start, ranking.Previous.End)
		for _, entry := range ranking.Entries {
			previous = append(previous, fmt.Sprint(entry.Member, " ", entry.PreviousRank, " ", entry.PreviousScore))
		}
		return previous
	}
	assert.Equal(t, []string{"ada 3 0", "bo 2 5", "cy 0 <nil>"}, readPrevious())
	assert.Equal(t, []string{"ada 2 0", "bo 1 5"}, readPrevious("ada", "bo"))

	for expected, q := range map[string]aggregates.Query{
		"its only value is previous": {Compare: "next"},
		"one before it":              {Compare: "previous", Period: "all"},
		"rolling board":              {Compare: "previous", Last: "1h"},
		"ends now":                   {From: "2026", Last: "1h"},
		"a time to start from":       {To: "2026"},
	} {
		q.View = "v"
		_, err := view.Reader.Top(t.Context(), q)
		assert.ErrorIs(t, err, aggregates.ErrUsage)
		assert.ErrorContains(t, err, expected)
	}
}

func TestARangeUsesTheLongestPeriodThatFits(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t),
		"kind: leaderboard, member: user, periods: [hour, day, month], keep: {hour: 1d}")
	view.Send(`"user":"ada","time":"2026-02-28"`, `"user":"ada","time":"2026-03-01"`)
	for from, expected := range map[string]string{
		"2026-02": "month 2", "2026-02-28": "day 2", "2026-03-01 12:00": "day 1",
	} {
		rank, err := view.Reader.Rank(t.Context(), aggregates.Query{View: "v", Member: "ada", From: from, To: "2026-04"})
		require.NoError(t, err)
		assert.Equal(t, expected, fmt.Sprint(rank.Period, " ", rank.Score))
	}
}
