package datetime

import "strings"

// The years that a date written only in digits may have. Other digits are more likely a number.
const minCompactYear, maxCompactYear = 1900, 2199

// Parse sets d from a date with an optional time of day and zone, and reports whether text is one. The text has no
// surrounding white space. Month and weekday names are English. If Parse returns false, d is unspecified.
func (d *DateTime) Parse(text string) bool {
	*d = DateTime{}
	s := scanner{rest: text}
	if d.parseISOPrefix(text) {
		s.consume(len(isoPrefix))
		return s.readClockSuffix(d) && s.readZoneToEnd(&d.Zone) && d.isValid()
	}
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' { // as in an access log
		s.rest = text[1 : len(text)-1]
	}
	if s.countDigits() >= len("20060102") {
		return s.readCompact(d) && d.isValid()
	}
	if s.readName(weekdayNames) > 0 {
		s.skipAny(" ,.")
	}
	return s.readSeparated(d) && d.isValid()
}

const isoPrefix = "2006-01-02T15:04:05"

// parseISOPrefix is the fast path, for a text that starts as RFC 3339 and SQL timestamps do.
func (d *DateTime) parseISOPrefix(text string) bool {
	if len(text) < len(isoPrefix) || text[4] != '-' || text[7] != '-' || text[13] != ':' || text[16] != ':' {
		return false
	}
	if text[10] != 'T' && text[10] != ' ' {
		return false
	}
	century, year := parseTwoDigits(text[0], text[1]), parseTwoDigits(text[2], text[3])
	month, day := parseTwoDigits(text[5], text[6]), parseTwoDigits(text[8], text[9])
	hour, minute := parseTwoDigits(text[11], text[12]), parseTwoDigits(text[14], text[15])
	second := parseTwoDigits(text[17], text[18])
	if century|year|month|day|hour|minute|second < 0 {
		return false
	}
	d.Year, d.Month, d.Day = century*100+year, month, day
	d.Hour, d.Minute, d.Second = hour, minute, second
	d.HasClock = true
	return true
}

