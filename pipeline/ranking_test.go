package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

const pointsConfig = `
views:
  points: {kind: leaderboard, member: user, value: points, decimals: 0}
`

func scoreEvent(user string, points any) string {
	return fmt.Sprintf(`{"user":%q,"points":%v}`, user, points)
}

// joinLines makes one message of n events.
func joinLines(n int, event func(i int) string) string {
	var message strings.Builder
	for i := range n {
		message.WriteString(event(i) + "\n")
	}
	return message.String()
}

func TestTiesRankTheSameOnEveryPage(t *testing.T) {
	s := startTestEnv(t, `
views:
  shared: {kind: leaderboard, member: user, value: points}
  dense:  {kind: leaderboard, member: user, value: points, ties: dense}
  golf:   {kind: leaderboard, member: user, value: points, order: asc}
`)
	s.publishAndWait(scoreEvent("d", 30), scoreEvent("c", 40), scoreEvent("b", 40), scoreEvent("a", 50))
	for view, expected := range map[string]string{
		"shared": "1 a 50, 2 b 40, 2 c 40, 4 d 30",
		"dense":  "1 a 50, 2 b 40, 2 c 40, 3 d 30",
		"golf":   "1 d 30, 2 b 40, 2 c 40, 4 a 50",
	} {
		require.Equal(t, expected, s.readBoard(view))
		for offset, row := range strings.Split(expected, ", ") {
			require.Equal(t, row, s.readTop(query{View: view, Offset: offset, Limit: 1}), view)
			standing := mustRead(s, s.newReader().Rank, query{View: view, Member: strings.Fields(row)[1]})
			require.Equal(t, row, formatRanking(&aggregates.Ranking{Entries: []aggregates.Entry{standing.Entry}}), view)
		}
	}
	require.InDelta(t, 75, mustRead(s, s.newReader().Rank, query{View: "shared", Member: "c"}).Percentile, 1e-9)
}

func TestFirstToReachAScoreWinsTheTie(t *testing.T) {
	s := startTestEnv(t, `
events: {time: time}
views:
  desc: {kind: leaderboard, member: user, value: points, by: race, ties: first}
  asc:  {kind: leaderboard, member: user, value: points, by: race, ties: first, order: asc}
`)
	const a = `{"user":"a","points":100,"time":"2026-03-09T10:00:01Z","race":%q}`
	const b = `{"user":"b","points":100,"time":"2026-03-09T10:00:00Z","race":%q}`
	s.publishAndWait(fmt.Sprintf(a, "ab"), fmt.Sprintf(b, "ba"))
	s.publishAndWait(fmt.Sprintf(b, "ab"), fmt.Sprintf(a, "ba"))
	for _, view := range []string{"desc", "asc"} {
		for _, race := range []string{"ab", "ba"} {
			require.Equal(t, "1 b 100, 2 a 100", s.readTop(query{View: view, Groups: []string{race}}), "%s, %s", view,
				race)
		}
	}
}

func TestNumbersPastWhatAScoreHoldsAreRefused(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	s.publishAndWait(scoreEvent("a", 1), scoreEvent("a", 1<<53+1), scoreEvent("b", 1<<53-1), scoreEvent("b", 2),
		scoreEvent("c", 1<<53))
	s.publishAndWait(scoreEvent("c", 1))
	require.Equal(t, "1 c 9007199254740992, 2 b 9007199254740991, 3 a 1", s.readBoard("points"))
	require.Equal(t, aggregates.ViewCounts{Applied: 3, Overflow: 3}, s.readCounts("points"))
	require.Equal(t, []string{"overflow " + scoreEvent("c", 1), "overflow " + scoreEvent("b", 2),
		"overflow " + scoreEvent("a", 1<<53+1)}, s.listRejectionLines())
}

func TestDecimalsAreExact(t *testing.T) {
	s := startTestEnv(t, `views: {points: {kind: leaderboard, member: user, value: points, decimals: 2}}`)
	s.publishAndWait(scoreEvent("a", 0.1), scoreEvent("b", 0.3))
	s.publishAndWait(scoreEvent("a", 0.2), scoreEvent("a", 0.001))
	require.Equal(t, "1 a 0.3, 1 b 0.3", s.readBoard("points"))
	s.publishAndWait(scoreEvent("a", 0.004))
	require.Equal(t, "1 a 0.31, 2 b 0.3", s.readBoard("points"), "the remainders add up to half a unit")
	require.Empty(t, s.listRejectionLines())
}

