package pipeline_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

func getReadError[T any](s *testEnv, read func(context.Context, query) (*T, error), q query) error {
	_, err := read(s.ctx, q)
	return err
}

func TestWrongQuestionsAndCommandsNameTheFix(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig+`
  regional: {kind: leaderboard, member: user, by: region, periods: [day], keep: 1d}
  sales:    {kind: counter, periods: [day]}
  players:  {kind: set, member: user, periods: [day], max_members: 10}
`)
	r := s.newReader()
	require.ErrorContains(t, getReadError(s, r.Top, query{View: "points"}), "start a worker")
	s.publish(`{"user":"a","points":1,"region":"eu"}`)
	s.catchUp()

	for expected, err := range map[string]error{
		"name a view: points, regional":     getReadError(s, r.Top, query{}),
		"sales is a counter view":           getReadError(s, r.Top, query{View: "sales"}),
		`name one group with --group: "eu"`: getReadError(s, r.Top, query{View: "regional"}),
		"points has no groups":              getReadError(s, r.Top, query{View: "points", Groups: []string{"eu"}}),
		`no period "week": it has all`:      getReadError(s, r.Top, query{View: "points", Period: "week"}),
		"cannot be read at a time":          getReadError(s, r.Top, query{View: "points", At: []string{"2026-03-09"}}),
		"the limit must be from 1": getReadError(s, r.Top,
			query{View: "points", Limit: aggregates.MaxLimit + 1}),
		"this reads a profile view": getReadError(s, r.Top, query{View: "points", With: "sales"}),
		"name a member":             getReadError(s, r.Rank, query{View: "points"}),
		`the bound "low"`:           getReadError(s, r.Range, query{View: "points", Min: "low"}),
		`"soon" is not a time`:      getReadError(s, r.Count, query{View: "sales", At: []string{"soon"}}),
		"must end after it starts": getReadError(s, r.Count,
			query{View: "sales", From: "2026-03-09", To: "2026-03-09"}),
		"takes no other time": getReadError(s, r.Count,
			query{View: "sales", Last: "5m", From: "2026-03-09"}),
		"two times or two groups":      getReadError(s, r.Overlap, query{View: "players", At: []string{"now"}}),
		"more than 400 days":           getReadError(s, r.Retention, query{View: "players", From: "2001-01-01"}),
		"ban is for leaderboards":      getError(s.newAdmin().Ban(s.ctx, "a", "sales")),
		"holds no members to forget":   getError(s.newAdmin().Forget(s.ctx, "a", "sales")),
		"a member has 1 to 1024 bytes": getError(s.newAdmin().Forget(s.ctx, "", "")),
		`the score "1,5"`:              getError(s.newAdmin().Set(s.ctx, query{View: "points", Member: "a"}, "1,5")),
		"2026-03-09 is past keep": getError(s.newAdmin().Set(s.ctx,
			query{View: "regional", Member: "a", At: []string{"2026-03-09"}}, "1")),
	} {
		assert.ErrorIs(t, err, aggregates.ErrUsage, expected)
		assert.ErrorContains(t, err, expected)
	}
	for _, err := range []error{getReadError(s, r.Top, query{View: "x"}),
		getError(s.newAdmin().Ban(s.ctx, "a", "x")),
		s.newAdmin().Drop(s.ctx, "x"), s.newAdmin().Rebuild(s.ctx, "x", false)} {
		assert.ErrorIs(t, err, aggregates.ErrNoView)
	}
}

func TestAnswersSayWhenNoWorkerHasCaughtUp(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "a", "points")))
	before := mustRead(s, s.newReader().Top, query{View: "points"})
	require.Nil(t, before.AsOf)
	require.Contains(t, joinNotes(before), "not complete yet")
	require.Equal(t, []string{"no worker is running"}, s.readStatus().Warnings)

	s.startWorker()
	s.publishAndWait(scoreEvent("b", 1))
	after := mustRead(s, s.newReader().Top, query{View: "points"})
	require.NotNil(t, after.AsOf)
	require.Empty(t, after.Notes)
	require.Empty(t, s.readStatus().Warnings)
	require.Zero(t, s.readStatus().MinLagMessages)
}
