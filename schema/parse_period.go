package schema

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/schema/event"
	"github.com/tallyline/tallyline/schema/event/datetime"
)

// meanMonthSeconds is a twelfth of the mean Gregorian year.
const meanMonthSeconds = 2_629_746

// Interval is the length of a period's windows. Exactly one field is set. Months and Days are counted on the wall
// clock, and Seconds are elapsed time.
type Interval struct{ Months, Days, Seconds int64 }

// GetMeanSeconds returns the mean length of the interval.
func (i Interval) GetMeanSeconds() int64 {
	return i.Months*meanMonthSeconds + i.Days*int64(dayLength/time.Second) + i.Seconds
}

func (i Interval) String() string {
	switch {
	case i.Months > 0:
		return fmt.Sprintf("%dmo", i.Months)
	case i.Days > 0:
		return fmt.Sprintf("%dd", i.Days)
	default:
		return fmt.Sprintf("%ds", i.Seconds)
	}
}

// parseInterval reads 3mo, 1y, 2w, 10d, 6h, 90m and the like.
func parseInterval(text string) (Interval, error) {
	length, err := parseKeep(text)
	months, isInMonths := parseMonths(text)
	switch isInDays := strings.ContainsAny(text, "dw"); {
	case err != nil || length < time.Second || length%time.Second != 0:
		return Interval{}, fmt.Errorf("%q is not an interval from 1s to %dd: write a whole number and s, m, h, d, w, "+
			"mo or y, such as 2w", text, maxDays)
	case isInMonths:
		return Interval{Months: int64(months)}, nil
	case !isInDays:
		return Interval{Seconds: int64(length / time.Second)}, nil
	case length%dayLength != 0:
		return Interval{}, fmt.Errorf("%q is not a whole number of days, so it cannot follow the wall clock: "+
			"write it in hours, which are elapsed time", text)
	default:
		return Interval{Days: int64(length / dayLength)}, nil
	}
}

// periodTemplate is an entry of the file's periods section, before a view's time zone is applied to it.
type periodTemplate struct {
	name     string
	interval Interval
	from     datetime.DateTime
}

func parsePeriodTemplates(s *section) []periodTemplate {
	var templates []periodTemplate
	for _, key := range s.keys {
		name := key.Value
		if err := CheckName(name); err != nil {
			s.failKey(name, "%v", err)
		} else if _, err := ParsePeriod(name); err == nil {
			s.failKey(name, "is a built-in period: choose another name")
		}
		entry := s.readSection(name)
		entry.line = key.Line
		entry.requireKey("every", "the length of the period, such as every: 1w")
		entry.requireKey("from", `a time at which one period starts, such as from: "2026-10-08 10:00"`)
		templates = append(templates, periodTemplate{
			name:     name,
			interval: readScalar(entry, "every", Interval{}, parseInterval),
			from:     readScalar(entry, "from", datetime.DateTime{}, parseAnchor),
		})
		entry.refuseUnknownKeys()
	}
	return templates
}

func parseAnchor(text string) (datetime.DateTime, error) {
	var from datetime.DateTime
	switch {
	case !from.Parse(text) || from.Order != datetime.Explicit || from.Microseconds() != 0:
		return from, fmt.Errorf(`%q is not a date or a time in whole seconds: write 2026-10-08 or "2026-10-08 10:00"`,
			text)
	case from.Zone.Name != "":
		return from, fmt.Errorf("%q names the zone %s, and a period follows each view's timezone: "+
			"remove the zone, and set timezone", text, from.Zone.Name)
	}
	return from, nil
}

// resolvePeriods returns the file's custom periods, in order of name, for the view in s. A from that has a UTC offset
// is converted to the view's wall clock. s is a copy, so that the list of known keys still starts with the kind's own.
func resolvePeriods(s section, templates []periodTemplate, defaultTimezone string) []Period {
	timezone := s.readTimezone(defaultTimezone)
	zone, err := event.LoadZone(timezone)
	if err != nil {
		return nil // readTimezone has reported it
	}
	var periods []Period
	for _, template := range templates {
		anchor := template.from.WallSeconds()
		if template.from.Zone.Offset != "" {
			instant := anchor - int64(template.from.Zone.OffsetSeconds)
			_, offset := time.Unix(instant, 0).In(zone).Zone()
			anchor = instant + int64(offset)
			if datetime.Resolve(anchor, zone).First != instant {
				s.failKey("timezone", "periods.%s.from is the second occurrence of a repeated time in %s: "+
					"give the start of another period", template.name, timezone)
			}
		}
		periods = append(periods, NewCustomPeriod(template.name, template.interval, anchor))
	}
	slices.SortFunc(periods, func(a, b Period) int { return strings.Compare(a.String(), b.String()) })
	return periods
}

// parsePeriods reads a view's periods, which may be custom ones, or built-in ones from shortest upward.
func parsePeriods(s *section, v *View, shortest Period) {
	allowed := slices.Concat(builtinPeriods[slices.Index(builtinPeriods, shortest):], v.CustomPeriods)
	for _, name := range s.readList("periods") {
		period, err := parsePeriodName(name, allowed)
		if err != nil {
			s.failKey("periods", "%q is not a period of a %s: use %s",
				name, v.Kind, formatAlternatives(PeriodNames(allowed)))
		}
		v.Periods = append(v.Periods, period)
	}
	if v.Periods == nil {
		v.Periods = []Period{All}
	}
	parseLifetimes(s, v)
}
