package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tallyline/tallyline/internal/fileimport/records"
)

// eventSource gives a file's events with the indexes from first to count-1.
type eventSource struct {
	each         func(yield func(event []byte) error) error
	first, count int64
	columns      []string // nil unless the file is a table
	unterminated bool     // the last line has no line break
	options      records.Options
}

// readFrom calls yield with each event from index start on. It withholds the last row of a table if that row is
// incomplete: it has no line break, and lacks the last column, which the row before it has. With ids, it also
// withholds such a row if no view could count it, because the ledger would then reject the complete row as a conflict.
func (s *eventSource) readFrom(start int64, yield func(event []byte) error) (withheld bool, err error) {
	if start < s.first {
		return false, fmt.Errorf("%w: its checkpoint is at event %d, but %d had been stored",
			ErrCannotResume, start, s.first)
	}
	mayWithhold := s.unterminated && len(s.columns) > 0
	previousIsFull := true
	next := s.first
	err = s.each(func(event []byte) error {
		index := next
		next++
		if mayWithhold && index >= s.count-2 {
			_, isFull := parseRow(event)[s.columns[len(s.columns)-1]]
			wouldWasteID := s.options.HasIDs && isUncountable(event, true, s.options)
			withheld = index == s.count-1 && (previousIsFull && !isFull || wouldWasteID)
			previousIsFull = isFull
		}
		if index < start || index >= s.count || withheld {
			return nil
		}
		return yield(event)
	})
	if err == nil && next != s.count {
		err = fmt.Errorf("the file gave %d events, not the %d that were counted", next, s.count)
	}
	return withheld, err
}

// readEvent returns a copy of the event at index.
func (s *eventSource) readEvent(index int64) (found []byte, err error) {
	next := s.first
	err = s.each(func(event []byte) error {
		if next == index {
			found = bytes.Clone(event)
		}
		next++
		return nil
	})
	return found, err
}

// parseRow returns an event's top-level fields, or nil if it is not a JSON object.
func parseRow(event []byte) (fields map[string]any) {
	_ = json.Unmarshal(event, &fields)
	return fields
}

// isUncountable reports whether no view can have counted event: it is invalid JSON, or it is a table's row that
// lacks a required column of every view.
func isUncountable(event []byte, isTable bool, options records.Options) bool {
	if !isTable {
		return !json.Valid(event)
	}
	row := parseRow(event)
	isMissing := func(field string) bool {
		return options.Fields[field] != 0 && (row[field] == nil || row[field] == "")
	}
	isSatisfied := func(required []string) bool { return !slices.ContainsFunc(required, isMissing) }
	return len(options.RequiredValues) > 0 && !slices.ContainsFunc(options.RequiredValues, isSatisfied)
}

// parseStream calls yield with each event in input, and returns the column names if input is a table.
func parseStream(input io.Reader, options records.Options, yield func(event []byte) error) ([]string, error) {
	options.Stdin = input
	file, err := records.Open(records.Stdin, options)
	if err == nil {
		defer file.Close()
		err = file.Each(yield)
	}
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the name "standard input"
	}
	return file.Columns(), nil
}

// newPrefixSource returns the events that the file had when its content was the given version.
func newPrefixSource(content content, prefix version, options records.Options) (*eventSource, error) {
	parse := func(yield func([]byte) error) ([]string, error) {
		reader, err := content.newLiveReader()
		if err != nil {
			return nil, err
		}
		head, _ := reader.Peek(maxHeadBytes) // parseStream meets the same error
		input := io.LimitReader(reader, prefix.length)
		if startsWithArray(head) && prefix.hash != "" { // a format 1 version has no hash, and includes its bracket
			input = io.MultiReader(input, bytes.NewReader([]byte("]")))
		}
		return parseStream(input, options, yield)
	}
	source := &eventSource{options: options, each: func(yield func([]byte) error) error {
		_, err := parse(yield)
		return err
	}}
	columns, err := parse(func([]byte) error {
		source.count++
		return nil
	})
	source.columns = columns
	return source, err
}
