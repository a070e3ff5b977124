// Package distinct is the kind that estimates the number of different members. It keeps
// a HyperLogLog for each hour, day and month, so that any range is the merge of a few.
package distinct

import (
	"bytes"
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/sketches"
)

// Kind implements engine.Kind, engine.IndexedKind and groupranks.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name:         schema.KindDistinct,
	Parts:        []store.Part{store.Sketch},
	GroupIndexes: []store.Part{store.Ranks},
	MergesGroups: true,
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, _ *engine.Columns) (engine.Writer, error) {
	return writer{precision: sketches.PrecisionFor(view.Definition.Tolerance)}, nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, memberCount int64) (int64, string) {
	sketchBytes := int64(sketches.PrecisionFor(definition.Tolerance).Bytes())
	rule := fmt.Sprintf("at most %d bytes for each hour, day and month", sketchBytes)
	boardBytes := 300*boardCount + groupranks.EstimateBytes(definition, boardCount)
	return boardBytes + min(sketchBytes*boardCount, 4*memberCount), rule
}

type writer struct{ precision sketches.Precision }

func (writer) Prepare([]engine.Item) {}

func (w writer) NewState(scope *engine.Scope) engine.State {
	return &state{precision: w.precision, scope: scope}
}

// emptySketchBytes is about what a sketch with no members takes.
const emptySketchBytes = 200

// state is a sketch for each board.
type state struct {
	precision sketches.Precision
	scope     *engine.Scope
	sketches  column.Column[*sketches.Distinct] // nil for a board that has accepted no item
	byteCount int

	// Set by Load. A sketch is kept only in its encoded form, and only if it differs from the stored one.
	encoded   map[uint32][]byte
	estimates column.Column[uint64] // of the changed sketches of groups, and 0 for other boards
}

// Bytes counts the sketches twice, for their encoding.
func (s *state) Bytes() int { return s.sketches.Bytes() + 2*s.byteCount }

func (s *state) CountMembers() int {
	var count uint64
	for board := range uint32(s.sketches.Len()) {
		if sketch := *s.sketches.At(board); sketch != nil {
			estimate, _, _ := sketch.Estimate()
			count += estimate
		}
	}
	return int(count)
}

func (s *state) Add(items []engine.Item) {
	s.sketches.Extend(int(s.scope.CountBoards()))
	for i := range items {
		it := &items[i]
		if it.Board == engine.NoBoard {
			continue
		}
		sketch := s.sketches.At(it.Board)
		if *sketch == nil {
			*sketch = sketches.NewDistinct(s.precision)
			s.byteCount += emptySketchBytes
		}
		s.byteCount += (*sketch).Add(it.MemberHash)
	}
}

// Load merges each stored sketch as it arrives, so that only the changed ones stay in memory.
func (s *state) Load(tx *store.Tx) {
	s.encoded = map[uint32][]byte{}
	s.estimates.Extend(int(s.scope.CountBoards()))
	for board := range uint32(s.sketches.Len()) {
		if *s.sketches.At(board) != nil && !s.scope.IsEmpty(board) {
			key := s.scope.GetKey(board, store.Sketch)
			tx.Reads.Bytes(key, s.precision.Bytes(), func(stored []byte) error { return s.encode(board, stored) })
		}
	}
}

// encode replaces a board's sketch with the encoding of its merge with stored, which may be nil.
func (s *state) encode(board uint32, stored []byte) error {
	sketch := *s.sketches.At(board)
	*s.sketches.At(board) = nil
	if stored != nil {
		if err := sketch.Merge(stored); err != nil {
			return err
		}
	}
	encoded, err := sketch.Encode()
	if err != nil || bytes.Equal(encoded, stored) {
		return err
	}
	s.encoded[board] = encoded
	if s.scope.GetGroup(board) != column.EmptyName {
		*s.estimates.At(board), _, _ = sketch.Estimate()
	}
	return nil
}

func (s *state) Write(tx *store.Tx, board uint32) error {
	if *s.sketches.At(board) != nil {
		if err := s.encode(board, nil); err != nil {
			return err
		}
	}
	if encoded, isChanged := s.encoded[board]; isChanged {
		tx.Writes.Set(s.scope.GetKey(board, store.Sketch), string(encoded))
		delete(s.encoded, board)
	}
	return nil
}