// parseTwoDigits returns -1 unless both bytes are digits.
func parseTwoDigits(tens, ones byte) int {
	if !isDigit(tens) || !isDigit(ones) {
		return -1
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// readCompact reads 20260309, alone or followed by a time of day, as in 20260309140000 and 20260309T140000Z.
func (s *scanner) readCompact(d *DateTime) bool {
	d.Year = s.readNumber(4).value
	d.Month = s.readNumber(2).value
	d.Day = s.readNumber(2).value
	if d.Year < minCompactYear || d.Year > maxCompactYear {
		return false
	}
	if isDigit(s.peek()) {
		return s.readCompactClock(d) && s.readZoneToEnd(&d.Zone)
	}
	return s.readClockToEnd(d)
}

// readSeparated reads a date whose parts have separators, and all that follows it.
func (s *scanner) readSeparated(d *DateTime) bool {
	const separators = " ,./-"
	first := s.readDatePart()
	separator := s.skipAny(separators)
	second := s.readDatePart()
	s.skipAny(separators)
	if first.digitCount*second.digitCount == 0 && s.isAtClock() { // asctime: Mar 9 14:00:00 2026
		if !s.readClock(d) || !s.readZone(&d.Zone) {
			return false
		}
		s.skipSpace()
		year := s.readNumber(5)
		hasDate := year.digitCount == 4 && d.setDate(first, second, year, separator)
		return hasDate && (s.rest == "" || d.Zone == Zone{} && s.readZoneToEnd(&d.Zone))
	}
	third := s.readDatePart()
	return d.setDate(first, second, third, separator) && s.readClockToEnd(d)
}

func (s *scanner) readDatePart() token {
	if !isDigit(s.peek()) {
		return token{value: s.readName(monthNames)}
	}
	number := s.readNumber(5)
	s.skipWord("st", "nd", "rd", "th")
	return number
}

// setDate assigns the three parts of a date to the year, the month and the day, and sets d.Order.
func (d *DateTime) setDate(first, second, third token, separator byte) bool {
	if first.digitCount == 4 {
		d.Year, d.Month, d.Day = first.value, second.value, third.value
		return second.digitCount <= 2 && (third.digitCount == 1 || third.digitCount == 2)
	}
	if first.digitCount > 2 || second.digitCount > 2 || first.digitCount+second.digitCount == 0 {
		return false
	}
	d.Year, d.Month, d.Day = third.value, second.value, first.value
	if third.digitCount == 2 {
		d.Year = 1969 + (third.value+31)%100 // POSIX: 1969 to 2068
	}
	switch {
	case first.digitCount == 0:
		d.SwapDayAndMonth()
	case second.digitCount == 0:
	case separator == '-' && third.digitCount == 2: // 26-03-19 may start with the year
		return false
	case first.value == second.value:
		d.Order = Symmetric
	case first.value > 12:
		d.Order = DayFirst
	case second.value > 12:
		d.Order = MonthFirst
		d.SwapDayAndMonth()
	case separator == '.':
		d.Order = AmbiguousDotted
	default:
		d.Order = Ambiguous
	}
	return third.digitCount == 2 || third.digitCount == 4
}

func (s *scanner) isAtClock() bool {
	digitCount := s.countDigits()
	return digitCount <= 2 && strings.HasPrefix(s.rest[digitCount:], ":")
}

// readClockToEnd reads what follows a date: nothing, or a time of day and an optional zone.
func (s *scanner) readClockToEnd(d *DateTime) bool {
	if s.rest == "" {
		return true
	}
	separator := s.skipAny(" ,Tt:_-")
	if separator == 0 || separator == '-' && len(s.rest) == len("05:00") { // 2026-03-09-05:00 ends with an offset
		return false
	}
	if s.skipWord("at") {
		s.skipSpace()
	}
	if s.countDigits() > 2 {
		return (separator == 'T' || s.countDigits() == 6) && s.readCompactClock(d) && s.readZoneToEnd(&d.Zone)
	}
	return s.readClock(d) && s.readZoneToEnd(&d.Zone)
}

// readCompactClock reads 1400, 140000, 140000.5 or, with milliseconds, 140000500.
func (s *scanner) readCompactClock(d *DateTime) bool {
	digitCount := s.countDigits()
	d.HasClock = true
	d.Hour = s.readNumber(2).value
	d.Minute = s.readNumber(2).value
	d.Second = s.readNumber(2).value
	if digitCount == 9 {
		d.Fraction = s.consume(3)
		return true
	}
	return digitCount == 4 || digitCount == 6 && s.readClockSuffix(d)
}

// readClock reads 8:26, 08:26:00.5, 8:26 PM, 8 PM or, as Oracle and Db2 write it, 08.26.00.500000.
func (s *scanner) readClock(d *DateTime) bool {
	hour := s.readNumber(2)
	d.Hour, d.HasClock = hour.value, true
	separator := s.peek()
	if separator != ':' && separator != '.' {
		unread := s.rest
		return hour.digitCount > 0 && s.readMeridiem(d) && s.rest != unread
	}
	s.consume(1)
	minute := s.readNumber(3)
	d.Minute = minute.value
	if hour.digitCount == 0 || minute.digitCount != 2 {
		return false
	}
	if !s.skipByte(separator) {
		return separator == ':' && s.readMeridiem(d) // 14.50 may be a decimal number of hours
	}
	second := s.readNumber(3)
	d.Second = second.value
	return second.digitCount == 2 && s.readClockSuffix(d)
}

// readClockSuffix reads what may follow the seconds: a fraction, and AM or PM.
func (s *scanner) readClockSuffix(d *DateTime) bool {
	if mark := s.peek(); mark == '.' || mark == ',' || mark == ':' {
		s.consume(1)
		d.Fraction = s.consume(s.countDigits())
		if d.Fraction == "" || mark == ':' && len(d.Fraction) < 3 { // SQL Server writes 14:00:00:500
			return false
		}
	}
	if next := s.peek(); next == 'Z' || next == '+' || next == '-' || next == 0 {
		return true
	}
	return s.readMeridiem(d)
}

// readMeridiem applies AM or PM, if one is next. It returns false if that contradicts d.Hour.
func (s *scanner) readMeridiem(d *DateTime) bool {
	ahead := *s
	ahead.skipSpace()
	switch {
	case ahead.skipWord("am", "a.m."):
		if d.Hour > 12 {
			return false
		}
		d.Hour %= 12
	case ahead.skipWord("pm", "p.m."):
		if d.Hour < 12 {
			d.Hour += 12
		}
	default:
		return true
	}
	*s = ahead
	return true
}
