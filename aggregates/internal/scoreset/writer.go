// Package scoreset is the state of the kinds whose boards are members with one
// number each, in a sorted set: leaderboards, counters, presence, sets and due lists.
package scoreset

import (
	"sync/atomic"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Options is how a kind uses a sorted set. The view's order, ties, max_total and max_members also apply.
type Options struct {
	// Combine is one of the schema.Combine constants.
	Combine string
	// Prepare sets each item's Value, or is nil if every value is 0.
	Prepare func(items []engine.Item)
	// Cancels makes an item with Ends hide its member, which then does not count toward max_members.
	Cancels bool
	// GetMaxExpiredScore, if set, returns the highest score that a commit at watermark removes from its boards.
	GetMaxExpiredScore func(watermark int64) int64
}

// Writer is the write path of one view.
type Writer struct {
	view    *engine.View
	options Options
	rule    combineRule
	stamped bool // stamps decide something, so each member also has a cell in a hash
	cache   scoreCache

	// Set if the view has records.
	codec         *Codec
	recordReader  recordReader
	meanBodyBytes atomic.Int64 // in the last commit
}

// NewWriter returns the write path of view.
func NewWriter(view *engine.View, options Options) *Writer {
	return &Writer{
		view:    view,
		options: options,
		rule:    combineRules[options.Combine],
		stamped: IsStamped(options.Combine, view.Definition.Ties),
	}
}

// EnableRecords is for a view for which HasRecords is true. It adds the fields of its records to layout.
func (w *Writer) EnableRecords(layout *event.Layout) {
	w.stamped = true
	w.codec = NewCodec(w.view.Definition)
	w.recordReader = newRecordReader(w.view.Definition, layout)
}

// Prepare implements engine.Writer.
func (w *Writer) Prepare(items []engine.Item) {
	if w.options.Prepare != nil {
		w.options.Prepare(items)
	}
	w.recordReader.validate(items)
}

// NewState implements engine.Writer.
func (w *Writer) NewState(scope *engine.Scope) engine.State {
	s := &state{writer: w, definition: w.view.Definition, scope: scope, scores: newScoreTable(w.view)}
	if w.codec != nil {
		s.records = newRecordTable(s)
	}
	return s
}

// IsStamped reports whether the time at which a member reached its score decides anything.
func IsStamped(combine, ties string) bool {
	return combine == schema.CombineLatest || ties == schema.TiesFirst
}

// ToRankScore converts a value to a sorted set's score, and back. The best member has
// the lowest score, so that Redis lists ties by name, ascending, in either order.
func ToRankScore(definition *schema.View, value int64) int64 {
	if definition.Order == schema.OrderDesc {
		return -value
	}
	return value
}

// ParseQuantity reads a value at the view's decimals. With max_total, it returns an error for digits past them.
func ParseQuantity(definition *schema.View, value event.Value) (event.Quantity, error) {
	if definition.MaxTotal != nil {
		units, err := value.Units(definition.Decimals)
		return event.Quantity{Units: units}, err
	}
	return value.Quantity(definition.Decimals)
}

// ParseScore implements engine.RankedWriter.
func (w *Writer) ParseScore(text string) (event.Quantity, error) {
	return ParseQuantity(w.view.Definition, event.Value{Kind: event.Text, Text: text})
}

// NewValueReader returns a Prepare function that reads the view's value field. Without one, each event counts 1.
func NewValueReader(view *engine.View, columns *engine.Columns) (func([]engine.Item), error) {
	definition := view.Definition
	one, err := ParseQuantity(definition, event.Value{Kind: event.Number, Text: "1"})
	var slot event.Slot
	if definition.Value != "" {
		slot = columns.Layout().Slot(definition.Value)
	}
	return func(items []engine.Item) {
		for i := range items {
			it := &items[i]
			switch {
			case definition.MaxTotal != nil && !it.Event.HasID: // a retry of it would look like a new event
				it.Reject(engine.MissingField)
			case definition.Value == "":
				it.Value = one
			default:
				value, err := ParseQuantity(definition, it.Event.Values[slot])
				it.Value = value
				if err != nil {
					it.Reject(engine.RejectField(definition.Value, err))
				}
			}
		}
	}, err
}

// EstimateSize is engine.Kind.EstimateSize for boards with or without a cell for each member.
func EstimateSize(hasCells bool, boardCount, memberCount int64) (int64, string) {
	if hasCells {
		return 300*boardCount + 200*memberCount, "about 200 bytes a member on each board"
	}
	return 300*boardCount + 110*memberCount, "about 110 bytes a member on each board"
}

// ReadMemberCount queues a read that adds to count the members of a board that count toward max_members.
// With stamps or records, every member has a cell. Otherwise only banned members do, and they have no rank.
func ReadMemberCount(reads *store.Reads, view *engine.View, board store.Board, options Options, count *int64) {
	add := func(n int64) { *count += n }
	hasCells := IsStamped(options.Combine, view.Definition.Ties) || HasRecords(view.Definition)
	if !hasCells || options.Cancels {
		reads.MemberCount(view.Keyspace.Key(board, store.Ranks), add)
	}
	if !options.Cancels {
		reads.FieldCount(view.Keyspace.Key(board, store.Cells), add)
	}
}

// ReadExactSum queues a read that calls found if a member's sum has a remainder.
func ReadExactSum(reads *store.Reads, remaindersKey, member string, found func(event.Quantity)) {
	reads.Field(remaindersKey, member, func(encoded string) error {
		value, err := parseRemainder(encoded)
		found(value)
		return err
	})
}

// ReadExactValue queues a read of a member's value from its cell, which holds more digits than a score.
func ReadExactValue(reads *store.Reads, cellsKey, member string, found func(int64)) {
	reads.Field(cellsKey, member, func(encoded string) error {
		cell, err := parseCell(encoded)
		found(cell.value.Units)
		return err
	})
}
