package counter_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestARangeIsRoundedOnce(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: counter, value: cost, decimals: 0, periods: [day]")
	for day := range 5 {
		view.Send(fmt.Sprintf(`"cost":0.4,"time":"2026-03-0%d"`, day+1))
	}
	count, err := view.Reader.Count(t.Context(), aggregates.Query{View: "v", From: "2026-03", To: "2026-04"})
	require.NoError(t, err)
	assert.Equal(t, "2", count.Total.String())
	require.Len(t, count.Buckets, 5)
	assert.Equal(t, "0", count.Buckets[0].Value.String())
}
