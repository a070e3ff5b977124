package natspublish

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Batch is a sequence of events. Events are indexed from 0 across all of a sender's batches.
type Batch struct {
	Lines []byte // one event on each, terminated by a line feed
	First int64  // the index of the first event
	Count int64
}

// Add appends an event, which must not be empty or contain a line feed.
func (b *Batch) Add(event []byte) {
	b.Lines = append(append(b.Lines, event...), '\n')
	b.Count++
}

// End returns the index after the last event.
func (b *Batch) End() int64 { return b.First + b.Count }

// SliceFrom returns the batch without the events before index.
func (b *Batch) SliceFrom(index int64) Batch {
	if index >= b.End() {
		return Batch{First: b.End()}
	}
	rest := *b
	for rest.First < index {
		_, rest.Lines, _ = bytes.Cut(rest.Lines, []byte("\n"))
		rest.First++
		rest.Count--
	}
	return rest
}

// NextMessage returns the body of the batch's first message, and the index after that message's last event.
//
// The worker distinguishes JSON Lines from one JSON document by the first line. So a first line that is invalid or
// an array is sent in a message of its own, and each line is one event wherever a message starts.
func (b *Batch) NextMessage() (body []byte, end int64) {
	line, _, _ := bytes.Cut(b.Lines, []byte("\n"))
	switch {
	case !json.Valid(line):
		return line, b.First + 1
	case line[0] == '[':
		return slices.Concat([]byte("["), line, []byte("]")), b.First + 1
	default:
		return b.Lines, b.End()
	}
}
