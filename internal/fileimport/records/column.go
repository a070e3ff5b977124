package records

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/schema"
)

// maxNormalizedGrowth bounds the bytes that normalization adds to a cell.
const maxNormalizedGrowth = 40

// cellFormat is what a cell shows about how the numbers or times of its column are written.
type cellFormat uint8

const (
	unambiguous cellFormat = iota // it has the same value in every format
	unparsable                    // it is not a number or a time, and is sent unchanged

	decimalPoint   // 1.5 or 1,234,567
	decimalComma   // 1,5 or 1.234.567
	ambiguousPoint // 1.234
	ambiguousComma // 1,234

	dayFirst             // 19/03/2026
	monthFirst           // 03/19/2026
	ambiguousOrder       // 03/04/2026
	ambiguousDottedOrder // 03.04.2026
	serialDay            // 46100.5, as a spreadsheet counts days
	unixTime             // 1773928800
	smallNumber          // 42: days or seconds, like the rest of its column

	cellFormatCount
)

// cellSample is a cell for a message to quote. Its line is 0 if there is none.
type cellSample struct {
	line int64
	text string
}

// column is one of a table's columns, and what validation found in its cells.
type column struct {
	name         string
	jsonPrefix   string // the quoted name, a colon and the value's opening quote
	use          schema.FieldUse
	normalizedAs schema.FieldUse // UsedAsNumber, UsedAsTime, or 0 if cells are sent unchanged
	format       cellFormat      // decides its ambiguous cells

	firstCells      [cellFormatCount]cellSample // of each format
	firstPaddedCell cellSample                  // with white space around its text
	clockChangeNote string                      // on the first time that the zone skips or repeats
}

func chooseNormalization(use schema.FieldUse, keepTimes bool) schema.FieldUse {
	if use&schema.UsedAsTime == 0 {
		return use & schema.UsedAsNumber
	}
	if keepTimes {
		return 0
	}
	return schema.UsedAsTime
}

// appendNormalized appends a number or a time as the worker reads it.
func (c *column) appendNormalized(dst, cell []byte) ([]byte, cellFormat) {
	switch c.normalizedAs {
	case schema.UsedAsNumber:
		return appendNumber(dst, cell, c.format)
	case schema.UsedAsTime:
		return appendTime(dst, cell, c.format)
	default:
		return dst, unparsable
	}
}

// recordCell updates the column's samples, and returns scratch for reuse. zone may be nil.
func (c *column) recordCell(scratch, cell []byte, line int64, zone *time.Location) []byte {
	if c.normalizedAs == 0 {
		if c.use == schema.UsedAsText && c.firstPaddedCell.line == 0 && len(bytes.TrimSpace(cell)) < len(cell) {
			c.firstPaddedCell = cellSample{line, string(cell)}
		}
		return scratch
	}
	normalized, format := c.appendNormalized(scratch, cell)
	if !c.hasFormat(format) {
		c.firstCells[format] = cellSample{line, string(cell)}
	}
	hasKnownDate := format == unambiguous || format == dayFirst || format == monthFirst
	if zone != nil && c.normalizedAs == schema.UsedAsTime && hasKnownDate && c.clockChangeNote == "" {
		if change := describeClockChange(normalized, zone); change != "" {
			c.clockChangeNote = c.describeCell(cellSample{line, string(cell)}) + " " + change
		}
	}
	return normalized
}

func (c *column) hasFormat(format cellFormat) bool { return c.firstCells[format].line > 0 }

func (c *column) hasSerialDays() bool {
	return c.hasFormat(serialDay) && !c.hasFormat(unixTime) &&
		!c.hasFormat(ambiguousOrder) && !c.hasFormat(ambiguousDottedOrder)
}

func (c *column) describeCell(cell cellSample) string {
	return fmt.Sprintf("line %d: %.60q in the column %q", cell.line, cell.text, c.name)
}
