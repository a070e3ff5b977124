package records

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// maxHeadRows is how many rows are searched for the header.
const maxHeadRows = 100

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([[:ascii:]])"?[,;\t]*\n`)

// headRow is a row near the top of a table.
type headRow struct {
	cells       []string
	line        int64
	filledCount int
}

// headerCandidate is a row that may be the header, under one separator.
type headerCandidate struct {
	headRow
	separator      byte
	matchCount     int // cells that name a field of the configuration
	rowsAbove      int
	sameWidthCount int // later rows of the same width
}

// findTable detects the separator and the header without consuming any input.
func findTable(f *File, input *lineReader) (*table, error) {
	head, _ := input.buffer.Peek(headBytes) // validateRows gets the same error
	separators := []byte(",;\t|")
	if declared := separatorLine.FindSubmatch(head); declared != nil {
		separators = declared[1]
	}
	best := headerCandidate{separator: ','}
	for _, separator := range separators {
		if c, ok := f.findHeader(head, separator); ok && (best.cells == nil || c.isBetterThan(best)) {
			best = c
		}
	}
	t := &table{file: f, separator: best.separator, headerLine: best.line, header: best.cells}
	if best.cells == nil {
		return t, t.checkEmpty(input)
	}
	if best.rowsAbove > 0 {
		f.addNotef("line %d is taken as the header, and what is above it is left out", best.line)
	}
	t.padded = len(best.cells) > 1 && !slices.ContainsFunc(best.cells[1:], func(name string) bool {
		return name != "" && name[0] != ' '
	})
	return t, t.nameColumns()
}

func (c headerCandidate) isBetterThan(other headerCandidate) bool {
	return cmp.Or(
		cmp.Compare(c.matchCount, other.matchCount),
		cmp.Compare(min(c.filledCount, 2), min(other.filledCount, 2)),
		cmp.Compare(c.sameWidthCount, other.sameWidthCount),
		cmp.Compare(other.line, c.line),
		cmp.Compare(c.filledCount, other.filledCount),
	) > 0
}

// findHeader picks the row that names the most fields or, if none does, the
// first that is about as full as the rows below. Titles are neither.
func (f *File) findHeader(head []byte, separator byte) (best headerCandidate, found bool) {
	headRows := f.readHead(head, separator)
	if len(headRows) == 0 {
		return best, false
	}
	typicalCount := headRows[len(headRows)/2].filledCount
	fieldNames := indexFoldedNames(f.options.Fields)
	bestIsFull := false
	for i, row := range headRows {
		c := headerCandidate{headRow: row, separator: separator, rowsAbove: i}
		matchedNames, valueCount := map[string]bool{}, 0
		for _, cell := range row.cells {
			if _, ok := fieldNames[foldName(cell)]; ok {
				matchedNames[foldName(cell)] = true
			} else if IsNumber(cell) || IsDate(cell) {
				valueCount++
			}
		}
		c.matchCount = len(matchedNames)
		for _, later := range headRows[i+1:] {
			if len(later.cells) == len(row.cells) {
				c.sameWidthCount++
			}
		}
		hasIndexColumn := row.cells[0] == "" && row.filledCount+1 == typicalCount // as data frames write it
		isFull := (row.filledCount*3 > typicalCount*2 || hasIndexColumn) && len(row.cells) >= typicalCount &&
			valueCount*2 < row.filledCount
		if !found || c.matchCount > best.matchCount || c.matchCount == best.matchCount && isFull && !bestIsFull {
			best = c
			found = true
			bestIsFull = isFull
		}
	}
	return best, true
}

// readHead returns the first rows that are not empty. It leaves errors to validateRows.
func (f *File) readHead(head []byte, separator byte) (headRows []headRow) {
	validHead := bytes.NewReader(bytes.ToValidUTF8(head, []byte("?")))
	input := &lineReader{buffer: bufio.NewReader(validHead), file: f, isValidated: true}
	if separatorLine.Match(head) {
		_, _ = input.readLine() // the match shows that it is there
	}
	r := rowReader{input: input, separator: separator}
	for len(headRows) < maxHeadRows {
		if err := r.readRow(); err != nil {
			break
		}
		row := headRow{cells: copyToStrings(r.cells), line: r.line, filledCount: countFilledCells(r.cells)}
		if row.filledCount > 0 && !hasPrefix(r.cells[0], codeFence) {
			headRows = append(headRows, row)
		}
	}
	return headRows
}

// checkEmpty finds what is wrong with a table in which no header could be read.
func (t *table) checkEmpty(input *lineReader) error {
	r := rowReader{input: input, separator: t.separator}
	for {
		if err := r.readRow(); err != nil {
			return ignoreEOF(err)
		}
		if countFilledCells(r.cells) > 0 && !hasPrefix(r.cells[0], codeFence) {
			return fmt.Errorf("line %d: found no header above it: start the table with a row of column names", r.line)
		}
	}
}

// nameColumns gives each column the configuration's spelling of its name.
func (t *table) nameColumns() error {
	options := t.file.options
	fieldNames := indexFoldedNames(options.Fields)
	usedNames := map[string]bool{}
	for _, heading := range t.header {
		name := norm.NFC.String(strings.TrimSpace(heading))
		if _, exact := options.Fields[heading]; exact {
			name = heading
		} else if field := fieldNames[foldName(name)]; field != "" && !slices.Contains(t.header, field) {
			name = field
		}
		if usedNames[name] && options.Fields[name] != 0 {
			return fmt.Errorf("line %d: two columns are named %q: rename one", t.headerLine, name)
		}
		for base, n := name, 2; name != "" && usedNames[name]; n++ {
			name = fmt.Sprintf("%s_%d", base, n)
		}
		usedNames[name] = true
		use := options.Fields[name]
		t.columns = append(t.columns, column{
			name: name, jsonPrefix: quoteName(name) + `:"`, use: use,
			normalizedAs: chooseNormalization(use, options.KeepTimes),
		})
	}
	return t.checkColumns(usedNames)
}

func (t *table) checkColumns(present map[string]bool) error {
	options := t.file.options
	isMissing := func(field string) bool { return options.Fields[field] != 0 && !present[field] }
	var missing []string
	for field := range options.Fields {
		if isMissing(field) {
			missing = append(missing, field)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	problem := fmt.Sprintf("line %d: the configuration uses the columns %q, which are not among %.60q",
		t.headerLine, missing, t.getColumnNames())
	isSatisfied := func(required []string) bool { return !slices.ContainsFunc(required, isMissing) }
	if len(options.Needs) > 0 && !slices.ContainsFunc(options.Needs, isSatisfied) {
		return fmt.Errorf("%s: rename them in the header or in the configuration", problem)
	}
	t.file.addNotef("%s", problem)
	return nil
}
