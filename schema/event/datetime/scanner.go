package datetime

import "strings"

// scanner consumes a text from left to right. A method that fails to match consumes nothing, unless it says so.
type scanner struct{ rest string }

// token is a run of digits or, if digitCount is 0, a month's name. The zero value is neither.
type token struct{ value, digitCount int }

var (
	monthNames = []string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}
	weekdayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

// peek returns the next byte, or 0 at the end of the text.
func (s *scanner) peek() byte {
	if s.rest == "" {
		return 0
	}
	return s.rest[0]
}

func (s *scanner) consume(length int) string {
	consumed := s.rest[:length]
	s.rest = s.rest[length:]
	return consumed
}

func (s *scanner) countDigits() int {
	count := 0
	for count < len(s.rest) && isDigit(s.rest[count]) {
		count++
	}
	return count
}

func (s *scanner) peekLetters() string {
	count := 0
	for count < len(s.rest) && isLetter(s.rest[count]) {
		count++
	}
	return s.rest[:count]
}

// readNumber consumes at most maxDigits digits.
func (s *scanner) readNumber(maxDigits int) token {
	var number token
	for number.digitCount < maxDigits && isDigit(s.peek()) {
		number.value = number.value*10 + int(s.consume(1)[0]-'0')
		number.digitCount++
	}
	return number
}

// readName consumes one of names, or its first three letters or more, and returns its index plus one, or else 0.
func (s *scanner) readName(names []string) int {
	word := s.peekLetters()
	if len(word) < 3 {
		return 0
	}
	for i, name := range names {
		if word[0]|0x20 == name[0] && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			s.consume(len(word))
			return i + 1
		}
	}
	return 0
}

// skipByte consumes c if it is next.
func (s *scanner) skipByte(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.consume(1)
	return true
}

// skipAny consumes a run of the bytes in set, and returns the first of them, or 0.
func (s *scanner) skipAny(set string) byte {
	var first byte
	for s.rest != "" && !isDigit(s.rest[0]) && strings.IndexByte(set, s.rest[0]) >= 0 {
		if first == 0 {
			first = s.rest[0]
		}
		s.consume(1)
	}
	return first
}

// skipSpace consumes white space, including the no-break spaces that locales put before AM and PM.
func (s *scanner) skipSpace() { s.rest = strings.TrimSpace(s.rest) }

// skipWord consumes the first of words that is next, in any letter case, unless a letter follows it.
func (s *scanner) skipWord(words ...string) bool {
	for _, word := range words {
		if len(s.rest) < len(word) || s.rest[0]|0x20 != word[0] || !strings.EqualFold(s.rest[:len(word)], word) {
			continue
		}
		if len(s.rest) == len(word) || !isLetter(s.rest[len(word)]) {
			s.consume(len(word))
			return true
		}
	}
	return false
}
