package records

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"unicode/utf8"
)

// logEntry is a line in Common Log Format, or in Combined Log Format, which adds the last two fields:
//
//	ip identity user [time] "request" status bytes "referrer" "user agent"
//
// Its fields are slices of the line, with the server's escapes.
type logEntry struct {
	ip, user, time, request, status, size, referrer, userAgent []byte

	extra []byte // whatever a custom format adds at the end
}

// isAccessLog reports whether one of the first lines is a log entry. The very first may be cut short.
func isAccessLog(head []byte) bool {
	const maxLines = 4
	var entry logEntry
	lineCount := 0
	for line := range bytes.Lines(bytes.TrimSpace(head)) {
		if entry.parse(bytes.TrimSpace(line)) {
			return true
		}
		lineCount++
		if lineCount == maxLines {
			break
		}
	}
	return false
}

func (f *File) readAccessLog(input *lineReader, yield func([]byte) error) error {
	var entry logEntry
	var encoder logEncoder
	var hasMalformedLine, hasExtraFields bool
	for {
		event, err := input.readContentLine()
		if err != nil {
			return ignoreEOF(err)
		}
		isEntry := entry.parse(event)
		if isEntry {
			event = encoder.encodeEntry(&entry)
		}
		if !isEntry && !hasMalformedLine {
			hasMalformedLine = true
			f.addNotef("line %d: is not in Common or Combined Log Format; such lines are rejected as invalid",
				input.line)
		}
		if isEntry && len(entry.extra) > 0 && !hasExtraFields {
			hasExtraFields = true
			f.addNotef("line %d: %.60q follows the standard fields, and is left out", input.line, entry.extra)
		}
		if len(event) > f.options.MaxBytes {
			return newTooLargeError(input.line, f.options.MaxBytes)
		}
		if err := yield(event); err != nil {
			return err
		}
	}
}

func (e *logEntry) parse(line []byte) bool {
	*e = logEntry{}
	beforeRequest, rest, found := bytes.Cut(line, []byte(`] "`))
	timeStart := bytes.LastIndex(beforeRequest, []byte(" ["))
	if !found || timeStart < 0 || !e.parseClient(beforeRequest[:timeStart]) {
		return false
	}
	e.time = beforeRequest[timeStart+len(" ["):]
	e.request, rest = cutQuoted(rest)
	e.status, rest = cutWord(rest)
	e.size, rest = cutWord(rest)
	if quoted, found := bytes.CutPrefix(rest, []byte(`"`)); found {
		e.referrer, rest = cutQuoted(quoted)
	}
	if quoted, found := bytes.CutPrefix(rest, []byte(`"`)); found {
		e.userAgent, rest = cutQuoted(quoted)
	}
	e.extra = rest
	return isLogNumber(e.status) && isLogNumber(e.size)
}

// parseClient reads `ip identity user`. The ip may follow Apache's `host:port`, or start a list of proxies.
func (e *logEntry) parseClient(text []byte) bool {
	address, rest := cutWord(text)
	next, _ := cutWord(rest)
	if bytes.Count(address, []byte(":")) == 1 && bytes.ContainsAny(next, ".:") {
		address, rest = cutWord(rest)
	}
	e.ip = bytes.TrimSuffix(address, []byte(","))
	for bytes.HasSuffix(address, []byte(",")) {
		address, rest = cutWord(rest)
	}
	_, e.user = cutWord(rest)
	return len(e.ip) > 0 && len(e.user) > 0 && !bytes.ContainsAny(e.ip, "\"{,;|\t")
}

func isLogNumber(field []byte) bool {
	return string(field) == "-" || len(field) > 0 && isAllDigits(field)
}

func cutWord(text []byte) (word, rest []byte) {
	word, rest, _ = bytes.Cut(text, []byte(" "))
	return word, bytes.TrimLeft(rest, " ")
}

// cutQuoted cuts text at the first unescaped quote. A field that was truncated has none, and takes all of text.
func cutQuoted(text []byte) (content, rest []byte) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i], bytes.TrimLeft(text[i+1:], " ")
		}
	}
	return text, nil
}

// logEncoder converts entries to JSON objects, and reuses its buffers.
type logEncoder struct{ event, unescaped []byte }

func (e *logEncoder) encodeEntry(entry *logEntry) []byte {
	e.event = append(e.event[:0], '{')
	e.addText("ip", entry.ip)
	if string(entry.user) != `""` { // Apache's spelling of an empty name
		e.addText("user", entry.user)
	}
	e.addText("time", entry.time)
	if method, target, ok := splitRequest(entry.request); ok {
		path, query, _ := bytes.Cut(target, []byte("?"))
		e.addText("method", method)
		e.addText("path", path)
		e.addText("query", query)
	}
	e.addNumber("status", entry.status)
	e.addNumber("bytes", entry.size)
	e.addText("referrer", entry.referrer)
	e.addText("user_agent", entry.userAgent)
	e.event = append(bytes.TrimSuffix(e.event, []byte(",")), '}')
	return e.event
}

// splitRequest splits `GET /path HTTP/1.1`. It returns false for bytes that are not HTTP, such as a TLS handshake.
func splitRequest(request []byte) (method, target []byte, ok bool) {
	method, target = cutWord(request)
	if protocolStart := bytes.LastIndex(target, []byte(" HTTP/")); protocolStart >= 0 {
		target = target[:protocolStart]
	}
	isMethod := !bytes.ContainsFunc(method, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' && r != '_' })
	return method, target, isMethod && len(target) > 0
}

// addName starts a member, unless the field is missing.
func (e *logEncoder) addName(name string, field []byte) bool {
	if len(field) == 0 || string(field) == "-" {
		return false
	}
	e.event = append(e.event, '"')
	e.event = append(e.event, name...)
	e.event = append(e.event, '"', ':')
	return true
}

func (e *logEncoder) addNumber(name string, digits []byte) {
	if !e.addName(name, digits) {
		return
	}
	for len(digits) > 1 && digits[0] == '0' { // JSON has no leading zeros, and nginx logs the status 000
		digits = digits[1:]
	}
	e.event = append(append(e.event, digits...), ',')
}

func (e *logEncoder) addText(name string, field []byte) {
	if !e.addName(name, field) {
		return
	}
	if bytes.IndexByte(field, '\\') >= 0 || !utf8.Valid(field) {
		e.unescaped = appendUnescaped(e.unescaped[:0], field)
		field = escapeInvalidUTF8(e.unescaped)
	}
	e.event = appendEscaped(append(e.event, '"'), field)
	e.event = append(e.event, '"', ',')
}

// appendUnescaped decodes \xHH, which Apache and nginx write, and Apache's \" and \\.
func appendUnescaped(dst, field []byte) []byte {
	for {
		before, after, found := bytes.Cut(field, []byte(`\`))
		dst = append(dst, before...)
		if !found {
			return dst
		}
		if len(after) >= len("xHH") && after[0] == 'x' {
			if decoded, err := hex.AppendDecode(dst, after[1:3]); err == nil {
				dst, field = decoded, after[3:]
				continue
			}
		}
		if len(after) > 0 && (after[0] == '"' || after[0] == '\\') {
			dst, field = append(dst, after[0]), after[1:]
		} else {
			dst, field = append(dst, '\\'), after
		}
	}
}

// escapeInvalidUTF8 writes each invalid byte as \xHH. Any client can put such bytes in a log, so they must not make
// the file unreadable, and U+FFFD would merge different values.
func escapeInvalidUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	var escaped []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, `\x%02X`, text[0])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped
}
