package records

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

var (
	jsonFileName  = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.gz)?$`)
	tableFileName = regexp.MustCompile(`(?i)\.(csv|tsv)(\.gz)?$`)
	// jsonStart allows up to three other lines before the first event.
	jsonStart = regexp.MustCompile(`^\s*(?:[^\n]*\n\s*){0,3}?(?:\{\s*["}]|\[\s*[{\]])`)
)

// binaryFormat is a format that is not read, with the way to convert it.
type binaryFormat struct {
	magic        string
	magicOffset  int
	name, advice string
}

const (
	saveAsCSV  = `save the worksheet as "CSV UTF-8"`
	decompress = "only gzip is read directly, so decompress it first, as in "
)

var binaryFormats = []binaryFormat{
	{"PAR1", 0, "a Parquet file",
		`convert it to JSON Lines, as in duckdb -c "COPY (FROM 'FILE.parquet') TO 'events.jsonl' (FORMAT json)"`},
	{"ARROW1", 0, "an Arrow or Feather file", "convert it to CSV, as with pandas.read_feather(FILE).to_csv(OUTPUT)"},
	{"ORC", 0, "an ORC file", "convert it to CSV, as with pandas.read_orc(FILE).to_csv(OUTPUT)"},
	{"Obj\x01", 0, "an Avro file", "convert it to JSON Lines, as in fastavro FILE > events.jsonl"},
	{"SQLite format 3\x00", 0, "a SQLite database",
		`export a table, as in sqlite3 -json FILE "SELECT * FROM TABLE" > events.json`},
	{"PK\x03\x04", 0, "a workbook (xlsx or ods) or a zip archive", saveAsCSV + ", or unzip the archive"},
	{"\xd0\xcf\x11\xe0", 0, "an xls or password-protected workbook", saveAsCSV},
	{"\x28\xb5\x2f\xfd", 0, "compressed with zstd", decompress + "zstd -dk FILE"},
	{"BZh", 0, "compressed with bzip2", decompress + "bzip2 -dk FILE"},
	{"\xfd7zXZ\x00", 0, "compressed with xz", decompress + "xz -dk FILE"},
	{"\x04\x22\x4d\x18", 0, "compressed with LZ4", decompress + "lz4 -d FILE"},
	{"\x1f\x8b", 0, "compressed with gzip twice", "decompress it once, as in gzip -dk FILE"},
	{"7z\xbc\xaf\x27\x1c", 0, "a 7z archive", "extract its files, as in 7z x FILE"},
	{"Rar!\x1a\x07", 0, "a RAR archive", "extract its files, as in unrar x FILE"},
	{"ustar", 257, "a tar archive", "extract its files, as in tar -xf FILE"},
	{"%PDF-", 0, "a PDF document", "export the data from its source as CSV or JSON"},
}

// detectFormat chooses the format from the first lines, without consuming them. The name only breaks ties.
func detectFormat(name string, input *lineReader) (Format, error) {
	head := peekHead(input)
	if err := checkNotBinary(head); err != nil {
		return 0, err
	}
	switch {
	case isAccessLog(head):
		return FormatAccessLog, nil
	case tableFileName.MatchString(name):
		if bytes.HasPrefix(head, []byte(`{"`)) || bytes.HasPrefix(head, []byte("[{")) {
			return FormatJSON, nil
		}
	case jsonFileName.MatchString(name) || jsonStart.Match(head):
		return FormatJSON, nil
	}
	return FormatTable, nil
}

// peekHead returns the input's first lines. On a pipe it blocks only until they show the format.
func peekHead(input *lineReader) []byte {
	const maxLines = 100
	for size := 1; ; size = input.buffer.Buffered() + 1 {
		_, err := input.buffer.Peek(size)
		head, _ := input.buffer.Peek(input.buffer.Buffered())
		if err != nil || bytes.Contains(head, []byte("}\n")) || bytes.Count(head, []byte("\n")) > maxLines {
			return head
		}
		if isAccessLog(head[:bytes.LastIndexByte(head, '\n')+1]) {
			return head
		}
	}
}

func checkNotBinary(head []byte) error {
	// A header may start with the letters of a magic number, but has no control characters.
	if !slices.ContainsFunc(head, func(c byte) bool { return c < '\t' || c > '\r' && c < ' ' }) {
		return nil
	}
	for _, format := range binaryFormats {
		if bytes.HasPrefix(head[min(format.magicOffset, len(head)):], []byte(format.magic)) {
			return fmt.Errorf("it is %s, not JSON, CSV or an access log: %s", format.name, format.advice)
		}
	}
	if bytes.IndexByte(head[:min(len(head), 4)], 0) >= 0 { // UTF-16 or UTF-32 with no byte-order mark
		return newEncodingError(1)
	}
	return nil
}
