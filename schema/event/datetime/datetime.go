// Package datetime parses the text of a calendar date and a time of day, and converts it to an instant. It is the
// only date grammar: JSON events, table cells and `worker init` all use it. Parsing does not allocate.
package datetime

import "time"

// Order is what a text shows about the positions of its day and its month.
type Order uint8

// The orders. All but Explicit describe a numeric date that ends with the year.
const (
	Explicit        Order = iota // the year is first, or the month is a name: 2026/03/04, 4 Mar 2026
	DayFirst                     // 19/03/2026
	MonthFirst                   // 03/19/2026
	Symmetric                    // 03/03/2026
	Ambiguous                    // 03/04/2026; parsed with the day first
	AmbiguousDotted              // 03.04.2026; parsed with the day first
)

// DateTime is a valid date and time of day, as a text states them. Its strings share the text's memory.
type DateTime struct {
	Year, Month, Day     int
	Hour, Minute, Second int    // 24:00:00 and a leap second are kept as written
	Fraction             string // the digits of the fraction of a second
	Zone                 Zone
	Order                Order
	HasClock             bool
}

// Zone is the time zone that a text states. The zero value means that it states none.
type Zone struct {
	Offset        string // "Z", or a sign and digits as written
	OffsetSeconds int    // east of UTC
	Name          string // an abbreviation or an IANA name; set only if Offset is empty
}

// SwapDayAndMonth reads an ambiguous date with the month first.
func (d *DateTime) SwapDayAndMonth() { d.Day, d.Month = d.Month, d.Day }

// WallSeconds returns the Unix time that the date and time would be in UTC. A leap second counts as the second
// before it, so that it stays in its day.
func (d *DateTime) WallSeconds() int64 {
	return time.Date(d.Year, time.Month(d.Month), d.Day, d.Hour, d.Minute, min(d.Second, 59), 0, time.UTC).Unix()
}

// Microseconds returns the fraction of the second, rounded down.
func (d *DateTime) Microseconds() int64 {
	if d.Second == 60 {
		return 999_999
	}
	if d.Fraction == "" {
		return 0
	}
	var micros int64
	for i := range 6 {
		micros *= 10
		if i < len(d.Fraction) {
			micros += int64(d.Fraction[i] - '0')
		}
	}
	return micros
}

// AppendISO appends the year-first spelling, such as 2026-03-09 14:00:00.5+01:00, which Parse reads back.
func (d *DateTime) AppendISO(dst []byte) []byte {
	dst = appendTwoDigits(dst, d.Year/100)
	dst = appendTwoDigits(dst, d.Year%100)
	dst = appendTwoDigits(append(dst, '-'), d.Month)
	dst = appendTwoDigits(append(dst, '-'), d.Day)
	if !d.HasClock {
		return dst
	}
	dst = appendTwoDigits(append(dst, ' '), d.Hour)
	dst = appendTwoDigits(append(dst, ':'), d.Minute)
	dst = appendTwoDigits(append(dst, ':'), d.Second)
	if d.Fraction != "" {
		dst = append(append(dst, '.'), d.Fraction...)
	}
	if d.Zone.Name != "" {
		return append(append(dst, ' '), d.Zone.Name...)
	}
	return append(dst, d.Zone.Offset...)
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func (d *DateTime) isValid() bool {
	if d.Month < 1 || d.Month > 12 || d.Day < 1 || d.Minute > 59 || d.Second > 60 {
		return false
	}
	if d.Hour > 23 && (d.Hour > 24 || d.Minute > 0 || d.Second > 0 || d.Microseconds() > 0) {
		return false
	}
	return d.Day <= 28 || d.Day <= time.Date(d.Year, time.Month(d.Month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}
