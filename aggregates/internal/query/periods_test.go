package query_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestPeriodsListsBoundariesAndStates(t *testing.T) {
	client := viewtest.StartRedis(t)
	readPeriods := func(view *viewtest.Writer, q aggregates.Query) (_ *aggregates.PeriodList, labels, states []string) {
		t.Helper()
		q.View = "v"
		list, err := view.Reader.Periods(t.Context(), q)
		require.NoError(t, err)
		for _, period := range list.Periods {
			labels = append(labels, period.Label)
			states = append(states, period.State)
		}
		return list, labels, states
	}

	paris := viewtest.New(t, client, "kind: counter, periods: [hour], timezone: Europe/Paris")
	list, labels, _ := readPeriods(paris, aggregates.Query{At: []string{"2026-10-25T02:30+01:00"}, Limit: 3})
	assert.Equal(t, []string{"2026-10-25T01:00+02:00", "2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"}, labels)
	assert.Equal(t, "2026-10-25T02:00+02:00", list.Previous)
	assert.Equal(t, "2026-10-25T03:00+01:00", list.Next)
	assert.Equal(t, 3*time.Hour, list.End.Sub(*list.Start))
	_, labels, _ = readPeriods(paris, aggregates.Query{From: "2026-03-29", To: "2026-03-30"})
	assert.Len(t, labels, 23)
	list, _, _ = readPeriods(paris, aggregates.Query{Period: "year", Limit: aggregates.MaxLimit})
	assert.Zero(t, list.Start.Year())

	for expected, q := range map[string]aggregates.Query{
		"more than 5 hours":   {View: "v", From: "2026-03-29", To: "2026-03-30", Limit: 5},
		"has no start or end": {View: "v", Period: "all"},
		"is not a period":     {View: "v", Period: "decade"},
	} {
		_, err := paris.Reader.Periods(t.Context(), q)
		assert.ErrorIs(t, err, aggregates.ErrUsage)
		assert.ErrorContains(t, err, expected)
	}

	visitors := viewtest.New(t, client, "kind: distinct, member: user, keep: {day: 1d, month: 1d}")
	now := time.Now().UTC()
	tomorrow := now.AddDate(0, 0, 1).Format(time.DateOnly)
	_, _, states := readPeriods(visitors, aggregates.Query{Period: "day", At: []string{tomorrow}, Limit: 4})
	assert.Equal(t, []string{"expired", "past", "current", "future"}, states)

	// A week is read from its days, and keep ends in the middle of this one.
	keep := now.Sub(time.Date(2026, time.January, 8, 12, 0, 0, 0, time.UTC)).Round(time.Hour)
	visitors = viewtest.New(t, client, fmt.Sprintf("kind: distinct, member: user, keep: {day: %v}", keep))
	_, _, states = readPeriods(visitors, aggregates.Query{Period: "week", At: []string{"2026-W03"}, Limit: 3})
	assert.Equal(t, []string{"expired", "partly_expired", "past"}, states)
}
