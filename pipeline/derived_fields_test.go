package pipeline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDerivedFieldsGiveTheSameBoardsAfterARebuild(t *testing.T) {
	s := startTestEnv(t, `
events:
  derive:
    release: 'app + "-" + string(ver)'
    tag: keys(tags)[0]
    profit: price - cost
views:
  releases: {kind: leaderboard, member: release, where: {app: x}}
  tags:     {kind: leaderboard, member: tag, where: {type: tagged}}
  profits:  {kind: leaderboard, member: user, value: profit, decimals: 2, where: {type: sale}}
`)
	events := slices.Repeat([]string{`{"type":"tagged","tags":{"c":1,"a":2,"b":3}}`}, 200)
	events = append(events, `{"type":"sale","user":"ada","price":111936.68,"cost":111936.61}`)
	for index, version := range []string{"1.1", "1.10", "12e3", "12000", "+4420", "4420"} {
		events = append(events, slices.Repeat([]string{`{"app":"x","ver":"` + version + `"}`}, 6-index)...)
	}
	expectedBoards := map[string]string{
		"releases": "1 x-1.1 6, 2 x-1.10 5, 3 x-12e3 4, 4 x-12000 3, 5 x-+4420 2, 6 x-4420 1",
		"tags":     "1 a 200",
		"profits":  "1 ada 0.07",
	}

	s.publishAndWait(strings.Join(events, "\n"))
	require.Empty(t, s.listRejectionLines())
	for view, expected := range expectedBoards {
		require.Equal(t, expected, s.readBoard(view), view)
		require.NoError(t, s.newAdmin().Rebuild(s.ctx, view, false))
	}
	s.waitUntilVisible()
	for view, expected := range expectedBoards {
		require.Equal(t, expected, s.readBoard(view), "%s after a rebuild", view)
	}
}
