package calendar

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Between them, these skip and repeat midnight, skip and repeat whole dates,
// shift by half an hour, and lie at odd minutes and seconds from UTC.
var irregularZones = []string{
	"UTC", "America/New_York", "America/Sao_Paulo", "America/Havana", "America/St_Johns", "America/Santiago",
	"Australia/Lord_Howe", "Australia/Adelaide", "Pacific/Chatham", "Pacific/Apia", "Pacific/Kwajalein",
	"Asia/Kathmandu", "Asia/Tehran", "Asia/Beirut", "Africa/Monrovia", "Africa/Cairo",
	"Antarctica/Troll", "Atlantic/Azores",
}

var finitePeriods = []schema.Period{schema.Minute, schema.Hour, schema.Day, schema.Week, schema.Month, schema.Year}

func loadCalendar(t require.TestingT, zone string) Calendar {
	location, err := event.LoadZone(zone)
	require.NoError(t, err)
	return Calendar{Zone: location}
}

// drawBoundaryTime draws a time from 1900 to 2100, most often beside a change of the clocks or of the year.
func drawBoundaryTime(t *rapid.T) (Calendar, schema.Period, int64) {
	c := loadCalendar(t, rapid.SampledFrom(irregularZones).Draw(t, "zone"))
	year := 1900 + int(rapid.Uint32().Draw(t, "year")*2654435761>>8)%200
	instant := time.Date(year, time.January, rapid.IntRange(0, 365).Draw(t, "day"), 0, 0, 0, 0, time.UTC).In(c.Zone)
	if _, change := instant.ZoneBounds(); !change.IsZero() && rapid.Bool().Draw(t, "at a change") {
		instant = change
	}
	shift := rapid.Int64Range(-150, 150).Draw(t, "minutes")*60e6 + rapid.Int64Range(-1, 1).Draw(t, "micros")
	period := rapid.SampledFrom(finitePeriods).Draw(t, "period")
	return c, period, instant.UnixMicro() + shift
}

func TestPeriodsTileTime(t *testing.T) {
	seeded.Check(t, 5000, func(t *rapid.T) {
		c, period, instant := drawBoundaryTime(t)
		window := c.FindWindow(period, instant)
		require.True(t, window.Contains(instant), "%v is outside its %v", c.ToTime(instant), period)
		require.Equal(t, window, c.FindWindow(period, window.Start))
		require.Equal(t, window, c.FindWindow(period, window.End-1))
		require.Zero(t, window.Start%MicrosPerSecond, "a stored board has its start in seconds")
		require.Equal(t, window.End, c.FindWindow(period, window.End).Start)
		require.Equal(t, window.Start, c.FindWindow(period, window.Start-1).End)
	})
}

// A distinct view answers a range with hours, days and months, which must fit inside each other.
func TestLongerPeriodsStartWithShorterOnes(t *testing.T) {
	seeded.Check(t, 3000, func(t *rapid.T) {
		c, period, instant := drawBoundaryTime(t)
		start := c.FindWindow(period, instant).Start
		for _, shorter := range finitePeriods[:slices.Index(finitePeriods, period)] {
			if shorter != schema.Week {
				require.Equal(t, start, c.FindWindow(shorter, start).Start, shorter)
			}
		}
	})
}

func TestALabelNamesItsPeriod(t *testing.T) {
	seeded.Check(t, 3000, func(t *rapid.T) {
		c, period, instant := drawBoundaryTime(t)
		window := c.FindWindow(period, instant)
		local := c.ToTime(window.Start)
		if period.Compare(schema.Hour) <= 0 && local.Format("05 -07:00:00") != local.Format("00 -07:00")+":00" {
			t.Skip("RFC 3339 has no offsets with seconds")
		}
		labelled, ok := c.ParseLabel(c.FormatLabel(window))
		back := labelled.Start
		if ok {
			require.Equal(t, window, labelled)
		} else {
			parser, err := event.NewTimeParser("", c.Zone.String())
			require.NoError(t, err)
			back, err = parser.ParseString(c.FormatLabel(window))
			require.NoError(t, err)
		}
		require.Equal(t, window.Start, back, c.FormatLabel(window))
	})
}

func TestKnownPeriods(t *testing.T) {
	for _, c := range []struct {
		zone, instant string
		period        schema.Period
		label         string
		length        time.Duration
	}{
		{"UTC", "2025-12-30T00:00:00Z", schema.Week, "2026-W01", 168 * time.Hour},
		{"UTC", "1958-06-29T23:59:59Z", schema.Month, "1958-06", 720 * time.Hour},
		{"UTC", "1969-12-31T23:59:59.999999Z", schema.Minute, "1969-12-31T23:59Z", time.Minute},
		{"America/New_York", "2026-03-09T03:59:00Z", schema.Day, "2026-03-08", 23 * time.Hour},
		{"America/New_York", "2026-11-01T05:30:00Z", schema.Hour, "2026-11-01T01:00-04:00", time.Hour},
		{"America/New_York", "2026-11-01T06:30:00Z", schema.Hour, "2026-11-01T01:00-05:00", time.Hour},
		{"America/Sao_Paulo", "2018-11-04T03:00:00Z", schema.Day, "2018-11-04", 23 * time.Hour},
		{"America/Havana", "2026-11-01T04:30:00Z", schema.Day, "2026-11-01", 25 * time.Hour},
		{"Pacific/Apia", "2011-12-30T10:00:00Z", schema.Week, "2011-W52", 144 * time.Hour},
		{"Asia/Kathmandu", "2026-01-01T00:00:00Z", schema.Hour, "2026-01-01T05:00+05:45", time.Hour},
		{"Australia/Lord_Howe", "2026-10-03T15:30:00Z", schema.Hour, "2026-10-04T02:30+11:00", 30 * time.Minute},
		// Go reports a zone'window bounds at each new year that lies past its table, though the clocks stay.
		{"Australia/Adelaide", "2041-01-01T00:10:00Z", schema.Hour, "2041-01-01T10:00+10:30", time.Hour},
	} {
		instant, err := time.Parse(time.RFC3339, c.instant)
		require.NoError(t, err)
		cal := loadCalendar(t, c.zone)
		window := cal.FindWindow(c.period, instant.UnixMicro())
		assert.Equal(t, c.label, cal.FormatLabel(window), c)
		assert.Equal(t, c.length.Microseconds(), window.End-window.Start, c)
	}
}

func TestAWeekThatTheYearLacksIsNoLabel(t *testing.T) {
	c := loadCalendar(t, "UTC")
	for text, expected := range map[string]bool{"2026-W53": true, "2025-W53": false, "2026-W00": false, "2026-13": false} {
		_, isLabel := c.ParseLabel(text)
		assert.Equal(t, expected, isLabel, text)
	}
}
