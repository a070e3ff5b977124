package main_test

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
)

// readGzipCSV returns the rows of the file at path, starting with its header.
func readGzipCSV(t *testing.T, path string) [][]string {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	content, err := gzip.NewReader(file)
	require.NoError(t, err)
	rows, err := csv.NewReader(content).ReadAll()
	require.NoError(t, err)
	return rows
}

// countCustomersByCountry returns the number of different customers of each country whose InvoiceDate has datePrefix.
func countCustomersByCountry(t *testing.T, path, datePrefix string) map[string]int64 {
	rows := readGzipCSV(t, path)
	getCell := func(row []string, column string) string { return row[slices.Index(rows[0], column)] }
	counts, isCounted := map[string]int64{}, map[[2]string]bool{}
	for _, row := range rows[1:] {
		country, customer := getCell(row, "Country"), getCell(row, "CustomerID")
		key := [2]string{country, customer}
		if customer != "" && strings.HasPrefix(getCell(row, "InvoiceDate"), datePrefix) && !isCounted[key] {
			isCounted[key] = true
			counts[country]++
		}
	}
	return counts
}

func TestRetailCountriesAreRankedByDistinctCustomers(t *testing.T) {
	invoices := getPublicFile(t, "online-retail/online-retail-2010-12_2011-01.csv.gz")
	p := newProject(t, `
events: {time: InvoiceDate}
views:
  estimated: {kind: distinct, member: CustomerID, by: Country}
  exact: {kind: set, member: CustomerID, by: Country, periods: [all, month], max_members: 10000}
`)
	p.worker("publish", "--wait", invoices)
	for datePrefix, flag := range map[string]string{"": "--period=all", "2010-12": "--at=2010-12"} {
		expected := countCustomersByCountry(t, invoices, datePrefix)
		for _, view := range []string{"estimated", "exact"} {
			var ranking aggregates.Ranking
			require.NoError(t, json.Unmarshal([]byte(p.query("top", view, flag, "--limit=100", "--json")), &ranking))
			assert.Equal(t, view == "estimated", ranking.Approximate)
			assert.EqualValues(t, len(expected), ranking.Total)
			require.Len(t, ranking.Entries, len(expected))
			for i, entry := range ranking.Entries {
				count := expected[entry.Member]
				if ranking.Approximate {
					assert.True(t, int64(*entry.Low) <= count && count <= int64(*entry.High), "%+v, expected %d", entry, count)
				} else {
					assert.Equal(t, count, entry.Score.Units, entry.Member)
				}
				assert.LessOrEqual(t, count, expected[ranking.Entries[max(0, i-1)].Member], entry.Member)
			}
		}
	}
}
