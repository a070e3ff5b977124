package datetime

import "strings"

// ParseZone parses what follows a time of day, such as Z, +05:30, GMT+0100, PST or Europe/Paris.
func ParseZone(text string) (Zone, bool) {
	var zone Zone
	s := scanner{rest: text}
	ok := s.readZoneToEnd(&zone)
	return zone, ok
}

// IsAbbreviation reports whether Name is an abbreviation rather than an IANA name.
func (z Zone) IsAbbreviation() bool { return z.Name != "" && !strings.Contains(z.Name, "/") }

// readZoneToEnd reads an optional zone, and the annotations that repeat an offset. Nothing else may follow.
func (s *scanner) readZoneToEnd(zone *Zone) bool {
	if s.rest == "Z" {
		zone.Offset = "Z"
		return true
	}
	if s.rest == "" {
		return true
	}
	if !s.readZone(zone) {
		return false
	}
	if s.rest == "" || zone.Offset == "" {
		return s.rest == ""
	}
	s.skipSpace()
	if isEnclosed(s.rest, '(', ')') || isEnclosed(s.rest, '[', ']') { // JavaScript and RFC 2822; Java and RFC 9557
		return true
	}
	// Go's Time.String adds the zone's name, which may be a second offset, and a monotonic clock reading.
	s.rest, _, _ = strings.Cut(s.rest, " m=")
	var repeated Zone
	if !s.readZone(&repeated) || s.rest != "" {
		return false
	}
	return repeated.Offset == "" || repeated.OffsetSeconds == zone.OffsetSeconds
}

func isEnclosed(text string, opening, closing byte) bool {
	return len(text) > 2 && text[0] == opening && text[len(text)-1] == closing
}

// readZone reads a zone if one is next. It returns false for a malformed offset.
func (s *scanner) readZone(zone *Zone) bool {
	if next := s.peek(); next != '+' && next != '-' {
		s.skipSpace()
		if s.skipWord("z", "utc", "gmt", "ut") {
			zone.Offset = "Z"
		}
	}
	if next := s.peek(); next == '+' || next == '-' {
		return s.readOffset(zone)
	}
	if zone.Offset == "" {
		zone.Name = s.readZoneName()
	}
	return true
}

// readOffset reads +01, +0100, +01:00 or +00:53:28, and after UTC or GMT also +1 and +5:30.
func (s *scanner) readOffset(zone *Zone) bool {
	start := s.rest
	sign := s.consume(1)
	digitCount := s.countDigits()
	hours := s.readNumber(2).value
	var minutes, seconds int
	switch {
	case digitCount == 4:
		minutes = s.readNumber(2).value
	case digitCount == 0 || digitCount > 2:
		return false
	case s.skipByte(':'):
		if s.countDigits() != 2 {
			return false
		}
		minutes = s.readNumber(2).value
		if len(s.rest) >= len(":00") && s.skipByte(':') {
			seconds = s.readNumber(2).value
		}
	}
	zone.Offset = start[:len(start)-len(s.rest)]
	zone.OffsetSeconds = (hours*60+minutes)*60 + seconds
	if sign == "-" {
		zone.OffsetSeconds = -zone.OffsetSeconds
	}
	return hours <= 23 && minutes <= 59 && seconds <= 59
}

// readZoneName reads an IANA name, or an abbreviation of three to five letters that starts and ends with a capital.
func (s *scanner) readZoneName() string {
	word := s.peekLetters()
	if word == "" {
		return ""
	}
	if !strings.HasPrefix(s.rest[len(word):], "/") {
		if len(word) < 3 || len(word) > 5 || word[0] > 'Z' || word[len(word)-1] > 'Z' {
			return ""
		}
		return s.consume(len(word))
	}
	length := len(word)
	for ; length < len(s.rest); length++ {
		c := s.rest[length]
		isSeparator := c == '/' && s.rest[length-1] != '/'
		if !isSeparator && !isLetter(c) && !isDigit(c) && c != '_' && c != '-' && c != '+' {
			break
		}
	}
	return s.consume(length)
}
