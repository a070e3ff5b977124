package event_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/schema/event"
)

func newTimeParser(t require.TestingT, format, zone string) *event.TimeParser {
	parser, err := event.NewTimeParser(format, zone)
	require.NoError(t, err)
	return parser
}

func formatUTC(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

func TestTimes(t *testing.T) {
	for _, c := range []struct{ format, text, expected string }{
		{"", "2026-03-09T14:00:00Z", "2026-03-09T14:00:00Z"},
		{"", "2026-03-09t14:00:00.1234567z", "2026-03-09T14:00:00.123456Z"},
		{"", "2026-03-09T23:00:00+0530", "2026-03-09T17:30:00Z"},
		{"", "2026-03-09 14:00:00.5+01", "2026-03-09T13:00:00.5Z"},
		{"", " 2026-03-09 23:00:00 ", "2026-03-10T02:00:00Z"},
		{"", "2026-03-09 14:00", "2026-03-09T17:00:00Z"},
		{"", "1958-06-29", "1958-06-29T03:00:00Z"},
		{"", "0", "1970-01-01T00:00:00Z"},
		{"", "1773064800.25", "2026-03-09T14:00:00.25Z"},
		{"", "1.7730648e12", "2026-03-09T14:00:00Z"},
		{"", "-0.0000001", "1969-12-31T23:59:59.999999Z"},
		{"%d/%m/%Y %H:%M", "09/03/2026 14:00", "2026-03-09T17:00:00Z"},
		{"%d/%m/%Y %H:%M", "2026-03-09T14:00:00Z", "2026-03-09T14:00:00Z"},
		{"%d/%b/%Y:%H:%M:%S %z", "09/Mar/2026:23:00:00 +0100", "2026-03-09T22:00:00Z"},
		{"%Y%m%d", "20260309", "2026-03-09T03:00:00Z"},
		{"%d%m%Y", "03012026", "2026-01-03T03:00:00Z"},
		{"%d/%m/%Y", "2/3/2026", "2026-03-02T03:00:00Z"},
		{"%s", "1773064800", "2026-03-09T14:00:00Z"},
		{"%s", "20260309", "1970-08-23T11:51:49Z"},
		{"%d/%m/%Y %T.%f", "09/03/2026 14:00:00.025", "2026-03-09T17:00:00.025Z"},
		{"%d/%m/%Y %T %Z", "09/03/2026 14:00:00 GMT", "2026-03-09T14:00:00Z"},
		{"%d/%m/%Y %T %Z", "09/03/2026 14:00:00 +04", "2026-03-09T10:00:00Z"},
		{"%d/%m/%Y %T %z %Z", "09/03/2026 14:00:00 -0800 PST", "2026-03-09T22:00:00Z"},
		{"%Y-%m-%dT%H:%M:%SZ", "2026-03-09T14:00:00Z", "2026-03-09T14:00:00Z"},
		{"%d/%m/%Y %T UTC", "09/03/2026 14:00:00 UTC", "2026-03-09T14:00:00Z"},

		// The clocks skipped this midnight. What is dated that day must not count in the day before.
		{"", "2018-11-04", "2018-11-04T03:00:00Z"},
		{"", "2018-11-04 00:00:00", "2018-11-04T03:00:00Z"},
		{"", "2018-11-04T00:30", "2018-11-04T03:30:00Z"},
		{"%d/%m/%Y", "04/11/2018", "2018-11-04T03:00:00Z"},
		{"", "2018-11-03T23:30:00-03:00", "2018-11-04T02:30:00Z"},
	} {
		micros, err := newTimeParser(t, c.format, "America/Sao_Paulo").ParseString(c.text)
		assert.NoError(t, err, c)
		assert.Equal(t, c.expected, formatUTC(micros), c)
	}
}

func TestInvalidTimesAreRefused(t *testing.T) {
	for format, texts := range map[string][]string{
		"": {
			"", "soon", "2026-02-30", "2026-13-01 00:00:00", "03/04/2026", "2026-03-09T", "0000-01-01", "1e21",
			"-99999999999", "Mar  9 14:00:00", "March 2026", "26-03-09", "2026-03-09 14:60", "2026-03-09 24:00:01",
			"2026-03-09 14:00:00+25:00", "2026-03-09 14:00:00+530", "2026-03-09 14:00 AM", "2026-03-09 14",
			"2026-03-09-05:00", "2026-03-09 14.50", "2026-03-09 14:00:00 +0100 UTC", "2026-03-09T14:00:00Zulu",
			"2026-03-09 14:00:00 Mars/Olympus", "Mon Mar 9 14:00:00 UTC 2026 +0100", "0000-00-00 00:00:00",
		},
		"%Y%m%d":         {"1773064800", "20261301", "2026111"},
		"%d%m%Y":         {"1032026"},
		"%d/%m/%Y":       {"30/02/2026", "31/04/2026", "09/03/2026 14:00", "03/13/2026", "09/03/26"},
		"%Y-%d-%m %H:%M": {"2026-03-04"},
	} {
		for _, text := range texts {
			micros, err := newTimeParser(t, format, "UTC").ParseString(text)
			assert.Error(t, err, "%q was read as %s", text, formatUTC(micros))
		}
	}
}

func TestEverySpellingOfAnInstantParsesToIt(t *testing.T) {
	parser := newTimeParser(t, "", "Asia/Kathmandu")
	seeded.Check(t, 1000, func(t *rapid.T) {
		// Within three years of 1970, a size cannot tell the unit.
		seconds := rapid.Int64Range(1e8, 9e9).Draw(t, "seconds") * rapid.SampledFrom([]int64{1, -1}).Draw(t, "side")
		instant := time.Unix(seconds, 0).In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "offset")))
		for _, text := range []string{
			instant.Format(time.RFC3339), instant.Format(time.RFC1123Z), instant.Format(time.RubyDate),
			instant.Format("02/Jan/2006:15:04:05 -0700"), instant.String(), instant.UTC().Format(time.UnixDate),
			fmt.Sprint(seconds), fmt.Sprint(instant.UnixMilli()), fmt.Sprint(instant.UnixMicro()),
			fmt.Sprint(instant.UnixNano()),
		} {
			micros, err := parser.ParseString(text)
			require.NoError(t, err, text)
			require.Equal(t, instant.UnixMicro(), micros, text)
		}
	})
}

