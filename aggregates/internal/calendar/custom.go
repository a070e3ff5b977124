package calendar

import (
	"time"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event/datetime"
)

const secondsPerDay = 24 * 60 * 60

func (c Calendar) findCustomWindow(period schema.Period, timestamp int64) Window {
	if seconds := period.GetInterval().Seconds; seconds > 0 {
		anchor := c.resolveWallTime(period.GetAnchor())
		start := anchor + RoundDown(timestamp-anchor, seconds*MicrosPerSecond)
		return Window{Period: period, Start: start, End: start + seconds*MicrosPerSecond}
	}
	// The mean length gives an estimate of the index, which the loops correct.
	index := (timestamp/MicrosPerSecond - period.GetAnchor()) / period.GetInterval().GetMeanSeconds()
	window := Window{Period: period, Start: c.getCustomStart(period, index), End: c.getCustomStart(period, index+1)}
	for timestamp < window.Start {
		index--
		window.End = window.Start
		window.Start = c.getCustomStart(period, index)
	}
	for timestamp >= window.End {
		index++
		window.Start = window.End
		window.End = c.getCustomStart(period, index+1)
	}
	return window
}

// getCustomStart returns the start of a window of a period in days or months. The anchor's window has index 0.
// Every start is computed from the anchor, so 31 January is followed by 28 February and then by 31 March.
func (c Calendar) getCustomStart(period schema.Period, index int64) int64 {
	interval := period.GetInterval()
	if interval.Days > 0 {
		return c.resolveWallTime(period.GetAnchor() + index*interval.Days*secondsPerDay)
	}
	anchor := time.Unix(period.GetAnchor(), 0).UTC()
	month := anchor.Month() + time.Month(index*interval.Months)
	lastDay := time.Date(anchor.Year(), month+1, 0, anchor.Hour(), anchor.Minute(), anchor.Second(), 0, time.UTC)
	return c.resolveWallTime(lastDay.AddDate(0, 0, min(0, anchor.Day()-lastDay.Day())).Unix())
}

// resolveWallTime follows RFC 5545: a repeated time is its first occurrence, and a skipped 02:30 is 03:30.
func (c Calendar) resolveWallTime(wallSeconds int64) int64 {
	return datetime.Resolve(wallSeconds, c.Zone).First * MicrosPerSecond
}

// formatCustomLabel returns a window's start as a time. A date would also be the label of a day.
func formatCustomLabel(start time.Time) string {
	if start.Second() != 0 {
		return start.Format(time.RFC3339)
	}
	return start.Format(labelLayouts[schema.Minute])
}

// HasWholeHours reports whether a custom period's first window starts on an hour, and its interval is whole hours.
func HasWholeHours(period schema.Period) bool {
	const secondsPerHour = 60 * 60
	return period.GetAnchor()%secondsPerHour == 0 && period.GetInterval().Seconds%secondsPerHour == 0
}
