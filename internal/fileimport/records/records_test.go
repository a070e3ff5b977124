package records

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tallyline/tallyline/schema"
)

const cleanTable = "time,user,points\n2026-03-19 14:00:00,Zoë,1234.5\n2026-03-04 09:05:00,al,-3\n"

var cleanEvents = []string{
	`{"time":"2026-03-19 14:00:00","user":"Zoë","points":"1234.5"}`,
	`{"time":"2026-03-04 09:05:00","user":"al","points":"-3"}`,
}

func newGameOptions() Options {
	return Options{
		Fields: map[string]schema.FieldUse{
			"time": schema.UsedAsTime, "user": schema.UsedAsText, "points": schema.UsedAsNumber,
		},
		Needs:    [][]string{{"time", "user", "points"}},
		MaxBytes: 1000,
	}
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func collectEvents(t testing.TB, file *File) (events []string, err error) {
	defer func() { require.NoError(t, file.Close()) }()
	err = file.Each(func(event []byte) error {
		events = append(events, string(event))
		return nil
	})
	return events, err
}

// readAllEvents returns a file's events, having checked that a slow pipe gives the same.
func readAllEvents(t *testing.T, content string, options Options) ([]string, *File) {
	t.Helper()
	file, err := Open(writeFile(t, content), options)
	require.NoError(t, err)
	events, err := collectEvents(t, file)
	require.NoError(t, err)
	assert.EqualValues(t, len(events), file.Count)

	options.Stdin = iotest.OneByteReader(strings.NewReader(content))
	pipe, err := Open(Stdin, options)
	require.NoError(t, err)
	piped, err := collectEvents(t, pipe)
	require.NoError(t, err)
	assert.Equal(t, events, piped, "through a pipe")
	assert.Empty(t, pipe.Hash)
	return events, file
}

func compressGzip(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return out.String()
}

func encodeUTF16(content string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(content)
	return encoded
}

func replaceInTable(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }

func TestSavedTablesGiveTheCleanResult(t *testing.T) {
	forms := map[string]string{
		"clean":             cleanTable,
		"gzip":              compressGzip(cleanTable),
		"BOM":               "\ufeff" + cleanTable,
		"UTF-16 with tabs":  encodeUTF16(replaceInTable(",", "\t", "\n", "\r\n"), unicode.LittleEndian),
		"UTF-16 big-endian": encodeUTF16(cleanTable, unicode.BigEndian),
		"CR":                replaceInTable("\n", "\r"),
		"no last line end":  strings.TrimSpace(cleanTable),
		"semicolons":        replaceInTable(",", ";", ".", ","),
		"pipes":             replaceInTable(",", "|"),
		"sep line":          "sep=^\n" + replaceInTable(",", "^"),
		"all quoted":        `"` + strings.TrimSuffix(replaceInTable(",", `","`, "\n", "\"\n\""), `"`),
		"padded":            replaceInTable(",", ", "),
		"empty last column": replaceInTable("\n", ",\n"),
		"empty rows":        "\n" + replaceInTable("\n", "\n,,\n  \n\n"),
		"title":             "Scores, March\n\n" + cleanTable,
		"padded title":      "Scores,,\nExported,2026-04-01,\n,,\n" + cleanTable,
		"code fence":        "```csv\n" + cleanTable + "```\n",
		"totals":            cleanTable + "Total,,1231.5\n",
		"joined files":      replaceInTable("5\n", "5\n\ufefftime,user,points\n"),
		"header case":       replaceInTable("time,user,points", "Time ,USER, Points"),
		"separate accent":   replaceInTable("ë", "e\u0308"),
		"thousands":         replaceInTable("1234.5", `"1,234.5"`),
		"day first":         replaceInTable("2026-03-19", "19/03/2026", "2026-03-04", "04/03/2026"),
		"month first": replaceInTable("2026-03-19 14:00:00", "3/19/26 2:00 PM",
			"2026-03-04 09:05:00", "3/4/26 9:05 AM"),
		"spreadsheet days": replaceInTable("2026-03-19 14:00:00", "46100.5833333333",
			"2026-03-04 09:05:00", "46085.3784722222"),
	}
	for name, content := range forms {
		t.Run(name, func(t *testing.T) {
			events, _ := readAllEvents(t, content, newGameOptions())
			assert.Equal(t, cleanEvents, events)
			if name != "header case" {
				_, file := readAllEvents(t, content, Options{})
				assert.Equal(t, []string{"time", "user", "points"}, file.Columns(), "with no configuration")
			}
		})
	}
}

func TestSavedJSONGivesTheCleanResult(t *testing.T) {
	lines := strings.Join(cleanEvents, "\n") + "\n"
	pretty := strings.NewReplacer("{", "{\n  ", `","`, "\",\n  \"", `":"`, `": "`, "}", "\n}").Replace
	forms := map[string]string{
		"lines":          lines,
		"gzip and BOM":   compressGzip("\ufeff" + lines),
		"UTF-16":         encodeUTF16(lines, unicode.LittleEndian),
		"blank, indents": "\r\n" + strings.ReplaceAll(lines, "\n", " \r\n\r\n\t"),
		"array":          "[" + strings.Join(cleanEvents, ", ") + "]",
		"pretty array":   "[\n" + pretty(strings.Join(cleanEvents, ",\n")) + "\n]\n",
		"pretty objects": pretty(lines),
		"array a line":   "[" + strings.Join(cleanEvents, "]\n[") + "]\n",
		"code fence":     "```json\n" + lines + "```\n",
		"key case":       strings.NewReplacer("user", "User", "points", " POINTS").Replace(lines),
	}
	for name, content := range forms {
		t.Run(name, func(t *testing.T) {
			events, _ := readAllEvents(t, content, newGameOptions())
			assert.Equal(t, cleanEvents, events)
		})
	}
}

func TestContentIsKept(t *testing.T) {
	for content, expected := range map[string][]string{
		"a,b\n\"x,\"\"y\"\"\r\nz\",\\\n":              {`{"a":"x,\"y\"\u000az","b":"\\"}`},
		"a\tb\n7\" frame\t\"Best\" friend\n":          {`{"a":"7\" frame","b":"\"Best\" friend"}`},
		"a,b,a\n x ,1.50,\n":                          {`{"a":" x ","b":"1.50","a_2":""}`},
		",a,b\n0,x,y\n1,z\n":                          {`{"a":"x","b":"y"}`, `{"a":"z"}`},
		"name\nTotal\nal\n":                           {`{"name":"Total"}`, `{"name":"al"}`},
		"oops\n{\"a\":1}\n  [\n{\"a\":\n[1]\n{\xff\n": {"oops", `{"a":1}`, "[", `{"a":`, "[1]", "{\xff"},
		`[{"a": 1 2, "b": "] \" {"}, 7, [ 8 ], "x"]`:  {`{"a":1 2,"b":"] \" {"}`, "7", "[8]", `"x"`},
		"a,b\n": nil,
		"[]":    nil,
		"":      nil,
	} {
		events, _ := readAllEvents(t, content, Options{})
		assert.Equal(t, expected, events, "%q", content)
	}
}

func TestRefusalsComeFromOpenAndNameTheFix(t *testing.T) {
	const header = "time,user,points\n"
	long := strings.Repeat("x", 1000)
	for _, c := range []struct{ content, expected string }{
		{
			header + "03/04/2026,a,1\n",
			`line 2: "03/04/2026" in the column "time" .*--date-order dmy or --date-order mdy`,
		},
		{header + "13/04/2026,a,1\n04/13/2026,a,1\n03/04/2026,a,1\n", `line 4: "03/04/2026"`},
		{
			header + "2026-03-04,a,1\n2026-03-04,a,\"1,234\"\n",
			`line 3: "1,234" .*--decimal point or --decimal comma`,
		},
		{"time;user;points\n2026-03-04;a;1.234\n", `line 2: "1.234" .*--decimal`},
		{header + "2026-03-04,a,1,5\n", `line 2: has 4 cells, but the header on line 1 has 3`},
		{header + "2026-03-04,Zo\xeb,1\n", `line 2: not UTF-8 text: save`},
		{header + "2026-03-04,\"a,1\n2026-03-04,b,1\n", `line 2: a quoted cell is not closed`},
		{header + "2026-03-04,\"a,1\n2026-03-04,\"b\",1\n", `line 2: a quoted cell is not closed`},
		{header + "2026-03-04," + long + ",1\n", `line 2: the event is over the limit of 1000 bytes`},
		{
			"time,player,points\n2026-03-04,a,1\n",
			`uses the columns \["user"\], which are not among \["time" "player" "points"\]`,
		},
		{"time,user,points,user\n2026-03-04,a,1,b\n", `two columns are named "user"`},
		{encodeUTF16(cleanTable, unicode.LittleEndian)[2:], `line 1: not UTF-8`},
		{"PK\x03\x04\x14\x00", `workbook`},
		{compressGzip(cleanTable)[:40], `cut short`},
		{"{}\n{\"user\":\"Zo\xeb\"}\n", `line 2: not UTF-8`},
		{"{}\n{\"user\":\"" + long + "\"}\n", `line 2: the event is over the limit`},
		{"[\n{\"a\":1},\n{\"a\":", `line 3: the JSON is never closed`},
		{"[\n{\"a\":\"x},\n{\"a\":1}]", `line 2: a JSON string is not closed`},
	} {
		_, err := Open(writeFile(t, c.content), newGameOptions())
		if assert.Error(t, err, "%q", c.content) {
			assert.Regexp(t, c.expected, err.Error())
		}
	}
}

func TestWhatDecidesAnAmbiguousCell(t *testing.T) {
	for _, c := range []struct {
		rowReader string
		spelling  Spelling
		expected  string
	}{
		{"03/04/2026;a;1,234", Spelling{"comma", "dmy"}, `{"time":"2026-04-03","user":"a","points":"1.234"}`},
		{"03/04/2026;a;1,234", Spelling{"point", "mdy"}, `{"time":"2026-03-04","user":"a","points":"1234"}`},
		{"03/04/2026;a;1.234\n03/14/2026;a;0,5", Spelling{}, `{"time":"2026-03-04","user":"a","points":"1234"}`},
		{"03.04.2026;a;1.234\n03.04.2026;a;0.125", Spelling{}, `{"time":"2026-04-03","user":"a","points":"1.234"}`},
		{"46100;a;1\n1773928800;a;1", Spelling{}, `{"time":"46100","user":"a","points":"1"}`},
	} {
		options := newGameOptions()
		options.Spelling = c.spelling
		events, _ := readAllEvents(t, "time;user;points\n"+c.rowReader, options)
		assert.Equal(t, c.expected, events[0])
	}

	options := newGameOptions()
	options.DateOrder = "mdy"
	content := "time,user,points\n03/04/2026,a,1.234\n19/04/2026,a,1\n"
	_, err := Open(writeFile(t, content), options)
	require.ErrorContains(t, err, `line 3: "19/04/2026" in the column "time" does not fit --date-order mdy`)

	options.KeepTimes = true
	events, _ := readAllEvents(t, content, options)
	assert.JSONEq(t, `{"time":"03/04/2026","user":"a","points":"1.234"}`, events[0])
}

func TestAssumptionsAreNoted(t *testing.T) {
	options := newGameOptions()
	options.Needs = append(options.Needs, []string{"time", "user"})
	_, file := readAllEvents(t, "Title\ntime,user\n46100,a\ufffd \n46101\n46102,b\n", options)
	notes := strings.Join(file.Notes, "\n")
	for _, expected := range []string{
		`uses the columns ["points"]`, "line 2 is taken as the header", "line 3: holds U+FFFD", "spreadsheet's date",
		"keeps the spaces", "line 4: has fewer cells",
	} {
		assert.Contains(t, notes, expected)
	}

	_, file = readAllEvents(t, `{"page":1,"data":[{"user":"a"}]}`, options)
	assert.Contains(t, strings.Join(file.Notes, "\n"), `its list "data"`)
}

func TestJSONInAPipeIsStreamed(t *testing.T) {
	source, sink := io.Pipe()
	go io.WriteString(sink, "{\"a\":1}\n") //nolint:errcheck // the test would hang
	file, err := Open(Stdin, Options{Stdin: source})
	require.NoError(t, err)
	require.NoError(t, file.Each(func(event []byte) error {
		assert.JSONEq(t, `{"a":1}`, string(event))
		return sink.Close()
	}))
}

func TestAFileThatChangesBetweenPasses(t *testing.T) {
	path := writeFile(t, cleanTable)
	grown, err := Open(path, newGameOptions())
	require.NoError(t, err)
	edited, err := Open(path, newGameOptions())
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(path, []byte(cleanTable+"2026-03-05,b,1\n"), 0o600))
	events, err := collectEvents(t, grown)
	require.NoError(t, err)
	assert.Equal(t, cleanEvents, events)

	require.NoError(t, os.WriteFile(path, []byte(replaceInTable("al", "bo")), 0o600))
	_, err = collectEvents(t, edited)
	assert.ErrorContains(t, err, "changed while it was being read")
}

