package main_test

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sumPricesByCustomer adds up UnitPrice over the lines of the retail file with a date from first to before end.
// It also counts those lines.
func sumPricesByCustomer(t *testing.T, path, first, end string) (map[string]*big.Rat, map[string]int64) {
	rows := readGzipCSV(t, path)
	sums, lineCounts := map[string]*big.Rat{}, map[string]int64{}
	for _, row := range rows[1:] {
		getCell := func(column string) string { return row[slices.Index(rows[0], column)] }
		date, customer := getCell("InvoiceDate"), getCell("CustomerID")
		if customer == "" || date < first || date >= end {
			continue
		}
		price, isNumber := new(big.Rat).SetString(getCell("UnitPrice"))
		require.True(t, isNumber)
		if sum := sums[customer]; sum != nil {
			price.Add(price, sum)
		}
		sums[customer] = price
		lineCounts[customer]++
	}
	return sums, lineCounts
}

func TestRetailCustomersOverThirtyDays(t *testing.T) {
	const from, to = "2010-12-15", "2011-01-14"
	invoices := getPublicFile(t, "online-retail/online-retail-2010-12_2011-01.csv.gz")
	p := newProject(t, `
events: {time: InvoiceDate}
views:
  customers: {kind: leaderboard, member: CustomerID, value: UnitPrice, periods: [day]}
`)
	p.worker("publish", "--wait", invoices)

	sums, _ := sumPricesByCustomer(t, invoices, from, to)
	customers := slices.Sorted(maps.Keys(sums))
	slices.SortStableFunc(customers, func(a, b string) int { return sums[b].Cmp(sums[a]) })
	var expected []string
	for _, customer := range customers {
		rank := 1 + slices.IndexFunc(customers, func(other string) bool { return sums[other].Cmp(sums[customer]) == 0 })
		score := strings.TrimSuffix(strings.TrimRight(sums[customer].FloatString(3), "0"), ".")
		expected = append(expected, strconv.Itoa(rank)+"\t"+customer+"\t"+score)
	}
	require.Greater(t, len(expected), 500)
	output := p.query("top", "customers", "--from", from, "--to", to, "--limit", "10000")
	assert.Equal(t, expected, strings.Split(strings.TrimSpace(output), "\n"))
}
