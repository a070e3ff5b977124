package records

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// IsNumber reports whether a cell is a number in any spelling that a table may use.
func IsNumber(cell string) bool {
	_, format := appendNumber(nil, []byte(cell), unambiguous)
	return format != unparsable
}

// appendNumber appends a number with a decimal point and no thousands marks.
// columnFormat decides a cell such as 1,234.
func appendNumber(dst, cell []byte, columnFormat cellFormat) ([]byte, cellFormat) {
	if len(cell) > 0 && isAllDigits(cell) {
		return append(dst, cell...), unambiguous
	}
	body, negative := cutSign(cell)
	var exponent []byte
	if at := slices.IndexFunc(body, func(c byte) bool { return c == 'e' || c == 'E' }); at >= 0 {
		body, exponent = body[:at], body[at:]
		digits := bytes.TrimLeft(exponent[1:], "+-")
		if len(digits) == 0 || len(exponent)-len(digits) > 2 || !isAllDigits(digits) {
			return dst, unparsable
		}
	}
	asPoint, asComma := matchesDecimalMark(body, '.'), matchesDecimalMark(body, ',')
	format, mark := unambiguous, byte('.')
	switch {
	case !asPoint && !asComma:
		return dst, unparsable
	case !asComma:
		format = decimalPoint
	case !asPoint:
		format = decimalComma
	case bytes.IndexByte(body, '.') >= 0:
		format = ambiguousPoint
	case bytes.IndexByte(body, ',') >= 0:
		format = ambiguousComma
	}
	if !asPoint || asComma && columnFormat == decimalComma {
		mark = ','
	}
	if negative {
		dst = append(dst, '-')
	}
	for _, c := range body {
		if c == mark {
			dst = append(dst, '.')
		} else if isDigit(c) {
			dst = append(dst, c)
		}
	}
	return append(dst, exponent...), format
}

// cutSign removes a currency symbol and a sign: a leading or trailing minus, U+2212, or parentheses.
func cutSign(cell []byte) (body []byte, negative bool) {
	trim := func(b []byte) []byte {
		if len(b) > 0 && isDigit(b[0]) && isDigit(b[len(b)-1]) {
			return b
		}
		return bytes.Trim(b, " \t\u00a0\u202f$€£¥")
	}
	body = trim(cell)
	for _, sign := range [...][2]string{{"-", ""}, {"+", ""}, {"\u2212", ""}, {"(", ")"}, {"", "-"}} {
		rest, hasOpening := bytes.CutPrefix(body, []byte(sign[0]))
		rest, hasClosing := bytes.CutSuffix(rest, []byte(sign[1]))
		if hasOpening && hasClosing {
			return trim(rest), sign[0] != "+"
		}
	}
	return body, false
}

// matchesDecimalMark reports whether body is a number when mark is the decimal mark.
func matchesDecimalMark(body []byte, mark byte) bool {
	whole, fraction, _ := bytes.Cut(body, []byte{mark})
	if len(whole)+len(fraction) == 0 || !isAllDigits(fraction) {
		return false
	}
	digits := countLeadingDigits(whole)
	if digits == len(whole) {
		return true
	}
	if digits == 0 || digits > 3 || whole[0] == '0' {
		return false
	}
	grouping, size := utf8.DecodeRune(whole[digits:])
	if !bytes.ContainsRune([]byte(".,' \u00a0\u202f\u2009’"), grouping) {
		return false
	}
	for separator := whole[digits : digits+size]; ; {
		var more bool
		whole, more = bytes.CutPrefix(whole[digits:], separator)
		if !more {
			return len(whole) == 0 && digits == 3
		}
		digits = countLeadingDigits(whole)
		if digits != 3 && (digits != 2 || grouping != ',') { // 12,34,567 in India
			return false
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func countLeadingDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isAllDigits(text []byte) bool { return countLeadingDigits(text) == len(text) }