func TestNoAllocationPerEvent(t *testing.T) {
	const events = 50_000
	for _, content := range []string{
		"time;user;points\n" + strings.Repeat("19/03/2026 2:00 PM;\"Zoë\";1.234,5\n", events),
		strings.Repeat(cleanEvents[0]+"\n", events),
		"[" + strings.Repeat(cleanEvents[0]+",\n", events) + "{}]",
		strings.Repeat(`{"User":"a","points":1}`+"\n", events),
		strings.Repeat(combinedLine+"\n", events),
	} {
		file, err := Open(writeFile(t, content), newGameOptions())
		require.NoError(t, err)
		allocations := testing.AllocsPerRun(1, func() {
			require.NoError(t, file.Each(func([]byte) error { return nil }))
		})
		assert.Less(t, allocations, events/2.0, content[:20])
		require.NoError(t, file.Close())
	}
}

func TestTimesAtAClockChangeAreNoted(t *testing.T) {
	config, err := schema.ParseConfig("tally.yaml",
		[]byte("timezone: Europe/Paris\nevents: {time: time}\nviews: {events: {kind: counter}}"))
	require.NoError(t, err)
	for cell, expected := range map[string]string{
		"25/10/2026 02:30":       `^line 2: "25/10/2026 02:30" .* occurs twice in Europe/Paris`,
		"2026-03-29 02:30":       `^line 2: .* does not exist in Europe/Paris`,
		"2026-10-25 02:30+01:00": `^$`,
	} {
		_, file := readAllEvents(t, "time,user\n"+cell+",a\n", OptionsFor(config))
		assert.Regexp(t, expected, strings.Join(file.Notes, "\n"))
	}
}

