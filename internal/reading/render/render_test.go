package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/schema/event"
)

func TestDecimalsKeepTheirSignAndEveryDigit(t *testing.T) {
	for expected, value := range map[string]event.Decimal{
		"-0.50":                 {Units: -5, Decimals: 1},
		"-123.00":               {Units: -123},
		"-1,234.00":             {Units: -1234},
		"9,007,199,254,740.991": {Units: 1<<53 - 1, Decimals: 3},
	} {
		assert.Equal(t, expected, decimalCell(value, 2).formatDisplay())
	}
}

func TestARankingKeepsTheColumnsThatItsPageLacks(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Ranking(&aggregates.Ranking{
		Columns: aggregates.EntryColumns{Tiebreak: []string{"ms"}, Fields: []string{"clan", "replay"}},
		Entries: []aggregates.Entry{{Rank: 1, Member: "ada", Fields: aggregates.Fields{"replay": []byte(`"r"`)}}},
	}).WriteCSV(&out))
	assert.Equal(t, "rank,member,score,ms,clan,replay\n1,ada,0,,,r\n", out.String())
}

func TestPercentagesAreNeverWrittenWithAnExponent(t *testing.T) {
	for value, expected := range map[float64]string{
		0: "0%", 1: "100%", 0.95: "95%", 0.001234: "0.123%", 1e-12: "<0.001%",
	} {
		assert.Equal(t, expected, percentCell(value).display)
	}
}

func TestTableAlignsWideCharactersAndTruncatesToTheTerminalWidth(t *testing.T) {
	var out strings.Builder
	ranking := &aggregates.Ranking{Total: 3, Entries: []aggregates.Entry{
		{Rank: 1, Member: "日本語", Score: event.Decimal{Units: 30}},
		{Rank: 2, Member: strings.Repeat("語", 100), Score: event.Decimal{Units: 2}},
		{Rank: 3, Member: "e\u0301", Score: event.Decimal{Units: 1}},
	}}
	require.NoError(t, Terminal{Width: 40}.WriteTable(&out, &ranking.Meta, Ranking(ranking)))
	assert.Equal(t, strings.Join([]string{
		"RANK  MEMBER                       SCORE",
		"   1  日本語                          30",
		"   2  語語語語語語語語語語語語語…      2",
		"   3  e\u0301                                1",
		"",
		"3 members\n",
	}, "\n"), out.String())
}
