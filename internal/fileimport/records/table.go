package records

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"
)

var totalLabel = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum):?\s*$`)

// table is a CSV or TSV file's layout.
type table struct {
	file       *File
	separator  byte
	headerLine int64
	header     []string // as written
	padded     bool     // a space follows each separator
	columns    []column
	totalLine  int64 // of a last row that adds up the others
}

func (t *table) getColumnNames() (names []string) {
	for _, c := range t.columns {
		if c.name != "" {
			names = append(names, c.name)
		}
	}
	return names
}

// visitRows calls visit with each row that is an event.
func (t *table) visitRows(input *lineReader, visit func(*rowReader) error) error {
	r := &rowReader{input: input, separator: t.separator}
	for {
		if err := r.readRow(); err != nil {
			return ignoreEOF(err)
		}
		if r.line <= t.headerLine || r.line == t.totalLine || t.isSkippedRow(r.cells) {
			continue
		}
		if len(r.cells) > len(t.columns) {
			if countFilledCells(r.cells[len(t.columns):]) > 0 {
				return fmt.Errorf("line %d: has %d cells, but the header on line %d has %d: "+
					"put quotes around any cell that holds %q",
					r.line, len(r.cells), t.headerLine, len(t.columns), t.separator)
			}
			r.cells = r.cells[:len(t.columns)]
		}
		for i := 0; t.padded && i < len(r.cells); i++ {
			r.cells[i] = bytes.Trim(r.cells[i], " ")
		}
		if err := visit(r); err != nil {
			return err
		}
	}
}

// isSkippedRow reports whether a row is empty, a code fence, or the header of a concatenated file.
func (t *table) isSkippedRow(cells [][]byte) bool {
	isName := func(cell []byte, name string) bool { return string(cell) == name }
	return !slices.ContainsFunc(cells, isFilled) ||
		len(cells) == 1 && string(cells[0]) == codeFence ||
		len(cells) > 1 && slices.EqualFunc(cells, t.header, isName)
}

// validateRows checks every row, resolves the format of each column, and counts the events.
func (t *table) validateRows(input *lineReader) (count int64, err error) {
	var scratch []byte
	var shortLine, totalLine int64
	keyBytes := 0
	for _, c := range t.columns {
		keyBytes += len(c.jsonPrefix) + maxNormalizedGrowth
	}
	err = t.visitRows(input, func(r *rowReader) (err error) {
		count++
		for i, cell := range r.cells {
			scratch = t.columns[i].recordCell(scratch[:0], cell, r.line, t.file.options.Zone)
		}
		if shortLine == 0 && len(r.cells) < len(t.columns) && t.columns[len(r.cells)].name != "" {
			shortLine = r.line
		}
		totalLine = 0
		if count > 1 && isTotalRow(r.cells) {
			totalLine = r.line
		}
		if keyBytes+len(`\u0000`)*r.size > t.file.options.MaxBytes {
			scratch, err = t.encodeRow(scratch[:0], r)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	t.totalLine = totalLine
	if totalLine > 0 {
		count--
		t.file.addNotef("line %d: left out, as it is a row of totals", totalLine)
	}
	if shortLine > 0 && shortLine != totalLine {
		t.file.addNotef("line %d: has fewer cells than the header; its last fields are missing", shortLine)
	}
	return count, t.resolveFormats()
}

// isTotalRow reports whether a row has a label such as "Total", and otherwise only numbers.
func isTotalRow(cells [][]byte) bool {
	label := slices.IndexFunc(cells, isFilled)
	if label < 0 || bytes.IndexByte([]byte("TtSsGg"), cells[label][0]) < 0 || !totalLabel.Match(cells[label]) {
		return false
	}
	isText := func(cell []byte) bool { return isFilled(cell) && !IsNumber(string(cell)) }
	return !slices.ContainsFunc(cells[label+1:], isText)
}

func (t *table) readEvents(input *lineReader, yield func([]byte) error) error {
	var event []byte
	return t.visitRows(input, func(r *rowReader) (err error) {
		event, err = t.encodeRow(event[:0], r)
		if err != nil {
			return err
		}
		return yield(event)
	})
}

// encodeRow appends a row as an object whose values are all strings.
func (t *table) encodeRow(dst []byte, r *rowReader) ([]byte, error) {
	dst = append(dst, '{')
	for i, cell := range r.cells {
		c := &t.columns[i]
		if c.name == "" {
			continue
		}
		dst = append(dst, c.jsonPrefix...)
		if normalized, format := c.appendNormalized(dst, cell); format != unparsable {
			dst = normalized
		} else if c.use != 0 && norm.NFC.QuickSpan(cell) < len(cell) {
			dst = appendEscaped(dst, norm.NFC.Bytes(cell)) // so that it matches a name typed in a query
		} else {
			dst = appendEscaped(dst, cell)
		}
		dst = append(dst, '"', ',')
	}
	dst = append(bytes.TrimSuffix(dst, []byte(",")), '}')
	if len(dst) > t.file.options.MaxBytes {
		return nil, newTooLargeError(r.line, t.file.options.MaxBytes)
	}
	return dst, nil
}
