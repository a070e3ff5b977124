package infer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/schema/event"
)

// The worker needs events.time_format only for a numeric date that ends with the year. These are the candidates for
// JSON, which publish sends unchanged. A table's dates are normalized instead.
var (
	dateFormats = []string{
		"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y",
	}
	clockFormats = []string{
		"", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H:%M:%S %z", " %H:%M:%S %Z", " %I:%M:%S %p", " %I:%M %p",
		", %H:%M:%S", ", %I:%M:%S %p",
	}
)

var errFutureTime = errors.New("is in the future")

// timeField is the field with the event's time, and the range of its values in the sample.
type timeField struct {
	path, format string
	from, to     time.Time
}

// listTimeCandidates returns the fields that may hold the event's time, the most likely first.
func (p *plan) listTimeCandidates() []*field {
	fields := slices.Clone(p.sample.fields)
	slices.SortStableFunc(fields, func(a, b *field) int { return cmp.Compare(len(a.words), len(b.words)) })
	candidates := rankFields(fields, timeKeywords, func(f *field) bool {
		isNumericTime := f.isMostly(f.numberCount) && f.hasKeyword(timeKeywords) && p.hasNumericTimes(f)
		return f.presentCount*2 > p.sample.eventCount && (f.isMostly(f.dateCount) || isNumericTime) &&
			!f.hasKeyword(unrelatedTimeKeywords)
	})
	candidates = moveToEnd(candidates, func(f *field) bool {
		return !f.hasKeyword(occurrenceKeywords) || f.hasKeyword(dateOnlyKeywords)
	})
	return moveToEnd(candidates, func(f *field) bool { return f.hasKeyword(processingKeywords) || f.isMetadata() })
}

// hasNumericTimes distinguishes Unix times, dates in digits and serial days from durations such as lap_time.
func (p *plan) hasNumericTimes(f *field) bool {
	for text := range f.firstEventHashes {
		digitCount := strings.IndexAny(text+".", ".,")
		isSerialDay := digitCount == 5 && p.sample.format == records.FormatTable && (text[0] == '3' || text[0] == '4')
		if digitCount < 9 && !isSerialDay && !records.IsDate(text[:digitCount]) {
			return false
		}
	}
	return true
}

func (p *plan) chooseTime(candidates []*field) error {
	const fallback = "each event counts at the moment it is published"
	if len(candidates) == 0 {
		p.addFindingf("time", "none, so %s", fallback)
		return nil
	}
	f := cmp.Or(p.sample.byPath[candidates[0].path], candidates[0])
	matches := p.matchTimeFormats(f)
	if len(matches) == 0 {
		_, err := newUTCParser("").ParseString(f.lastValue)
		p.addFindingf("time", "not %q, so %s: %.60q %v", f.path, fallback, f.lastValue, cmp.Or(err, errFutureTime))
		return nil
	}
	p.time = matches[0]
	if len(matches) > 1 && strings.HasPrefix(matches[0].format, "%d") && strings.HasPrefix(matches[1].format, "%m") {
		switch p.options.Reading.DateOrder {
		case "":
			return fmt.Errorf("the dates in %q could start with the day or the month: "+
				"pass --date-order dmy or --date-order mdy", f.path)
		case "mdy":
			p.time = matches[1]
		}
	}
	format := ""
	if p.time.format != "" {
		format = ", written as " + p.time.format
	}
	p.addFindingf("time", "%q%s, from %s to %s",
		f.path, format, p.time.from.Format(time.DateOnly), p.time.to.Format(time.DateOnly))
	if p.time.to.After(p.options.Now.Add(time.Hour)) {
		p.addFindingf("time", "some are in the future, and will be refused: "+
			"set timezone if they are local times, or else events.max_clock_skew")
	}
	return nil
}

// matchTimeFormats returns the formats that parse the most of a field's values, unless all those are in the future.
func (p *plan) matchTimeFormats(f *field) (matches []timeField) {
	values := append(slices.Collect(maps.Keys(f.firstEventHashes)), f.lastValue)
	bestCount := max(1, len(values)*7/10)
	for _, format := range listTimeFormats() {
		match, parsedCount := parseTimes(values, format, len(values)-bestCount)
		match.path = f.path
		if parsedCount > bestCount {
			matches, bestCount = nil, parsedCount
		}
		if parsedCount == bestCount {
			matches = append(matches, match)
		}
		if format == "" && len(matches) > 0 || p.sample.format != records.FormatJSON {
			break
		}
	}
	return slices.DeleteFunc(matches, func(match timeField) bool { return match.from.After(p.options.Now) })
}

// listTimeFormats starts with "", which is the standard spellings.
func listTimeFormats() []string {
	formats := []string{""}
	for _, date := range dateFormats {
		for _, clock := range clockFormats {
			formats = append(formats, date+clock)
		}
	}
	return formats
}

// parseTimes returns the range and the count of the values that format parses. The count is 0 after maxFailures.
func parseTimes(values []string, format string, maxFailures int) (match timeField, parsedCount int) {
	match.format = format
	parser := newUTCParser(format)
	for i, text := range values {
		micros, err := parser.ParseString(text)
		t := time.UnixMicro(micros).UTC()
		if err != nil || t.Year() == 1 { // the zero time of Go and .NET stands for a missing value
			if i-parsedCount >= maxFailures {
				return match, 0
			}
			continue
		}
		if parsedCount == 0 || t.Before(match.from) {
			match.from = t
		}
		if parsedCount == 0 || t.After(match.to) {
			match.to = t
		}
		parsedCount++
	}
	return match, parsedCount
}

func newUTCParser(format string) *event.TimeParser {
	parser, _ := event.NewTimeParser(format, "UTC") // UTC always loads
	return parser
}

// choosePeriods returns periods that suit the range. The default period is all, so that an old sample has results.
func (t timeField) choosePeriods() string {
	if t.to.After(t.from.AddDate(3, 0, 0)) {
		return "[all, year, month]"
	}
	return "[all, month, day]"
}
