package records

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema/event"
)

var numberSpellings = map[string]string{
	"12": "12", "-0.5": "-0.5", ",5": ".5", "0,125": "0.125", "1234,567": "1234.567", "+3": "3",
	"1,234.5": "1234.5", "1.234,5": "1234.5", "1.234.567": "1234567", "12,34,567": "1234567",
	"1\u00a0234,5": "1234.5", "1'234.50": "1234.50", "1,5E+03": "1.5E+03", "9007199254740993": "9007199254740993",
	"(12.50)": "-12.50", "12-": "-12", "\u22123": "-3", "-$1,200.00": "-1200.00", "12,50 €": "12.50",
	"": "", "NA": "", "NaN": "", "-": "", "1.2.3": "", "12 5": "", "1,23.4": "",
	"5%": "", "1e": "", "--1": "", "192.168.1.1": "",
}

var timeSpellings = map[string]string{
	"2026-03-19": "2026-03-19", "2026/3/9": "2026-03-09", "20260319": "2026-03-19 00:00:00", "1773928800": "1773928800",
	"2026-03-19T14:00:00.250Z":        "2026-03-19 14:00:00.250Z",
	"2026-03-19 14:00:00 +0530":       "2026-03-19 14:00:00+0530",
	"2026-03-19 8:26 UTC":             "2026-03-19 08:26:00Z",
	"Thu, 19 Mar 2026 14:00:00 GMT":   "2026-03-19 14:00:00Z",
	"March 3rd, 2026, 12:05 am":       "2026-03-03 00:05:00",
	"Sept. 4, 2026 12:05\u202fPM":     "2026-09-04 12:05:00",
	"19-MAR-26":                       "2026-03-19",
	"31.12.69":                        "1969-12-31",
	"19/03/2026 14:00:00 EST":         "2026-03-19 14:00:00 EST",
	"2026-03-19 14:00:00 +0530 extra": "",
	"26-03-19":                        "", "31/02/2026": "", "March 2026": "", "14:00:00": "", "1.2.3": "", "": "",
}

type normalizeFunc func(dst, cell []byte, columnFormat cellFormat) ([]byte, cellFormat)

func checkSpellings(t *testing.T, spellings map[string]string, appendNormalized normalizeFunc) {
	for cell, expected := range spellings {
		actual, format := appendNormalized(nil, []byte(cell), unambiguous)
		if expected == "" {
			assert.Equal(t, unparsable, format, "%q", cell)
		} else if assert.NotEqual(t, unparsable, format, "%q", cell) {
			assert.Equal(t, expected, string(actual), "%q", cell)
		}
	}
}

func TestNumberSpellings(t *testing.T) { checkSpellings(t, numberSpellings, appendNumber) }

func TestTimeSpellings(t *testing.T) { checkSpellings(t, timeSpellings, appendTime) }

// Normalization must never change what the worker would have read by itself.
func FuzzCells(f *testing.F) {
	for _, spellings := range []map[string]string{numberSpellings, timeSpellings} {
		for cell := range spellings {
			f.Add(cell)
		}
	}
	times, err := event.NewTimeParser("", "America/New_York")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, cell string) {
		if number, format := appendNumber(nil, []byte(cell), decimalPoint); format != unparsable {
			actual, err := strconv.ParseFloat(string(number), 64)
			require.NotErrorIs(t, err, strconv.ErrSyntax)
			if expected, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil && event.IsNumber(cell) {
				require.Equal(t, expected, actual)
			}
		}
		normalized, format := appendTime(nil, []byte(cell), dayFirst)
		if format == unparsable {
			return
		}
		require.Equal(t, normalized, appendEscaped(nil, normalized))
		if expected, err := times.ParseString(cell); err == nil {
			actual, err := times.ParseString(string(normalized))
			require.NoError(t, err)
			require.Equal(t, expected, actual)
		}
	})
}

func FuzzRowsAgreeWithEncodingCSV(f *testing.F) {
	f.Add("a,\"b,\"\"c\"\"\nd\",\n\"\",e")
	f.Fuzz(func(t *testing.T, content string) {
		reference := csv.NewReader(strings.NewReader(content))
		reference.FieldsPerRecord = -1
		expected, err := reference.ReadAll()
		wellFormed := err == nil && utf8.ValidString(content) && !strings.ContainsAny(content, "\r\ufeff")

		file := &File{options: Options{MaxBytes: defaultMaxBytes}}
		input := &lineReader{buffer: bufio.NewReaderSize(strings.NewReader(content), 16), file: file}
		r := rowReader{input: input, separator: ','}
		var actual [][]string
		for r.readRow() == nil {
			if r.size > 0 {
				actual = append(actual, copyToStrings(r.cells))
			}
		}
		if wellFormed {
			require.Equal(t, expected, actual)
		}
	})
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{
		cleanTable, cleanEvents[0], `[{"a": [1, "\\"]}, {"User": 2}]`, "{\n \"a\": 1\n}",
		"sep=;\nx\nTIME;user;points\n1;2;3", combinedLine,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		options := newGameOptions()
		options.Needs, options.Stdin = nil, strings.NewReader(content)
		file, err := Open(Stdin, options)
		if err != nil {
			return
		}
		events, err := collectEvents(t, file)
		if file.Count >= 0 {
			require.NoError(t, err, "a file that passed validation")
			require.Len(t, events, int(file.Count))
		}
		for _, event := range events {
			require.NotContains(t, event, "\n")
			require.True(t, file.Columns() == nil || json.Valid([]byte(event)), event)
		}
		var elements []json.RawMessage
		decodeErr := json.Unmarshal([]byte(content), &elements)
		isSmallArray := strings.HasPrefix(content, "[{") && len(content) < options.MaxBytes
		if isSmallArray && utf8.ValidString(content) && decodeErr == nil {
			require.NoError(t, err)
			require.Len(t, events, len(elements))
			for _, event := range events {
				require.True(t, json.Valid([]byte(event)), event)
			}
		}
	})
}
