package render

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/safetext"
)

// Terminal formats tables for a terminal.
type Terminal struct {
	Width int // in columns; 0 is unbounded
	Color bool
}

const (
	columnGap = "  "
	// A text column is never truncated below minTextWidth, which fits a time and its zone.
	minTextWidth = 25
)

// ANSI SGR parameters.
const (
	bold = "1"
	dim  = "2"
	cyan = "36"
)

// WriteTable writes a title made from meta, then table in aligned columns, then its summary.
func (t Terminal) WriteTable(w io.Writer, meta *aggregates.Meta, table *Table) error {
	blocks := []string{t.formatTitle(meta)}
	if table.formatBlocks != nil {
		blocks = append(blocks, table.formatBlocks(t)...)
	} else {
		blocks = append(blocks, t.formatGrid(table))
	}
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return block == "" })
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

func (t Terminal) formatTitle(meta *aggregates.Meta) string {
	if meta.View == "" {
		return ""
	}
	parts := []string{t.applyStyle(bold, safetext.Line(meta.View))}
	if meta.Group != "" {
		parts = append(parts, safetext.Line(meta.Group))
	}
	switch timeRange := formatTimeRange(meta); timeRange {
	case "":
	case "all":
		parts = append(parts, "all time")
	default:
		parts = append(parts, timeRange)
	}
	if meta.Final != nil && *meta.Final {
		parts = append(parts, "final")
	}
	return strings.Join(parts, t.applyStyle(dim, " · ")) + "\n"
}

// formatTimeRange returns the label of the result's period, or FROM/TO if the result covers a range.
func formatTimeRange(meta *aggregates.Meta) string {
	if meta.Label == "" && meta.From != nil && meta.To != nil {
		return formatBoundary(*meta.From) + "/" + formatBoundary(*meta.To)
	}
	return cmp.Or(meta.Label, meta.Period)
}

// formatBoundary omits the time of day if it is midnight.
func formatBoundary(t time.Time) string {
	if hour, minute, second := t.Clock(); hour+minute+second == 0 {
		return t.Format(time.DateOnly)
	}
	return t.Format(time.RFC3339)
}

func (t Terminal) formatGrid(table *Table) string {
	var blocks []string
	if len(table.rows) > 0 {
		blocks = append(blocks, t.formatRows(table))
	}
	if table.summary != "" {
		blocks = append(blocks, t.applyStyle(dim, safetext.Line(table.summary))+"\n")
	}
	return strings.Join(blocks, "\n")
}

// formatRows returns the header and the rows of a table that has at least one row.
func (t Terminal) formatRows(table *Table) string {
	lines := [][]string{formatEach(table.columns, formatHeading)}
	for _, row := range table.rows {
		lines = append(lines, formatEach(row, cell.formatDisplay))
	}
	firstRow := table.rows[0]
	widths := t.computeColumnWidths(lines, firstRow)
	var out strings.Builder
	for i, line := range lines {
		for column := range line {
			line[column] = fitToWidth(line[column], widths[column], firstRow[column].isNumeric)
		}
		joined := strings.TrimRight(strings.Join(line, columnGap), " ")
		if i == 0 {
			joined = t.applyStyle(dim, joined)
		}
		out.WriteString(joined + "\n")
	}
	return out.String()
}

func formatHeading(column string) string {
	return safetext.Line(strings.ToUpper(strings.ReplaceAll(column, "_", " ")))
}

// computeColumnWidths narrows the widest text columns until lines fit in t.Width. Numeric columns keep their width.
func (t Terminal) computeColumnWidths(lines [][]string, firstRow []cell) []int {
	widths := make([]int, len(firstRow))
	totalWidth := len(columnGap) * (len(widths) - 1)
	for column := range widths {
		for _, line := range lines {
			widths[column] = max(widths[column], uniseg.StringWidth(line[column]))
		}
		totalWidth += widths[column]
	}
	for t.Width > 0 && totalWidth > t.Width {
		widest := -1
		for column, width := range widths {
			if !firstRow[column].isNumeric && width > minTextWidth && (widest < 0 || width > widths[widest]) {
				widest = column
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
		totalWidth--
	}
	return widths
}

// fitToWidth pads or truncates text to width terminal columns.
func fitToWidth(text string, width int, alignRight bool) string {
	if uniseg.StringWidth(text) > width {
		text = truncateToWidth(text, width-1) + "…"
	}
	padding := strings.Repeat(" ", max(0, width-uniseg.StringWidth(text)))
	if alignRight {
		return padding + text
	}
	return text + padding
}

// truncateToWidth returns the longest prefix of whole grapheme clusters that fits in width terminal columns.
func truncateToWidth(text string, width int) string {
	clusters := uniseg.NewGraphemes(text)
	for clusters.Next() {
		width -= clusters.Width()
		if width < 0 {
			start, _ := clusters.Positions()
			return text[:start]
		}
	}
	return text
}

func (t Terminal) applyStyle(style, text string) string {
	if !t.Color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