func TestZeroIsAValueAndNoValueIsNot(t *testing.T) {
	s := startTestEnv(t, `views: {level: {kind: leaderboard, member: user, value: points, combine: latest}}`)
	for _, step := range [][2]string{{scoreEvent("a", 5), "1 a 5"}, {scoreEvent("a", 0), "1 a 0"},
		{`{"user":"a"}`, "1 a 0"}} {
		s.publishAndWait(step[0])
		require.Equal(t, step[1], s.readBoard("level"))
	}
	require.Equal(t, aggregates.ViewCounts{Applied: 2, Missing: 1}, s.readCounts("level"))
	require.Empty(t, s.readRejected())
}

func TestAroundKeepsItsSizeAtTheEdges(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	s.publishAndWait(joinLines(10, func(i int) string { return scoreEvent(fmt.Sprint("m", i+1), 10-i) }))
	for member, firstRow := range map[string]int{"m6": 4, "m1": 1, "m10": 6} {
		expected := s.readTop(query{View: "points", Offset: firstRow - 1, Limit: 5})
		require.Equal(t, expected,
			formatRanking(mustRead(s, s.newReader().Around, query{View: "points", Member: member})))
	}
	_, err := s.newReader().Around(s.ctx, query{View: "points", Member: "nobody"})
	require.ErrorIs(t, err, aggregates.ErrNoMember)
}

func TestAmongRangeAndWith(t *testing.T) {
	s := startTestEnv(t, pointsConfig+`
  golf:  {kind: leaderboard, member: user, value: points, order: asc}
  names: {kind: profile, member: user, fields: [name]}
`)
	s.publishAndWait(scoreEvent("a", 50), scoreEvent("b", 40), scoreEvent("c", 40), scoreEvent("d", -30),
		`{"user":"b","name":"Bo"}`)

	among := mustRead(s, s.newReader().Top,
		query{View: "points", Among: []string{"d", "c", "nobody", "b", "c"}, With: "names"})
	require.Equal(t, "1 b 40, 1 c 40, 3 d -30", formatRanking(among))
	require.EqualValues(t, 3, among.Total)
	require.Equal(t, []int64{2, 2, 4},
		[]int64{among.Entries[0].GlobalRank, among.Entries[1].GlobalRank, among.Entries[2].GlobalRank})
	require.JSONEq(t, `"Bo"`, string(among.Entries[0].Fields["name"]))
	require.Empty(t, among.Entries[1].Fields)

	for expected, q := range map[string]query{
		"2 b 40, 2 c 40":          {View: "points", Min: "40", Max: "40"},
		"2 b 40, 2 c 40, 4 d -30": {View: "points", Max: "49.5"},
		"1 a 50":                  {View: "points", Min: "40.5"},
		"2 c 40":                  {View: "points", Max: "40", Offset: 1, Limit: 1},
		"1 d -30, 2 b 40, 2 c 40": {View: "golf", Min: "-30", Max: "40"},
		"":                        {View: "golf", Min: "41", Max: "49"},
	} {
		require.Equal(t, expected, formatRanking(mustRead(s, s.newReader().Range, q)))
	}
	require.Contains(t, joinNotes(mustRead(s, s.newReader().Range, query{View: "points", Limit: 3})),
		"more members are in this range")
}

func TestTenThousandNewMembersInOneMessage(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	s.publishAndWait(joinLines(10_000, func(i int) string { return scoreEvent(fmt.Sprint(i), i) }))
	last := mustRead(s, s.newReader().Top, query{View: "points", Offset: 9_998})
	require.EqualValues(t, 10_000, last.Total)
	require.Equal(t, "9999 1 1, 10000 0 0", formatRanking(last))
	require.Equal(t, aggregates.ViewCounts{Applied: 10_000}, s.readCounts("points"))
}
