package pipeline_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

type query = aggregates.Query

// mustRead makes a read that must succeed: ask(s, s.newReader().Top, query{View: "points"}).
func mustRead[T any](s *testEnv, read func(context.Context, query) (*T, error), q query) *T {
	s.t.Helper()
	answer, err := read(s.ctx, q)
	require.NoError(s.t, err)
	return answer
}

// formatRanking writes a ranking as "1 ada 50, 2 bo 40".
func formatRanking(ranking *aggregates.Ranking) string {
	lines := make([]string, len(ranking.Entries))
	for i, e := range ranking.Entries {
		lines[i] = fmt.Sprintf("%d %s %s", e.Rank, e.Member, e.Score)
	}
	return strings.Join(lines, ", ")
}

func (s *testEnv) readTop(q query) string {
	s.t.Helper()
	return formatRanking(mustRead(s, s.newReader().Top, q))
}

func (s *testEnv) readBoard(view string) string {
	s.t.Helper()
	return s.readTop(query{View: view})
}

func (s *testEnv) readStatus() *aggregates.Status {
	s.t.Helper()
	return mustRead(s, s.newReader().Status, query{})
}

func (s *testEnv) readCounts(view string) aggregates.ViewCounts {
	s.t.Helper()
	return s.readStatus().Views[view].ViewCounts
}

func (s *testEnv) readRejected() []aggregates.Rejection {
	s.t.Helper()
	return mustRead(s, s.newReader().Rejected, query{}).Entries
}

// listKeys lists the namespace's keys whose names hold a text.
func (s *testEnv) listKeys(part string) []string {
	s.t.Helper()
	keys, err := s.Redis.Keys(s.ctx, s.namespace+":*"+part+"*").Result()
	require.NoError(s.t, err)
	return keys
}

// listRejectionLines writes the rejected events as "reason bytes", newest first.
func (s *testEnv) listRejectionLines() (lines []string) {
	s.t.Helper()
	for _, r := range s.readRejected() {
		lines = append(lines, r.Reason+" "+r.Event)
	}
	return lines
}

func (s *testEnv) readTotal(q query) string {
	s.t.Helper()
	return mustRead(s, s.newReader().Count, q).Total.String()
}

func joinNotes(answer interface{ GetMeta() *aggregates.Meta }) string {
	return strings.Join(answer.GetMeta().Notes, "\n")
}