func TestStandardSpellingsNeedNoFormat(t *testing.T) {
	parser := newTimeParser(t, "", "Europe/Paris")
	for expected, texts := range map[string][]string{
		"2026-03-09T14:00:00Z": {
			"2026-03-09 14:00:00 UTC", "2026-03-09 15:00:00+01", "2026-03-09 14:53:28+00:53:28",
			"2026-03-09 15:00:00.0000000 +01:00", "2026-03-09 06:00:00 -0800 PST", "2026-03-09 14:00:00 +0000 UTC",
			"2026-03-09 11:00:00 -0300 -03 m=+0.000012", "2026-03-09T15:00:00+01:00[Europe/Paris]",
			"2026-03-09 10:00:00 America/New_York", "2026-03-09 15:00:00 CET", "2026-03-09 16:00 UTC+2",
			"09/Mar/2026:14:00:00 +0000", "[09/Mar/2026:07:00:00 -0700]", "2026/03/09 15:00:00",
			"Mon, 09 Mar 2026 14:00:00 GMT", "Mon, 9 Mar 2026 09:00 -0500 (EST)", "Monday, 09-Mar-26 14:00:00 GMT",
			"Mon Mar  9 15:00:00 2026", "Mon Mar  9 14:00:00 UTC 2026", "Mon Mar 09 14:00:00 +0000 2026",
			"Mon Mar 9 16:00:00 2026 +0200", "Mon 09 Mar 15:00:00 2026 CET", "Mar  9 2026  3:00PM",
			"Mon Mar 09 2026 15:00:00 GMT+0100 (Central European Standard Time)", "March 9th, 2026 at 3 p.m.",
			"20260309T140000Z", "20260309T1500+0100", "20260309150000", "202603091500", "20260309140000Z",
			"20260309 15:00:00", "20260309_150000", "2026-03-09 03:00:00 PM",
		},
		"2026-03-09T14:00:00.25Z": {
			"2026-03-09 15:00:00,250", "20260309T140000,25Z", "20260309150000250", "09 Mar 2026 15:00:00.250",
			"09-MAR-26 03.00.00.250000 PM", "2026-03-09-15.00.00.250000", "Mar  9 2026  3:00:00:250PM",
			"Mon Mar 09 15:00:00.250000 2026",
		},
		"2026-03-08T23:00:00Z":        {"20260309", "20260309.0", "9 March 2026", "2026.3.9", "2026-03-08 24:00:00"},
		"2026-05-02T10:00:00Z":        {"2026-05-02 10:00:00 UTC"},
		"2015-05-17T10:05:03Z":        {"17/May/2015:10:05:03 +0000"},
		"2016-12-31T23:59:59.999999Z": {"2016-12-31T23:59:60Z"},
		"9999-12-31T23:59:59.999999Z": {"9999-12-31T23:59:59.999999Z"},
	} {
		for _, text := range texts {
			micros, err := parser.ParseString(text)
			assert.NoError(t, err, text)
			assert.Equal(t, expected, formatUTC(micros), text)
		}
	}
}

func TestAmbiguousTimesAreRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct{ format, zone, text, expected string }{
		{"%Y-%m-%d %H:%M:%S %Z", "UTC", "2026-01-09 20:00:00 PST", `abbreviation "PST", which UTC does not use`},
		{"%d/%m/%Y %H:%M PST", "UTC", "09/01/2026 20:00 PST", `abbreviation "PST"`},
		{"", "Asia/Tokyo", "Fri, 09 Jan 2026 20:00:00 CST", `abbreviation "CST"`},
		{"", "America/Los_Angeles", "2026-07-09 20:00:00 PST", `abbreviation "PST"`},
		{"", "UTC", "03/04/2026", "the day or the month: set events.time_format"},
		{"", "UTC", "19/03/2026 14:00", "the day or the month: set events.time_format"},
		{"", "UTC", "20261301", "YYYYMMDD"},
		{"", "UTC", "09032026", "YYYYMMDD"},
		{"", "UTC", "19032026", "YYYYMMDD"},
		{"", "UTC", "20260230140000", "YYYYMMDD"},
	} {
		_, err := newTimeParser(t, c.format, c.zone).ParseString(c.text)
		assert.ErrorContains(t, err, c.expected, c.text)
	}
}

func TestSkippedAndRepeatedWallClockTimes(t *testing.T) {
	for _, c := range []struct{ format, zone, text, arrival, expected string }{
		{"", "America/New_York", "2026-03-08 02:30:00", "2026-12-01T00:00:00Z", "2026-03-08T07:30:00Z"},
		{"", "Europe/Paris", "2026-03-29 02:30:00", "2026-12-01T00:00:00Z", "2026-03-29T01:30:00Z"},
		{"", "America/New_York", "2026-11-01 01:30:00", "2026-12-01T00:00:00Z", "2026-11-01T05:30:00Z"},
		{"", "Europe/Paris", "2026-10-25 02:30:00", "2026-12-01T00:00:00Z", "2026-10-25T00:30:00Z"},
		{"", "Europe/Paris", "2026-10-25 02:30:00", "2026-10-25T00:30:02Z", "2026-10-25T00:30:00Z"},
		{"", "Europe/Paris", "2026-10-25 02:30:00", "2026-10-25T01:30:02Z", "2026-10-25T01:30:00Z"},
		{"", "Europe/Paris", "2026-10-25 02:30:00 CEST", "2026-10-25T01:30:02Z", "2026-10-25T00:30:00Z"},
		{"%F %T %Z", "America/Los_Angeles", "2026-11-01 01:30:00 PST", "2026-12-01T00:00:00Z", "2026-11-01T09:30:00Z"},
	} {
		arrival, err := time.Parse(time.RFC3339, c.arrival)
		require.NoError(t, err)
		value := event.Value{Kind: event.Text, Text: c.text}
		micros, err := newTimeParser(t, c.format, c.zone).ParseEventTime(value, arrival.UnixMicro(), time.Hour)
		assert.NoError(t, err, c)
		assert.Equal(t, c.expected, formatUTC(micros), c)
	}
}

