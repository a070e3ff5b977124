package distinct_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestTrailingWindowsAreWholeDaysAcrossAClockChange(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: distinct, member: user, timezone: America/New_York")
	for day := 5; day <= 9; day++ { // the clocks go forward on the 8th
		view.Send(fmt.Sprintf(`"user":"late%d","time":"2026-03-%02dT03:30:00Z"`, day, day+1),
			fmt.Sprintf(`"user":"regular","time":"2026-03-%02dT17:00:00Z"`, day))
	}
	view.Send(`"user":"before midnight","time":"2026-03-06T23:30:00-05:00"`)
	estimate, err := view.Reader.Distinct(t.Context(),
		aggregates.Query{View: "v", From: "2026-03-06", To: "2026-03-14", Step: "day", Trailing: "3d"})
	require.NoError(t, err)
	var counts []uint64
	for _, step := range estimate.Series {
		counts = append(counts, step.Estimate)
	}
	assert.Equal(t, []uint64{4, 5, 5, 4, 3, 2, 0, 0}, counts)
	assert.Equal(t, "2026-03-07T00:00:00-05:00", estimate.Series[3].From.Format(time.RFC3339))
	assert.EqualValues(t, 6, estimate.Estimate, "the estimate is of the range alone")
}

func TestLastStartsAtAWholeDayOnceItsHoursHaveExpired(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, keep := range []string{"", ", keep: {hour: 2d}"} {
		view := viewtest.New(t, client, "kind: distinct, member: user"+keep)
		for _, age := range []time.Duration{time.Minute, 7*24*time.Hour - time.Minute, 9 * 24 * time.Hour} {
			view.Send(fmt.Sprintf(`"user":"%v","time":%d`, age, time.Now().Add(-age).Unix()))
		}
		estimate, err := view.Reader.Distinct(t.Context(), aggregates.Query{View: "v", Last: "7d"})
		require.NoError(t, err)
		assert.EqualValues(t, 2, estimate.Estimate, keep)
		assert.NotContains(t, estimate.Notes, "data past keep is left out")
	}
}

func TestInvalidTrailingWindowsAreRefused(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: distinct, member: user")
	for expected, q := range map[string]aggregates.Query{
		"needs a step":   {Trailing: "7d"},
		"whole hours":    {Step: "day", Trailing: "90m"},
		"not a duration": {Step: "day", Trailing: "week"},
	} {
		q.View = viewtest.ViewName
		_, err := view.Reader.Distinct(t.Context(), q)
		assert.ErrorIs(t, err, aggregates.ErrUsage)
		assert.ErrorContains(t, err, expected)
	}
}
