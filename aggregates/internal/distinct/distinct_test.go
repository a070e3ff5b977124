package distinct_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestALabelSelectsItsWholePeriod(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: distinct, member: user")
	view.Send(`"user":"a","time":"2026-03-01"`, `"user":"b","time":"2026-03-09"`, `"user":"a","time":"2026-03-10"`)
	view.Send(`"user":"c","time":"2026-03-31"`, `"user":"d","time":"2026-04-01"`)
	for at, expected := range map[string]uint64{"2026-03-01": 1, "2026-W11": 2, "2026-03": 3, "2026": 4} {
		estimate, err := view.Reader.Distinct(t.Context(), aggregates.Query{View: "v", At: []string{at}})
		require.NoError(t, err)
		assert.Equal(t, expected, estimate.Estimate, at)
		assert.Equal(t, at, estimate.Label)
	}
}
