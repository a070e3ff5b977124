package set_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestRetentionOverSeveralPagesEqualsADirectCount(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: set, member: user, periods: [day], max_members: 100000")
	dailyShares := []float64{0.5, 0, 0.9, 0.02, 0.3}
	expected := make([][]int64, len(dailyShares)) // by first day: the members seen on each day from then on
	for day := range expected {
		expected[day] = make([]int64, len(dailyShares)-day)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var events []string
	for user := range 4000 {
		firstDay := len(dailyShares)
		for day, share := range dailyShares {
			if random.Float64() < share {
				firstDay = min(firstDay, day)
				expected[firstDay][day-firstDay]++
				events = append(events, fmt.Sprintf(`"user":%d,"time":"2026-03-0%d"`, user, day+1))
			}
		}
	}
	view.Send(events...)
	retention, err := view.Reader.Retention(t.Context(), aggregates.Query{View: "v", From: "2026-03-01", To: "2026-03-06"})
	require.NoError(t, err)
	var actual [][]int64
	for _, cohort := range retention.Cohorts {
		actual = append(actual, append([]int64{cohort.Size}, cohort.Returned...))
	}
	assert.Equal(t, expected, actual)
}
