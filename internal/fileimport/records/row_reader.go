package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// rowReader splits a table's lines into cells. encoding/csv allocates for each row,
// has no bound on an unclosed quote, and either refuses 7" in an unquoted cell
// or lets a stray quote consume the rows after it.
type rowReader struct {
	input     *lineReader
	separator byte

	cells      [][]byte // valid until the next row
	line       int64    // where the row starts
	size       int      // of its lines
	cellBuffer []byte   // the cells of a row with quotes
}

func (r *rowReader) readRow() error {
	line, err := r.readLine()
	if err != nil {
		return err
	}
	r.cells = r.cells[:0]
	r.cellBuffer = r.cellBuffer[:0]
	r.line = r.input.line
	r.size = len(line)
	if bytes.IndexByte(line, '"') >= 0 {
		return r.splitQuoted(line)
	}
	start := 0
	for i, c := range line {
		if c == r.separator {
			r.cells = append(r.cells, line[start:i])
			start = i + 1
		}
	}
	r.cells = append(r.cells, line[start:])
	return nil
}

func (r *rowReader) readLine() ([]byte, error) {
	line, err := r.input.readLine()
	if err != nil {
		return nil, err
	}
	return line, r.input.checkEncoding(line)
}

func (r *rowReader) splitQuoted(rest []byte) error {
	for more := true; more; {
		start := len(r.cellBuffer)
		var cell []byte
		if opened := bytes.TrimLeft(rest, " "); len(opened) > 0 && opened[0] == '"' {
			line := r.input.line
			after, err := r.readQuoted(opened[1:])
			if err != nil {
				return err
			}
			cell, after, more = bytes.Cut(after, []byte{r.separator})
			switch {
			case isBlank(cell):
				r.cells = append(r.cells, r.cellBuffer[start:])
				rest = after
				continue
			case line != r.input.line || bytes.IndexByte(r.cellBuffer[start:], r.separator) >= 0:
				return r.newUnclosedQuoteError()
			}
			r.cellBuffer = r.cellBuffer[:start] // as in `"Best" friend`: the quotes are part of the text
		}
		cell, rest, more = bytes.Cut(rest, []byte{r.separator})
		r.cellBuffer = append(r.cellBuffer, cell...)
		r.cells = append(r.cells, r.cellBuffer[start:])
	}
	return nil
}

// readQuoted stores a cell up to its closing quote, and returns what follows on that line.
func (r *rowReader) readQuoted(rest []byte) ([]byte, error) {
	for {
		content, after, closed := bytes.Cut(rest, []byte{'"'})
		r.cellBuffer = append(r.cellBuffer, content...)
		switch {
		case closed && len(after) > 0 && after[0] == '"':
			r.cellBuffer = append(r.cellBuffer, '"')
			rest = after[1:]
		case closed:
			return after, nil
		case r.size > r.input.file.options.MaxBytes:
			err := newTooLargeError(r.line, r.input.file.options.MaxBytes)
			return nil, fmt.Errorf("%w; or is a quote left open?", err)
		default:
			var err error
			rest, err = r.readLine()
			if errors.Is(err, io.EOF) {
				return nil, r.newUnclosedQuoteError()
			}
			if err != nil {
				return nil, err
			}
			r.cellBuffer = append(r.cellBuffer, '\n')
			r.size += len(rest) + 1
		}
	}
}

func (r *rowReader) newUnclosedQuoteError() error {
	return fmt.Errorf(`line %d: a quoted cell is not closed where it ends: close it, and write a quote inside it as ""`,
		r.line)
}

func isBlank(cell []byte) bool { return len(bytes.TrimSpace(cell)) == 0 }

func isFilled(cell []byte) bool { return !isBlank(cell) }

// countFilledCells counts the cells that are not blank.
func countFilledCells(cells [][]byte) (n int) {
	for _, cell := range cells {
		if isFilled(cell) {
			n++
		}
	}
	return n
}

func copyToStrings(cells [][]byte) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = string(cell)
	}
	return texts
}
