package query_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestAPeriodsLabelSelectsThatPeriod(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, c := range []struct{ periods, at, period, expected string }{
		{"[all, hour, week]", "2026-W45", "", "week 2026-W45"},
		{"[hour, day]", "2026-03-09", "", "day 2026-03-09"},
		{"[day, month, year]", "2026", "", "year 2026"},
		{"[hour, week]", "2026-03-10", "", "week 2026-W11"},
		{"[hour, week]", "2026-03-10 14:30:00", "", "hour 2026-03-10T14:00Z"},
		{"[day, month]", "2026-03", "day", "day 2026-03-01 this is the day in which 2026-03 starts"},
		{"[all, day]", "2026-03", "", "2026-03 names a month, and the periods of v are all, day"},
		{"[month]", "2026-W14", "", "2026-W14 names a week"},
	} {
		view := viewtest.New(t, client, "kind: leaderboard, member: user, periods: "+c.periods)
		ranking, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", At: []string{c.at}, Period: c.period})
		if err != nil {
			assert.ErrorIs(t, err, aggregates.ErrUsage)
			assert.ErrorContains(t, err, c.expected)
			continue
		}
		actual := fmt.Sprint(ranking.Period, " ", ranking.Label, " ", ranking.Notes[len(ranking.Notes)-1])
		assert.Contains(t, actual, c.expected)
	}
}

func TestAnUnknownGroupIsNoted(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: leaderboard, member: user, by: region")
	view.Send(`"user":"ada","region":"eu"`)
	const note = "v has no group \"XX\": `query groups v` lists them"

	unknown, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", Groups: []string{"XX"}})
	require.NoError(t, err)
	assert.Contains(t, unknown.Notes, note)
	_, err = view.Reader.Rank(t.Context(), aggregates.Query{View: "v", Member: "ada", Groups: []string{"XX"}})
	assert.ErrorIs(t, err, aggregates.ErrNoMember)
	assert.ErrorContains(t, err, note)

	known, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", Groups: []string{"eu"}})
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(known.Notes, " "), "no group")
}
