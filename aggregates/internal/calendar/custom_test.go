package calendar

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/schema"
)

func TestCustomPeriodsTileTime(t *testing.T) {
	intervals := []schema.Interval{
		{Seconds: 7}, {Seconds: 6 * 3600}, {Days: 1}, {Days: 14}, {Months: 1}, {Months: 3}, {Months: 48},
	}
	seeded.Check(t, 3000, func(t *rapid.T) {
		c, _, instant := drawBoundaryTime(t)
		// An anchor on a half hour is often a wall-clock time that some change skips or repeats.
		anchor := time.Date(2024, time.January, 28, 0, 30*rapid.IntRange(0, 200).Draw(t, "anchor"), 0, 0, time.UTC)
		period := schema.NewCustomPeriod("p", rapid.SampledFrom(intervals).Draw(t, "interval"), anchor.Unix())
		window := c.FindWindow(period, instant)
		require.True(t, window.Contains(instant))
		require.Equal(t, window, c.FindWindow(period, window.Start))
		require.Equal(t, window, c.FindWindow(period, window.End-1))
		require.Zero(t, window.Start%MicrosPerSecond)
		require.Equal(t, window.End, c.FindWindow(period, window.End).Start)
		require.Equal(t, window.Start, c.FindWindow(period, window.Start-1).End)
	})
}

func TestKnownCustomPeriods(t *testing.T) {
	const berlin, newYork = "Europe/Berlin", "America/New_York"
	for _, c := range []struct{ zone, definition, instant, start, end string }{
		{berlin, "7d/2026-10-08T10:00:00", "2026-10-25T12:00:00Z", "2026-10-22T10:00+02:00", "2026-10-29T10:00+01:00"},
		{berlin, "7d/2026-10-08T10:00:00", "2026-03-26T08:59:59Z", "2026-03-19T10:00+01:00", "2026-03-26T10:00+01:00"},
		{berlin, "168h/2026-10-08T10:00:00", "2026-10-25T12:00:00Z", "2026-10-22T10:00+02:00", "2026-10-29T09:00+01:00"},
		// A skipped and a repeated time of day.
		{berlin, "1d/2026-01-01T02:30:00", "2026-03-29T01:15:00Z", "2026-03-28T02:30+01:00", "2026-03-29T03:30+02:00"},
		{newYork, "1d/2026-01-01T01:30:00", "2026-11-01T06:15:00Z", "2026-11-01T01:30-04:00", "2026-11-02T01:30-05:00"},
		// Samoa skipped 30 December 2011.
		{"Pacific/Apia", "1d/2011-01-01T10:00:00", "2011-12-30T12:00:00Z",
			"2011-12-29T10:00-10:00", "2011-12-31T10:00+14:00"},
		{"UTC", "1mo/2026-01-31T00:00:00", "2026-03-01T00:00:00Z", "2026-02-28T00:00Z", "2026-03-31T00:00Z"},
		{"UTC", "1mo/2026-01-31T00:00:00", "2024-02-28T00:00:00Z", "2024-01-31T00:00Z", "2024-02-29T00:00Z"},
		{"UTC", "1y/2024-02-29T00:00:00", "2028-02-28T00:00:00Z", "2027-02-28T00:00Z", "2028-02-29T00:00Z"},
		{"UTC", "3mo/2026-01-01T00:00:00", "1969-12-31T23:59:59Z", "1969-10-01T00:00Z", "1970-01-01T00:00Z"},
		{"UTC", "90s/2026-01-01T00:00:00", "2025-12-31T23:59:59Z", "2025-12-31T23:58:30Z", "2026-01-01T00:00Z"},
	} {
		var period schema.Period
		require.NoError(t, period.UnmarshalText([]byte("p/"+c.definition)))
		instant, err := time.Parse(time.RFC3339, c.instant)
		require.NoError(t, err)
		cal := loadCalendar(t, c.zone)
		window := cal.FindWindow(period, instant.UnixMicro())
		assert.Equal(t, c.start, cal.FormatLabel(window), c)
		assert.Equal(t, c.end, cal.FormatLabel(cal.FindWindow(period, window.End)), c)
	}
}
