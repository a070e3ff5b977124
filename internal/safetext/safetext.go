// Package safetext escapes text from events so that it is not interpreted by
// a terminal, a line-based pipe or a spreadsheet.
package safetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes every character that could move the cursor, end the line or
// reorder the text around it: \t, \n, \x1b, \u202e.
func Line(text string) string { return escape(text, "", escapeAsGo) }

// Lines is Line for text whose line breaks and tabs are intended.
func Lines(text string) string { return escape(text, "\n\t", escapeAsGo) }

// Field is Line with backslashes doubled, so that a program that reads
// tab-separated rows can get the original back.
func Field(text string) string { return Line(strings.ReplaceAll(text, `\`, `\\`)) }

// JSON escapes the characters that encoding/json leaves unescaped and a terminal
// interprets. The document decodes to the same value.
func JSON(document string) string {
	return escape(document, "\n\t\r", func(r rune, _ string) string { return fmt.Sprintf(`\u%04x`, r) })
}

var (
	// Semicolons, tabs and line breaks start a cell too, in a spreadsheet that
	// is set to split on them.
	formulaStart   = regexp.MustCompile(`(^|[;\t\n])([\s"]*[=+\-@＝＋－＠])`)
	negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)
)

// Cell is Lines with an apostrophe before anything that a spreadsheet would
// run as a formula. Negative numbers stay numbers.
func Cell(text string) string {
	if isPlainASCII(text) && !strings.ContainsAny(text, `;"`) && !strings.ContainsAny(text[:min(1, len(text))], " =+-@") {
		return text // the usual case, for which the patterns cost more than the rest of an export
	}
	if negativeNumber.MatchString(text) {
		return text
	}
	return formulaStart.ReplaceAllString(Lines(text), "$1'$2")
}

func escape(text, allowed string, escapeRune func(r rune, encoded string) string) string {
	if isPlainASCII(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		isInvalid := r == utf8.RuneError && size == 1
		if isInvalid || (isControl(r) && !strings.ContainsRune(allowed, r)) {
			out.WriteString(escapeRune(r, text[:size]))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// isPlainASCII reports whether text has only ASCII characters, and no control character.
func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf { // fast path for ASCII
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escapeAsGo(_ rune, encoded string) string {
	return strings.Trim(strconv.QuoteToASCII(encoded), `"`)
}
