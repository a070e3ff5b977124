package distinct

import (
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const dayLength = 24 * time.Hour

// parseTrailing returns the length of a trailing window, or 0 if text is empty.
func parseTrailing(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	length, err := schema.ParseDuration(text)
	if err != nil {
		return 0, usage.Errorf("trailing: %w", err)
	}
	if length == 0 || length%time.Hour != 0 {
		return 0, usage.Errorf("trailing is %s, and a distinct view counts whole hours: use 1h, 24h, 7d or the like", text)
	}
	return length, nil
}

// findTrailingStart returns the start of the window of length that ends at end.
// Whole days follow the view's wall clock, so that a clock change does not split a day.
func findTrailingStart(qc *query.Context, end int64, length time.Duration) int64 {
	cal, start := qc.View.Calendar, end-length.Microseconds()
	if length%dayLength == 0 && cal.FindWindow(schema.Day, end).Start == end {
		return cal.FindWindow(schema.Day, start+dayLength.Microseconds()/2).Start
	}
	return findKeptStart(qc, start)
}

// findKeptStart returns the start of the hour that contains timestamp or, if only
// that hour is past keep, of its day. So a window that counts back loses no member.
func findKeptStart(qc *query.Context, timestamp int64) int64 {
	hour, day := qc.View.Calendar.FindWindow(schema.Hour, timestamp), qc.View.Calendar.FindWindow(schema.Day, timestamp)
	if qc.IsExpired(hour) && !qc.IsExpired(day) {
		return day.Start
	}
	return hour.Start
}
