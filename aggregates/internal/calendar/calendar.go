// Package calendar divides time into the periods of a time zone. Times are microseconds since 1970.
package calendar

import (
	"math"
	"time"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// MinTimestamp and MaxTimestamp lie beyond any real time, and a duration can be added to either.
const (
	MinTimestamp = math.MinInt64 / 2
	MaxTimestamp = math.MaxInt64 / 2

	MicrosPerSecond = 1_000_000
)

// RFC 3339, and so JSON, can write only the times up to lastWritableTime.
var lastWritableTime = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_000, time.UTC)

// Window is one period on the calendar, or a run of them. It includes Start and excludes End.
type Window struct {
	Period     schema.Period
	Start, End int64
}

// Contains reports whether timestamp is in the window.
func (w Window) Contains(timestamp int64) bool { return w.Start <= timestamp && timestamp < w.End }

// Calendar is the periods of one time zone.
type Calendar struct{ Zone *time.Location }

// ToTime returns timestamp in the calendar's zone, or in UTC if its local year would have five digits.
func (c Calendar) ToTime(timestamp int64) time.Time {
	local := c.toLocal(timestamp)
	if local.Year() <= lastWritableTime.Year() {
		return local
	}
	return time.UnixMicro(min(timestamp, lastWritableTime.UnixMicro())).UTC()
}

func (c Calendar) toLocal(timestamp int64) time.Time { return time.UnixMicro(timestamp).In(c.Zone) }

// FindWindow returns the window of period that contains timestamp.
func (c Calendar) FindWindow(period schema.Period, timestamp int64) Window {
	if period.IsCustom() {
		return c.findCustomWindow(period, timestamp)
	}
	if period.HasOneWindow() {
		return Window{Period: period, Start: MinTimestamp, End: MaxTimestamp}
	}
	switch period {
	case schema.Minute:
		return c.findClockWindow(period, timestamp, time.Minute)
	case schema.Hour:
		return c.findClockWindow(period, timestamp, time.Hour)
	default:
		return c.findDateWindow(period, timestamp)
	}
}

// findClockWindow follows the zone's clock, so hours start at half past in some zones.
// A change of offset ends a window, so a repeated hour is two windows.
func (c Calendar) findClockWindow(period schema.Period, timestamp int64, length time.Duration) Window {
	offset := c.getOffset(timestamp)
	start := RoundDown(timestamp+offset, length.Microseconds()) - offset
	window := Window{Period: period, Start: start, End: start + length.Microseconds()}
	// ZoneBounds alone is not enough: it also reports new years at which the offset stays the same.
	zoneStart, zoneEnd := c.toLocal(timestamp).ZoneBounds()
	if c.getOffset(window.Start) != offset {
		window.Start = zoneStart.UnixMicro()
	}
	if c.getOffset(window.End-1) != offset {
		window.End = zoneEnd.UnixMicro()
	}
	return window
}

func (c Calendar) getOffset(timestamp int64) int64 {
	_, seconds := c.toLocal(timestamp).Zone()
	return int64(seconds) * MicrosPerSecond
}

func (c Calendar) findDateWindow(period schema.Period, timestamp int64) Window {
	local := c.toLocal(timestamp)
	year, month, day := local.Date()
	var monthCount, dayCount int
	switch period {
	case schema.Week:
		day -= (int(local.Weekday()) + 6) % 7
		dayCount = 7
	case schema.Month:
		day = 1
		monthCount = 1
	case schema.Year:
		month, day = time.January, 1
		monthCount = 12
	default:
		dayCount = 1
	}
	getBoundary := func(n int) int64 {
		return event.StartOfDay(year, month+time.Month(n*monthCount), day+n*dayCount, c.Zone).UnixMicro()
	}
	window := Window{Period: period, Start: getBoundary(0), End: getBoundary(1)}
	if timestamp >= window.End { // the clocks went back across midnight, into a date that had ended
		return Window{Period: period, Start: window.End, End: getBoundary(2)}
	}
	return window
}

// ListWindows returns the single periods that overlap a run of them, or false if there are more than limit.
func (c Calendar) ListWindows(within Window, limit int) ([]Window, bool) {
	var windows []Window
	for start := within.Start; start < within.End; {
		if len(windows) == limit {
			return nil, false
		}
		window := c.FindWindow(within.Period, start)
		windows = append(windows, window)
		start = window.End
	}
	return windows, true
}

// RoundDown returns the highest multiple of step that is at most timestamp, before 1970 too.
func RoundDown(timestamp, step int64) int64 {
	remainder := timestamp % step
	if remainder < 0 {
		remainder += step
	}
	return timestamp - remainder
}
