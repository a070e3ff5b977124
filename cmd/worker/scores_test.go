package main_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

func (p *project) readRanking(args ...string) (ranking aggregates.Ranking) {
	require.NoError(p.t, json.Unmarshal([]byte(p.query(append(args, "--json")...)), &ranking))
	return ranking
}

func TestRetailMeansByCustomerEqualExactArithmetic(t *testing.T) {
	const minEvents = 10
	invoices := getPublicFile(t, "online-retail/online-retail-2010-12_2011-01.csv.gz")
	p := newProject(t, fmt.Sprintf(`
events: {time: InvoiceDate}
views:
  means: {kind: leaderboard, member: CustomerID, value: UnitPrice, combine: mean, min_events: %d}
`, minEvents))
	p.worker("publish", "--wait", invoices)

	sums, counts := sumPricesByCustomer(t, invoices, "2010", "2012")
	expected := map[string]string{}
	for customer, sum := range sums {
		if count := counts[customer]; count >= minEvents {
			expected[customer] = fmt.Sprint(new(big.Rat).Quo(sum, big.NewRat(count, 1)).FloatString(3), " of ", count)
		}
	}
	actual, entries := map[string]string{}, p.readRanking("top", "means", "--limit=10000").Entries
	for i, entry := range entries {
		actual[entry.Member] = fmt.Sprintf("%.3f of %d", entry.Score.Float64(), entry.EventCount)
		assert.LessOrEqual(t, entry.Score.Float64(), entries[max(0, i-1)].Score.Float64())
	}
	assert.Equal(t, expected, actual)
	assert.NotEmpty(t, actual)
	assert.Less(t, len(actual), len(sums))
}

func TestARollingBoardMovesWhileNoEventsArrive(t *testing.T) {
	p := newProject(t, `
views:
  trending: {kind: leaderboard, member: page, rolling: [1s, 1h], rolling_step: 1s}
`)
	p.start().waitUntilReady()
	p.send(`{"page":"a"}`, `{"page":"a"}`, `{"page":"b"}`)
	correction := p.run("worker", "set", "trending", "b", "7", "--last", "1h")
	assert.Contains(t, correction.stderr, "Set b from 1 to 7 in trending, last 1h.")
	waitUntil(t, func() bool { return p.readBoard("trending", "--last", "1s") == "" })

	assert.Equal(t, "b=7 a=2", p.readBoard("trending", "--last", "60m"))
	ranking := p.readRanking("around", "trending", "a", "--last", "1h")
	assert.Len(t, ranking.Entries, 2)
	assert.Equal(t, time.Hour, ranking.To.Sub(*ranking.From).Truncate(time.Second))
}
