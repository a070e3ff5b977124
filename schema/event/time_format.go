package event

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/tallyline/tallyline/schema/event/datetime"
)

var (
	directivePattern = regexp.MustCompile(`%:*.`)
	dayToDayOfYear   = strings.NewReplacer("%%", "%%", "%d", "%j", "%e", "%j", "%F", "%Y-%m-%j", "%D", "%m/%j/%y")
	// probeTime is printed and parsed to find what a layout holds. No two of its parts are equal.
	probeTime = time.Date(2026, time.November, 12, 15, 47, 38, 0, time.UTC)
)

// timeFormat is a compiled events.time_format.
type timeFormat struct {
	layout          string
	dayOfYearLayout string        // reads the day of the month as a day of the year, which does not overflow a month
	digitCount      int           // of every text, if the layout is only digits of a fixed width; else 0
	literalZone     datetime.Zone // at the end of the layout, as in %H:%M:%SZ
	hasOffset       bool
	hasZoneName     bool
	allowsStandard  bool // false if the standard grammar reads the layout as another date, as with %Y-%d-%m
	errMismatch     error
}

func newTimeFormat(layout string) *timeFormat {
	f := &timeFormat{
		layout:          layout,
		dayOfYearLayout: dayToDayOfYear.Replace(layout),
		errMismatch:     fmt.Errorf("does not match events.time_format, %q", layout),
	}
	suffix, hasFixedWidth := layout, true
	for _, bounds := range directivePattern.FindAllStringIndex(layout, -1) {
		suffix = layout[bounds[1]:]
		switch layout[bounds[1]-1] {
		case 'z', 's':
			f.hasOffset, hasFixedWidth = true, false
		case 'Z', '+':
			f.hasZoneName = true
		case 'f':
			hasFixedWidth = false
		}
	}
	if zone, ok := datetime.ParseZone(strings.TrimRight(suffix, "])")); ok {
		f.literalZone = zone
	}
	probe := timefmt.Format(probeTime, layout)
	if hasFixedWidth && strings.Trim(probe, "0123456789") == "" {
		f.digitCount = len(probe)
	}
	var standard datetime.DateTime
	isStandard := standard.Parse(probe) && standard.Order == datetime.Explicit
	f.allowsStandard = !isStandard || standard.Day == probeTime.Day()
	return f
}

// parse reads text by the layout or, failing that, as a standard spelling that is not a number.
func (f *timeFormat) parse(text string, parsed *datetime.DateTime) error {
	if f.parseLayout(text, parsed) {
		return nil
	}
	if f.allowsStandard && !IsNumber(text) && parsed.Parse(text) && parsed.Order == datetime.Explicit {
		return nil
	}
	return f.errMismatch
}

func (f *timeFormat) parseLayout(text string, parsed *datetime.DateTime) bool {
	if f.digitCount > 0 && len(text) != f.digitCount { // 1032026 could be 1 March or 10 March
		return false
	}
	t, err := timefmt.ParseInLocation(text, f.layout, time.UTC)
	// timefmt lets %Y match the 26 of 19/03/26.
	if err != nil || t.Year() < 1000 || t.Year() > 9999 || f.overflowsMonth(text, t) {
		return false
	}
	*parsed = datetime.DateTime{Year: t.Year(), Month: int(t.Month()), Day: t.Day(), HasClock: true}
	parsed.Zone = f.literalZone
	parsed.Hour, parsed.Minute, parsed.Second = t.Clock()
	if t.Nanosecond() > 0 {
		parsed.Fraction = t.Format(".000000")[1:]
	}
	name, offset := t.Zone()
	switch {
	case f.hasOffset:
		parsed.Zone = datetime.Zone{Offset: "Z"}
		if offset != 0 {
			parsed.Zone = datetime.Zone{Offset: t.Format("-07:00:00"), OffsetSeconds: offset}
		}
	case f.hasZoneName: // timefmt gives an abbreviation the offset 0
		zone, ok := datetime.ParseZone(name)
		parsed.Zone = zone
		return ok
	}
	return true
}

// overflowsMonth reports whether text has a date such as 30 February, which timefmt has read as t, 2 March.
func (f *timeFormat) overflowsMonth(text string, t time.Time) bool {
	if t.Day() > 3 {
		return false
	}
	written, err := timefmt.ParseInLocation(text, f.dayOfYearLayout, time.UTC)
	previousMonthDays := time.Date(t.Year(), t.Month(), 0, 0, 0, 0, 0, time.UTC).Day()
	return err == nil && written.Month() == time.January && written.Day() == previousMonthDays+t.Day()
}

// CheckTimeFormat refuses a strftime layout that does not determine a date, or that would misread a time of day.
func CheckTimeFormat(format string) error {
	problem := findTimeFormatProblem(format)
	if problem == "" {
		return nil
	}
	return fmt.Errorf(`%q %s: write a layout such as "%%d/%%m/%%Y %%H:%%M"`, format, problem)
}

func findTimeFormatProblem(format string) string {
	parsed, err := timefmt.Parse(timefmt.Format(probeTime, format), format)
	hour, minute, second := parsed.Clock()
	switch {
	case err != nil || parsed.Year() != probeTime.Year():
		return "is not a strftime layout of a date"
	case parsed.Month() != probeTime.Month():
		return "has no month (%m is the month, and %M the minute)"
	case parsed.Day() != probeTime.Day():
		return "has no day (%d)"
	case hour == probeTime.Hour()-12:
		return "has a 12-hour clock (%I) without AM or PM (%p)"
	case hour == 0 && minute+second > 0:
		return "has minutes or seconds, but no hour (%H)"
	case minute == 0 && second > 0:
		return "has seconds, but no minute (%M is the minute, and %m the month)"
	}
	directives := directivePattern.FindAllString(format, -1)
	for i, directive := range directives {
		isLiteral := directive == "%%" || directive == "%t" || directive == "%n"
		if !isLiteral && slices.Contains(directives[:i], directive) {
			return "has " + directive + " twice"
		}
	}
	return ""
}