func TestSkewErrorNamesTimezoneOnlyForTimesWithoutOffset(t *testing.T) {
	arrival := time.Date(2026, time.March, 9, 14, 0, 0, 0, time.UTC).UnixMicro()
	for text, namesTimezone := range map[string]bool{
		"2026-03-09 16:00:00": true, "09/03/2026 16:00": true, "2026-03-09T16:00:00Z": false, "2027-03-09 16:00": false,
	} {
		value := event.Value{Kind: event.Text, Text: text}
		_, err := newTimeParser(t, "%d/%m/%Y %H:%M", "UTC").ParseEventTime(value, arrival, time.Hour)
		require.ErrorContains(t, err, "events.max_clock_skew", text)
		assert.Equal(t, namesTimezone, strings.Contains(err.Error(), "set timezone"), err)
	}
	assert.False(t, newTimeParser(t, "", "UTC").LacksOffset("1773064800"))
}

func TestCheckTimeFormat(t *testing.T) {
	for _, format := range []string{
		"%s", "%F", "%Y%j", "%G-W%V-%u", "%d/%m/%y %I:%M %p", "%Y%m%d%H", "%c", "%F %T %Z",
	} {
		assert.NoError(t, event.CheckTimeFormat(format), format)
	}
	for format, expected := range map[string]string{
		"%Y/%M/%d": "no month", "%Y-%m": "no day", "%d/%m": "not a strftime layout", "YYYY-MM-DD": "not a strftime",
		"%F %I:%M": "without AM or PM", "%F %M:%S": "no hour", "%F %H:%m:%S": "no minute", "%Y-%m-%d %H:%m": "%m twice",
	} {
		assert.ErrorContains(t, event.CheckTimeFormat(format), expected, format)
	}
}

func FuzzTimes(f *testing.F) {
	for _, text := range []string{
		"2026-03-09T14:00:00.5+01:00", "2018-11-04 00:00:00", "1958-06-29", "1773064800123", "-1.5e3", "9/3/2026 14:00",
		"Mon Mar  9 14:00:00 UTC 2026", "20260309T140000Z", "2026-03-09 14:00:00 +0100 CET m=+0.1",
	} {
		f.Add(text)
	}
	standard := newTimeParser(f, "", "America/Sao_Paulo")
	formatted := newTimeParser(f, "%d/%m/%Y %H:%M", "America/Sao_Paulo")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parser := range []*event.TimeParser{standard, formatted} {
			micros, err := parser.ParseString(text)
			expected, referenceErr := time.Parse(time.RFC3339, text)
			// time.Parse also takes the offsets +24:00 and +00:60.
			hasValidOffset := !strings.HasSuffix(text, ":60") && !strings.HasPrefix(expected.Format("-07")[1:], "24")
			if referenceErr == nil && hasValidOffset && expected.Year() > 1 && expected.Year() < 9999 {
				require.NoError(t, err)
				require.Equal(t, expected.UnixMicro(), micros)
			}
			seconds, referenceErr := strconv.ParseInt(text, 10, 32)
			mayBeDate := len(text) == 8 || seconds >= 1e7 && seconds < 1e8
			if referenceErr == nil && parser == standard && !mayBeDate {
				require.Equal(t, seconds*1e6, micros)
			}
			if err == nil {
				again, err := parser.ParseString(formatUTC(micros))
				require.NoError(t, err)
				require.Equal(t, micros, again)
			}
		}
	})
}
