package records

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// documentSplitter splits arrays and pretty-printed objects into one-line events. It tracks only strings and
// brackets, where a JSON decoder would stop at the first malformed element and lose the ones after it.
type documentSplitter struct {
	input *lineReader
	emit  func([]byte) error

	event           []byte
	startLine       int64
	depth           int // within the event
	inArray         bool
	quoted, escaped bool
	afterSpace      bool // white space was dropped before this byte
}

func (d *documentSplitter) splitAll() error {
	d.input.line = 1
	for {
		if _, err := d.input.buffer.Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return describeReadError(err)
		}
		chunk, _ := d.input.buffer.Peek(d.input.buffer.Buffered())
		if err := d.scanChunk(chunk); err != nil {
			return err
		}
		if limit := d.input.file.options.MaxBytes; len(d.event) > limit {
			return newTooLargeError(d.startLine, limit)
		}
		_, _ = d.input.buffer.Discard(len(chunk)) // it is all in the buffer
	}
	if d.depth > 0 || d.quoted || d.inArray {
		return fmt.Errorf("line %d: the JSON is never closed: the file is cut short, or a bracket is missing",
			max(d.startLine, 1))
	}
	return d.emitEvent()
}

func (d *documentSplitter) scanChunk(chunk []byte) error {
	for _, c := range chunk {
		switch {
		case d.quoted && c == '\n':
			return fmt.Errorf(`line %d: a JSON string is not closed: add the quote, or write the line break as \n`,
				d.input.line)
		case d.quoted:
			d.event = append(d.event, c)
			d.quoted = d.escaped || c != '"'
			d.escaped = !d.escaped && c == '\\'
		default:
			if err := d.scanUnquoted(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// scanUnquoted handles a byte that is outside any string.
func (d *documentSplitter) scanUnquoted(c byte) error {
	if c == '\n' {
		defer func() { d.input.line++ }()
	}
	space := c == ' ' || c == '\t' || c == '\n'
	if d.depth == 0 {
		switch {
		case space || c == ',':
			return d.emitEvent()
		case c == '[' && !d.inArray, c == ']' && d.inArray:
			d.inArray = c == '['
			return d.emitEvent()
		case c == ']' || c == '}':
			return fmt.Errorf("line %d: this %c closes nothing: remove it, or add the bracket that it belongs to",
				d.input.line, c)
		case len(d.event) == 0:
			d.startLine = d.input.line
		}
	}
	if space {
		d.afterSpace = true
		return nil
	}
	if d.afterSpace && !isPunctuation(c) && !isPunctuation(d.event[len(d.event)-1]) {
		d.event = append(d.event, ' ') // 1 2 must not become 12
	}
	d.event = append(d.event, c)
	d.afterSpace = false
	d.quoted = c == '"'
	switch c {
	case '{', '[':
		d.depth++
	case '}', ']':
		d.depth--
		if d.depth == 0 {
			return d.emitEvent()
		}
	}
	return nil
}

func (d *documentSplitter) emitEvent() error {
	event := d.event
	d.event = d.event[:0]
	if len(event) == 0 || hasPrefix(event, codeFence) {
		return nil
	}
	return d.emit(event)
}

func isPunctuation(c byte) bool { return strings.IndexByte("{}[]:,", c) >= 0 }
