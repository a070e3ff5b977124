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

func TestACustomPeriodIsReadLikeABuiltInOne(t *testing.T) {
	client := viewtest.StartRedis(t)

	t.Run("previous and final", func(t *testing.T) {
		view := viewtest.New(t, client, "kind: leaderboard, member: user, periods: [all, custom_week], close_after: 0s")
		view.Now = view.Now.AddDate(0, 0, -7)
		view.Send(`"user":"ada"`)
		view.Now = view.Now.AddDate(0, 0, 7)
		view.Send(`"user":"bo"`)
		previous, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", At: []string{"previous"}})
		require.NoError(t, err)
		assert.Equal(t, "custom_week", previous.Period)
		assert.Equal(t, "Thu 10:00", previous.Start.Format("Mon 15:04"))
		assert.Equal(t, previous.Start.AddDate(0, 0, 7), *previous.End)
		assert.True(t, *previous.Final)
		assert.Equal(t, "ada=1", view.ReadTop(aggregates.Query{At: []string{previous.Label}}))
		assert.Equal(t, "ada=1", view.ReadTop(aggregates.Query{At: []string{previous.End.Format(time.DateOnly)}}))
		assert.Equal(t, "bo=1", view.ReadTop(aggregates.Query{Period: "custom_week"}))
	})

	t.Run("a counter's buckets", func(t *testing.T) {
		view := viewtest.New(t, client, "kind: counter, periods: [custom_quarter]")
		view.Send(`"time":"2026-02-27T23:59:59Z"`, `"time":"2026-02-28T00:00:00Z"`, `"time":"2026-05-30T12:00:00Z"`)
		count, err := view.Reader.Count(t.Context(), aggregates.Query{View: "v", From: "2026-01", To: "2026-07"})
		require.NoError(t, err)
		var buckets []string
		for _, bucket := range count.Buckets {
			buckets = append(buckets, fmt.Sprint(bucket.Start.Format("Jan 2 "), bucket.End.Format("Jan 2 "), bucket.Value))
		}
		assert.Equal(t, []string{"Nov 30 Feb 28 1", "Feb 28 May 31 2"}, buckets)
		_, err = view.Reader.Count(t.Context(), aggregates.Query{View: "v", From: "2026-01", To: "2026-07", MaxSteps: 2})
		assert.ErrorContains(t, err, "more than 2 custom_quarters")
	})

	t.Run("a distinct view's series", func(t *testing.T) {
		view := viewtest.New(t, client, "kind: distinct, member: user, where: {user: {not: custom_}}")
		view.Send(`"user":"ada","time":"2026-10-15T09:59:59Z"`, `"user":"bo","time":"2026-10-15T10:00:00Z"`,
			`"user":"cy","time":"2026-10-20T00:00:00Z"`)
		estimate, err := view.Reader.Distinct(t.Context(),
			aggregates.Query{View: "v", From: "2026-10-09", To: "2026-10-22", Step: "custom_week"})
		require.NoError(t, err)
		require.Len(t, estimate.Series, 2)
		assert.Equal(t, []uint64{1, 2}, []uint64{estimate.Series[0].Estimate, estimate.Series[1].Estimate})
		assert.Equal(t, estimate.Series[0].End, estimate.Series[1].Start)
	})
}
