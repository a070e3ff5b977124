package event

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts that have no zone database

	"github.com/tallyline/tallyline/schema/event/datetime"
)

// Times are held as microseconds since 1970, from the year 1 to the year 9999.
const (
	minTime = -62135596800e6
	maxTime = 253402300800e6 - 1
)

// noArrival is the arrival time of a text that did not come in a message.
const noArrival = minTime

var (
	errNotTime = errors.New(
		"is not a time: send RFC 3339, 2026-03-09 14:00:00, 2026-03-09 or a Unix time, or set events.time_format")
	errTimeRange = errors.New("is outside the years 1 to 9999")
	errDateOrder = errors.New(
		`is a date that may start with the day or the month: set events.time_format, such as "%d/%m/%Y" or "%m/%d/%Y"`)
	errCompactDate = errors.New(
		`has the digits of a date, but is not a valid YYYYMMDD: set events.time_format ("%s" for Unix seconds)`)
)

// TimeParser reads the times in events and queries. It is safe for concurrent use.
type TimeParser struct {
	format *timeFormat // nil if there is none
	zone   *time.Location
}

// NewTimeParser returns a parser for the standard spellings and, if format is
// not empty, for that strftime layout first. Times without an offset are in zone.
func NewTimeParser(format, zone string) (*TimeParser, error) {
	location, err := LoadZone(zone)
	return NewTimeParserInZone(format, location), err
}

// NewTimeParserInZone is NewTimeParser for a zone that is already loaded.
func NewTimeParserInZone(format string, zone *time.Location) *TimeParser {
	parser := &TimeParser{zone: zone}
	if format != "" {
		parser.format = newTimeFormat(format)
	}
	return parser
}

func (s Settings) newTimeParser() (*TimeParser, error) {
	if s.Zone != nil {
		return NewTimeParserInZone(s.TimeFormat, s.Zone), nil
	}
	return NewTimeParser(s.TimeFormat, s.Timezone)
}

// ParseValue returns the time that a field holds.
func (p *TimeParser) ParseValue(v Value) (int64, error) {
	if !v.scalar() {
		return 0, v.unusable()
	}
	return p.parse(v.Text, noArrival)
}

// ParseString returns microseconds since 1970. A wall-clock time that occurs twice is its first occurrence.
func (p *TimeParser) ParseString(text string) (int64, error) { return p.parse(text, noArrival) }

// ParseEventTime is ParseValue for the time of an event that was stored at arrival, in microseconds. It refuses a
// time that is more than maxSkew ahead of arrival. A wall-clock time that occurs twice is its second occurrence if
// the event arrived around then, so that live events keep their order when the clocks are set back.
func (p *TimeParser) ParseEventTime(v Value, arrival int64, maxSkew time.Duration) (int64, error) {
	if !v.scalar() {
		return 0, v.unusable()
	}
	micros, err := p.parse(v.Text, arrival)
	if err != nil || micros <= arrival+maxSkew.Microseconds() {
		return micros, err
	}
	return micros, p.describeSkew(v.Text, time.UnixMicro(micros).Sub(time.UnixMicro(arrival)), maxSkew)
}

func (p *TimeParser) describeSkew(text string, skew, maxSkew time.Duration) error {
	const maxZoneDifference = 26 * time.Hour // from UTC-12 to UTC+14
	advice := "correct the sender's clock"
	if skew <= maxZoneDifference && p.LacksOffset(text) {
		advice = fmt.Sprintf("it has no UTC offset and was read in %s, so set timezone to the sender's zone, %s",
			p.zone, advice)
	}
	return fmt.Errorf("is %v ahead of its arrival: %s, or raise events.max_clock_skew from %v",
		skew.Round(time.Second), advice, maxSkew)
}

// LacksOffset reports whether text is a date or a time that states no zone, so that the parser's zone decides it.
func (p *TimeParser) LacksOffset(text string) bool {
	var parsed datetime.DateTime
	return p.parseCalendar(strings.TrimSpace(text), &parsed) == nil && parsed.Zone == datetime.Zone{}
}

func (p *TimeParser) parse(text string, arrival int64) (int64, error) {
	if p.format == nil {
		if micros, ok := parseRecentUnixTime(text); ok {
			return micros, nil
		}
	}
	text = strings.TrimSpace(text)
	if p.format == nil && mayBeUnixTime(text) {
		if n, ok := parseNumber(text); ok {
			return p.convertNumber(text, &n, arrival)
		}
	}
	var parsed datetime.DateTime
	if err := p.parseCalendar(text, &parsed); err != nil {
		return 0, err
	}
	return p.convertDateTime(&parsed, arrival)
}

