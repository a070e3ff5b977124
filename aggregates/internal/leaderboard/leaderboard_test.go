package leaderboard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
)

func TestRanksAmongSomeMembersFollowTheRuleForTies(t *testing.T) {
	client := viewtest.StartRedis(t)
	for ties, expected := range map[string]string{
		"shared": "b:1/2 c:1/2 d:3/4 ", "dense": "b:1/2 c:1/2 d:2/3 ", "first": "c:1/2 b:2/3 d:3/4 ",
	} {
		view := viewtest.New(t, client, workload.Plain.Definition+", ties: "+ties)
		view.Send(`"user":"a","points":9`, `"user":"c","points":5`, `"user":"d","points":1`)
		view.Now = view.Now.Add(time.Second)
		view.Send(`"user":"b","points":5`)
		ranking, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", Among: []string{"d", "c", "b", "x"}})
		require.NoError(t, err)
		var actual strings.Builder
		for _, entry := range ranking.Entries {
			fmt.Fprintf(&actual, "%s:%d/%d ", entry.Member, entry.Rank, entry.GlobalRank)
		}
		assert.Equal(t, expected, actual.String(), ties)
	}
}

func TestACorrectionAtAWeeksLabelSetsThatWeek(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, workload.Plain.Definition+", periods: [all, hour, week]")
	q := aggregates.Query{View: "v", Member: "a", At: []string{"2026-W45"}}
	command, err := writer.PlanCorrection(t.Context(), client, view.Config.Namespace, q, "77.0004")
	require.NoError(t, err)
	view.Apply(*command)
	view.Send(`"user":"a","points":0.0001,"time":"2026-11-04"`)
	assert.Equal(t, "a=77.001", view.ReadTop(aggregates.Query{At: q.At, Period: "week"}))
	assert.Empty(t, view.ReadTop(aggregates.Query{At: q.At, Period: "hour"}))
}
