package records

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tallyline/tallyline/schema/event/datetime"
)

// Spreadsheet serial days from 1927 to 2119. As Unix times, all would be on 1 January 1970.
const minSerialDay, maxSerialDay = 10_000, 80_000

var serialEpoch = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)

var orderFormats = [...]cellFormat{
	datetime.Explicit:        unambiguous,
	datetime.Symmetric:       unambiguous,
	datetime.DayFirst:        dayFirst,
	datetime.MonthFirst:      monthFirst,
	datetime.Ambiguous:       ambiguousOrder,
	datetime.AmbiguousDotted: ambiguousDottedOrder,
}

// IsDate reports whether a cell is a calendar date, with or without a time of day. Unix times and serial days are not.
func IsDate(cell string) bool {
	var parsed datetime.DateTime
	return parsed.Parse(strings.TrimSpace(cell))
}

// appendTime appends a time in a spelling that the worker reads without a setting, and returns the format that the
// cell shows. columnFormat decides a cell such as 03/04/2026 or 46100.
func appendTime(dst, cell []byte, columnFormat cellFormat) ([]byte, cellFormat) {
	text := bytes.TrimSpace(cell)
	var parsed datetime.DateTime
	if !parsed.Parse(asString(text)) {
		return appendNumericTime(dst, text, columnFormat)
	}
	if isPlainISO(cell, &parsed) {
		return append(dst, cell...), unambiguous
	}
	format := orderFormats[parsed.Order]
	if columnFormat == monthFirst && (format == ambiguousOrder || format == ambiguousDottedOrder) {
		parsed.SwapDayAndMonth()
	}
	parsed.HasClock = parsed.HasClock || isAllDigits(text)
	return parsed.AppendISO(dst), format
}

// isPlainISO reports whether a cell is like 2026-03-19T14:00:00, with an optional Z. Such a cell is sent unchanged.
func isPlainISO(cell []byte, parsed *datetime.DateTime) bool {
	cell = bytes.TrimSuffix(cell, []byte("Z"))
	return len(cell) == len(time.DateTime) && parsed.Order == datetime.Explicit &&
		cell[4] == '-' && cell[7] == '-' && (cell[10] == 'T' || cell[10] == ' ') && cell[13] == ':' && cell[16] == ':'
}

// appendNumericTime appends a serial day or a Unix time.
func appendNumericTime(dst, cell []byte, columnFormat cellFormat) ([]byte, cellFormat) {
	if digitCount := countLeadingDigits(cell); digitCount <= 4 && digitCount < len(cell) { // 3.2026 is a month
		return dst, unparsable
	}
	start := len(dst)
	dst, format := appendNumber(dst, cell, unambiguous)
	if format == unparsable {
		return dst, format
	}
	days, _ := strconv.ParseFloat(asString(dst[start:]), 64) // out of range is infinite, which is not a serial day
	if columnFormat == serialDay {
		seconds := int64(math.Round(days * 24 * 60 * 60))
		dst = time.Unix(serialEpoch.Unix()+seconds, 0).UTC().AppendFormat(dst[:start], time.DateTime)
	}
	switch {
	case days >= maxSerialDay:
		return dst, unixTime
	case days >= minSerialDay:
		return dst, serialDay
	default:
		return dst, smallNumber
	}
}

// describeClockChange says how a time with no offset is read if zone skips or repeats it, and else returns "".
func describeClockChange(normalized []byte, zone *time.Location) string {
	var parsed datetime.DateTime
	if !parsed.Parse(asString(normalized)) || !parsed.HasClock || parsed.Zone != (datetime.Zone{}) {
		return ""
	}
	switch resolution := datetime.Resolve(parsed.WallSeconds(), zone); {
	case resolution.Skipped:
		return "does not exist in " + zone.String() + ", and is read with the offset from before the clocks changed"
	case resolution.First != resolution.Last:
		return "occurs twice in " + zone.String() + ", and is read as the first occurrence"
	default:
		return ""
	}
}

// asString avoids a copy for each cell. The string must not outlive the call that receives it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