// parseRecentUnixTime is the fast path, for the years 2001 to 2286. Their Unix times start with ten digits of seconds
// in every unit, and the digits that follow, with or without a point, are the fraction of the second.
func parseRecentUnixTime(text string) (int64, bool) {
	const secondsDigits, microsDigits = 10, 6
	if len(text) < secondsDigits || text[0] == '0' || text[4] == '-' {
		return 0, false
	}
	micros, ok := smallInteger(text[:secondsDigits])
	fraction, hasPoint := strings.CutPrefix(text[secondsDigits:], ".")
	if !ok || !hasPoint && (len(fraction)%3 != 0 || len(fraction) > 9) {
		return 0, false
	}
	for i := range max(len(fraction), microsDigits) {
		var digit byte
		if i < len(fraction) {
			digit = fraction[i] - '0'
		}
		if digit > 9 {
			return 0, false
		}
		if i < microsDigits {
			micros = micros*10 + int64(digit)
		}
	}
	return micros, true
}

// mayBeUnixTime spares ISO dates an attempt to parse them as numbers.
func mayBeUnixTime(text string) bool {
	return len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-'
}

// parseCalendar parses any text but a Unix time.
func (p *TimeParser) parseCalendar(text string, parsed *datetime.DateTime) error {
	if p.format != nil {
		return p.format.parse(text, parsed)
	}
	if !parsed.Parse(text) {
		return errNotTime
	}
	// 19/03/2026 is refused with 03/04/2026, or else only the days after the 12th would be counted.
	if parsed.Order != datetime.Explicit {
		return errDateOrder
	}
	return nil
}

// convertNumber reads a number as a date such as 20260309 or 20260309140000 if it is one, and else as a Unix time.
// The unit of that follows from its size: up to 11 digits are seconds, 14 milliseconds, 17 microseconds, and more
// nanoseconds.
func (p *TimeParser) convertNumber(text string, n *number, arrival int64) (int64, error) {
	digitCount := max(n.point, 0)
	if text[0] == '0' && len(text) == 8 && !strings.ContainsAny(text, ".eE") { // 09032026
		return 0, errCompactDate
	}
	if !n.negative && (digitCount == 8 || digitCount == 12 || digitCount == 14 || digitCount == 17) {
		var parsed datetime.DateTime
		if parsed.Parse(strings.TrimSuffix(text, ".0")) {
			return p.convertDateTime(&parsed, arrival)
		}
		// As Unix times these would be in 1970 to 1973, or around the year 2600.
		if century := n.span(0, 2); digitCount == 8 || digitCount > 12 && (century == 19 || century == 20) {
			return 0, errCompactDate
		}
	}
	if digitCount > 20 {
		return 0, errTimeRange
	}
	point := n.point + 6 - 3*max(0, (n.point-9)/3)
	micros := n.span(0, point) * int64(n.sign())
	if n.negative && n.digits() > point {
		micros-- // round down, so that a time stays in its period
	}
	return checkTimeRange(micros)
}

func (p *TimeParser) convertDateTime(parsed *datetime.DateTime, arrival int64) (int64, error) {
	seconds := parsed.WallSeconds()
	if parsed.Zone.Offset != "" {
		seconds -= int64(parsed.Zone.OffsetSeconds)
	} else {
		var err error
		seconds, err = p.resolveWallClock(seconds, parsed.Zone, arrival/1e6)
		if err != nil {
			return 0, err
		}
	}
	return checkTimeRange(seconds*1e6 + parsed.Microseconds())
}

// resolveWallClock returns the Unix time of a wall-clock time that has no offset.
func (p *TimeParser) resolveWallClock(wallSeconds int64, stated datetime.Zone, arrivalSeconds int64) (int64, error) {
	if stated.IsAbbreviation() {
		seconds, ok := datetime.ResolveAbbreviation(wallSeconds, stated.Name, p.zone)
		if !ok {
			return 0, fmt.Errorf("has the zone abbreviation %q, which %s does not use on that date: "+
				"send a UTC offset, or set timezone to the zone that it stands for", stated.Name, p.zone)
		}
		return seconds, nil
	}
	zone := p.zone
	if stated.Name != "" {
		var err error
		zone, err = LoadZone(strings.Clone(stated.Name)) // the cache must not retain the message
		if err != nil {
			return 0, fmt.Errorf("has the unknown time zone %.60q", stated.Name)
		}
	}
	resolution := datetime.Resolve(wallSeconds, zone)
	tolerance := (resolution.Last - resolution.First) / 2
	if arrivalSeconds > resolution.Last-tolerance && arrivalSeconds < resolution.Last+tolerance {
		return resolution.Last, nil
	}
	return resolution.First, nil
}

func checkTimeRange(micros int64) (int64, error) {
	if micros < minTime || micros > maxTime {
		return 0, errTimeRange
	}
	return micros, nil
}

var zoneCache sync.Map // loading a zone reads and parses a file

// LoadZone returns the IANA time zone with the given name.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := zoneCache.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not a time zone: use an IANA name such as Europe/Paris or UTC", name)
	}
	zoneCache.Store(name, zone)
	return zone, nil
}

// StartOfDay returns a date's first instant, which is not midnight where the
// clocks skip it. Like time.Date, it normalises its arguments.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	resolution := datetime.Resolve(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix(), zone)
	start := time.Unix(resolution.First, 0).In(zone)
	if resolution.Skipped {
		start, _ = start.ZoneBounds()
	}
	return start
}
