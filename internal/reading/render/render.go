// Package render lays out the result of a read as a Table, and writes a Table to a terminal, as tab-separated rows
// or as CSV. Every writer escapes the text that came from events.
package render

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"

	"github.com/tallyline/tallyline/internal/safetext"
)

// Table is a result in rows and columns.
type Table struct {
	// OmittedRows counts the rows that exist and are not in this page.
	OmittedRows int64
	// Warnings are printed on stderr, after the result's notes.
	Warnings []string

	columns []string
	rows    [][]cell
	summary string // printed below the rows, on a terminal only
	// formatBlocks, if set, returns the paragraphs that a terminal shows instead of the rows.
	formatBlocks func(Terminal) []string
}

func newTable(columns ...string) *Table { return &Table{columns: columns} }

func (t *Table) addRow(row ...cell) *Table {
	t.rows = append(t.rows, row)
	return t
}

func (t *Table) setSummary(format string, args ...any) *Table {
	t.summary = fmt.Sprintf(format, args...)
	return t
}

// setTotal sets OmittedRows, and a summary such as "2 of 4 members".
func (t *Table) setTotal(total int64, noun string) *Table {
	t.OmittedRows = total - int64(len(t.rows))
	if t.OmittedRows > 0 {
		return t.setSummary("%s of %s", integerCell(len(t.rows)).formatDisplay(), formatCount(total, noun))
	}
	return t.setSummary("%s", formatCount(total, noun))
}

// setComplete appends a warning to the summary if complete is false.
func (t *Table) setComplete(complete bool) *Table {
	if !complete {
		t.summary += " (incomplete: max_members refused some)"
	}
	return t
}

// WriteTSV writes tab-separated rows with no header.
func (t *Table) WriteTSV(w io.Writer) error {
	var out bytes.Buffer
	for _, row := range t.rows {
		for i, c := range row {
			if i > 0 {
				out.WriteByte('\t')
			}
			out.WriteString(c.formatTSV())
		}
		out.WriteByte('\n')
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteCSV writes a header and rows that are safe to open in a spreadsheet.
func (t *Table) WriteCSV(w io.Writer) error {
	if err := csv.NewWriter(w).WriteAll([][]string{formatEach(t.columns, safetext.Cell)}); err != nil {
		return err
	}
	return t.WriteCSVRows(w)
}

// WriteCSVRows is WriteCSV without the header.
func (t *Table) WriteCSVRows(w io.Writer) error {
	var out bytes.Buffer
	writer, record := csv.NewWriter(&out), make([]string, 0, len(t.columns))
	for _, row := range t.rows {
		record = record[:0]
		for _, c := range row {
			record = append(record, c.formatCSV())
		}
		_ = writer.Write(record) // a write to a bytes.Buffer cannot fail
	}
	writer.Flush()
	_, err := out.WriteTo(w)
	return err
}

func formatEach[T any](values []T, format func(T) string) []string {
	formatted := make([]string, len(values))
	for i, value := range values {
		formatted[i] = format(value)
	}
	return formatted
}