func TestBinaryFormatsAreNamedWithAConversion(t *testing.T) {
	for content, expected := range map[string]string{
		"PAR1\x15\x04\x15\xe0\x01":                      "Parquet file.*duckdb",
		compressGzip("PAR1\x15\x04"):                    "Parquet",
		"PK\x03\x04\x14\x00":                            "xlsx.*CSV UTF-8.*unzip",
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1":              "xls",
		"\x28\xb5\x2f\xfd\x04\x58{\"a\":1}\n":           "zstd -d",
		"BZh91AY&SY\x00":                                "bzip2 -d",
		"\xfd7zXZ\x00":                                  "xz -d",
		"Obj\x01\x04\x16avro.schema{\"type\":1}":        "Avro",
		"SQLite format 3\x00":                           "sqlite3",
		"a.csv" + strings.Repeat("\x00", 252) + "ustar": "tar -x",
	} {
		_, err := Open(writeFile(t, content), newGameOptions())
		assert.Regexp(t, expected, err)
		_, err = Open(Stdin, Options{Stdin: strings.NewReader(content)})
		assert.Regexp(t, expected, err, "through a pipe")
	}

	events, _ := readAllEvents(t, "PAR1,ORC\n4,5\n", Options{})
	assert.Equal(t, []string{`{"PAR1":"4","ORC":"5"}`}, events)
}

func BenchmarkBothPassesOfJSONLines(b *testing.B) {
	const line = `{"time":1773928800000,"user":"u512","points":731.25,"type":"score","region":"europe-west"}`
	benchmarkBothPasses(b, strings.Repeat(line+"\n", 400_000))
}

func BenchmarkBothPassesOfATable(b *testing.B) {
	const row = "2026-03-19 14:05:00,u512,731.25,score,europe-west,some more text to fill the row up\n"
	benchmarkBothPasses(b, "time,user,points,type,region,note\n"+strings.Repeat(row, 100_000))
}

func benchmarkBothPasses(b *testing.B, content string) {
	path := writeFile(b, content)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		file, err := Open(path, newGameOptions())
		require.NoError(b, err)
		require.NoError(b, file.Each(func([]byte) error { return nil }))
		require.NoError(b, file.Close())
	}
}
