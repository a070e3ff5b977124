package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

var (
	errEmptyMessage = errors.New("the message is empty")
	errEmptyElement = errors.New("the array has an empty element: remove the extra comma")
	errNotObject    = errors.New("not a JSON object")
	errNotUTF8      = errors.New("not valid UTF-8")
	errTooDeep      = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// syntaxError is invalid JSON text. Its message is computed on demand, by
// encoding/json, whose messages are clearer than those of jx.
type syntaxError string

func (e syntaxError) Error() string {
	return fmt.Sprintf("not valid JSON: %v", json.Unmarshal([]byte(e), new(json.RawMessage)))
}

// splitter divides a message into events. A message is one object, an array of objects, or JSON Lines.
type splitter struct {
	// parse validates one object. If it succeeds, the next call to emit is for that object.
	parse func(raw string) error
	// emit receives each event. err is nil if the event is a valid object.
	emit func(raw string, err error)

	isValidUTF8 bool // of the whole message, which is faster to check than each event
}

func (s *splitter) splitMessage(body string) {
	body = trimSpace(strings.TrimPrefix(body, "\ufeff"))
	if body == "" {
		s.emit(body, errEmptyMessage)
		return
	}
	s.isValidUTF8 = utf8.ValidString(body)
	if body[0] == '[' && s.splitArray(body) {
		return
	}

	line, rest := cutLine(body)
	err := s.checkObject(line)
	if err != nil {
		// An invalid multi-line document must not be read by line: its nested objects would become events.
		isDocument := rest == "" || !errors.Is(err, errNotObject) && startsDocument(line, rest)
		if isDocument && body[0] == '[' {
			s.splitUnbalancedArray(body)
			return
		}
		if bodyErr := s.checkObject(body); bodyErr == nil || isDocument {
			s.emit(body, bodyErr)
			return
		}
	}
	s.emit(line, err)
	for rest != "" {
		line, rest = cutLine(rest)
		if line != "" {
			s.emit(line, s.checkObject(line))
		}
	}
}

// startsDocument reports whether firstLine and the text after it look like one indented JSON value.
func startsDocument(firstLine, rest string) bool {
	startsArray := firstLine == "[" || firstLine[0] == '[' && strings.HasSuffix(firstLine, ",")
	return startsArray || rest[0] == ' ' || rest[0] == '\t'
}

func cutLine(text string) (line, rest string) {
	end := strings.IndexByte(text, '\n')
	if end < 0 {
		return trimSpace(text), ""
	}
	return trimSpace(text[:end]), text[end+1:]
}

// splitArray emits each element of body, valid or not. If the brackets and
// quotes in body are unbalanced, it emits nothing and returns false.
func (s *splitter) splitArray(body string) bool {
	ends, isBalanced := findMemberEnds(body)
	if !isBalanced {
		return false
	}
	if trimSpace(body[1:len(body)-1]) == "" {
		return true
	}
	start := 1
	for _, end := range ends {
		element := trimSpace(body[start:end])
		s.emit(element, s.checkObject(element))
		start = end + 1
	}
	return true
}

// splitUnbalancedArray emits the elements before the first syntax error, and then the rest of body as one
// invalid event: after that error, a nested object cannot be told from an element.
func (s *splitter) splitUnbalancedArray(body string) {
	ends, _ := findMemberEnds(body)
	start := 1
	for _, end := range ends {
		element := trimSpace(body[start:end])
		if !json.Valid(asBytes(element)) {
			break
		}
		s.emit(element, s.checkObject(element))
		start = end + 1
	}
	rest := body
	if start > 1 {
		rest = trimSpace(body[start:])
	}
	s.emit(rest, fmt.Errorf(
		"not valid JSON: the array is truncated or unbalanced, so its last %d bytes were rejected as one event",
		len(rest)))
}

func (s *splitter) checkObject(raw string) error {
	switch {
	case raw == "":
		return errEmptyElement
	case len(raw) > MaxDepth && exceedsMaxDepth(raw):
		return errTooDeep
	case raw[0] != '{' && json.Valid(asBytes(raw)):
		return errNotObject
	case raw[0] != '{' || s.parse(raw) != nil:
		return syntaxError(raw)
	case !s.isValidUTF8 && !utf8.ValidString(raw):
		return errNotUTF8
	}
	return nil
}

// findMemberEnds returns the offset of the comma or bracket that ends each member of the array or object
// at the start of text, without validating the members. isBalanced is true if the closing bracket ends text.
func findMemberEnds(text string) (ends []int, isBalanced bool) {
	var closers []byte // a stack of the expected closing brackets
	for offset, delimiter := range findDelimiters(text) {
		switch delimiter {
		case '{':
			closers = append(closers, '}')
		case '[':
			closers = append(closers, ']')
		case ',':
			if len(closers) == 1 {
				ends = append(ends, offset)
			}
		case closers[len(closers)-1]:
			closers = closers[:len(closers)-1]
			if len(closers) == 0 {
				return append(ends, offset), offset == len(text)-1
			}
		default:
			return ends, false
		}
	}
	return ends, false
}

func exceedsMaxDepth(text string) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return false
	}
	depth := 0
	for _, delimiter := range findDelimiters(text) {
		switch delimiter {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth > MaxDepth {
			return true
		}
	}
	return false
}

// findDelimiters yields each bracket and comma that is outside a string, with its offset.
func findDelimiters(text string) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(text); i++ {
			switch text[i] {
			case '"':
				for i++; i < len(text) && text[i] != '"'; i++ {
					if text[i] == '\\' {
						i++
					}
				}
			case '{', '}', '[', ']', ',':
				if !yield(i, text[i]) {
					return
				}
			}
		}
	}
}

// trimSpace trims JSON whitespace, which is a subset of Unicode whitespace.
func trimSpace(text string) string {
	text = trimLeftSpace(text)
	for text != "" && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

// CountEvents returns the number of events in a message, including invalid ones.
func CountEvents(body []byte) int {
	eventCount := 0
	scanner := objectScanner{root: &pathNode{slot: noSlot}}
	counter := splitter{parse: scanner.scanObject, emit: func(string, error) { eventCount++ }}
	counter.splitMessage(asString(body))
	return eventCount
}
