package scoreset

import (
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// encodedScoreBytes is about what a write takes beside the member's name.
const encodedScoreBytes = 12

var (
	overCap = &engine.Rejection{
		Reason: engine.OverCap,
		Cause:  errors.New("it would take the total past max_total"),
	}
	tooManyMembers = &engine.Rejection{
		Reason: engine.OverSize,
		Cause:  errors.New("it would add a member, and there are max_members already"),
	}
	totalOverflow = &engine.Rejection{
		Reason: engine.Overflow,
		Cause:  fmt.Errorf("the total %w", event.ErrOverflow),
	}
)

// state is the scores of all an accumulator's boards.
type state struct {
	writer     *Writer
	definition *schema.View
	scope      *engine.Scope

	scores      scoreTable // after Load, merged with the stored ones
	maxAbsDelta int64      // the furthest that any cell's sum has been from 0

	histories []*history   // one for each period that a notification rule needs
	records   *recordTable // nil unless the view has records, which then determine scores

	// Set by Load.
	boards       column.Column[boardState]
	cellsByBoard column.Partition
	stored       scoreColumn
	maxAbsStored int64
	bannedCells  map[uint32]bool
	cacheCells   []uint32 // by cell, or nil if the commit has no cache

	changes []column.Ranked // scratch for Write
}

type boardState struct {
	memberCount  int64 // toward max_members
	expiredCount int64
	isPartial    bool // max_members has rejected a member
}

func (s *state) getMember(cell uint32) string {
	return s.scope.Names.Get(s.scores.cells.GetKey(cell).Name)
}

// prefetch loads what writing cells will read.
func (s *state) prefetch(cells []uint32) {
	s.scores.extra.details.Prefetch(cells)
	s.stored.units.Prefetch(cells)
	s.stored.extra.details.Prefetch(cells)
	s.scores.cells.PrefetchNames(cells, &s.scope.Names)
}

func (s *state) CountMembers() int { return s.scores.cells.Len() }

// Bytes does not count the stored units, which take the place of the table's slots in the commit.
// It counts half of the sort, whose other half is freed before the writes are encoded.
func (s *state) Bytes() int {
	cells, detailBytes := &s.scores.cells, s.scores.extra.details.Bytes()
	writeBytes := encodedScoreBytes + s.scope.Names.GetMeanLength()
	if s.records == nil && detailBytes > 0 { // a second write, of a cell or a remainder
		writeBytes += cellBytes + writeBytes
	}
	commitBytes := writeBytes*cells.Len() + column.SortBytes/2*cells.GetLargestOwnerSize()
	if s.records != nil {
		commitBytes = s.records.bytes(commitBytes)
	}
	return s.scores.bytes() + detailBytes + s.getHistoryBytes() + commitBytes
}

func isStorable(it *engine.Item) bool { return it.Board != engine.NoBoard && !it.Expired }

func (s *state) Expect(items []engine.Item) {
	cells := s.findCells(items)
	if s.records != nil {
		s.records.linkCells(cells)
	}
}

// findCells returns the cell of each storable item, in order.
func (s *state) findCells(items []engine.Item) []uint32 {
	keys := s.scope.Scratch.Keys[:0]
	for i := range items {
		if it := &items[i]; isStorable(it) {
			keys = append(keys, column.Key{Owner: it.Board, Name: it.Member})
		}
	}
	cells := s.scope.Scratch.Indexes[:len(keys)]
	s.scores.cells.FindAll(keys, cells)
	return cells
}

func (s *state) Add(items []engine.Item) {
	cells := s.findCells(items)
	if s.records != nil {
		s.records.add(items, cells)
		return
	}
	s.scores.extra.details.Prefetch(cells)
	rule, sequential, history := s.writer.rule, s.scope.Sequential, s.findHistory(items)
	for i := range items {
		it := &items[i]
		if !isStorable(it) {
			continue
		}
		cell := cells[0]
		cells = cells[1:]
		previous, next := s.scores.get(cell), s.newScore(it)
		if !it.Replaces {
			next = rule.merge(previous, next)
		}
		if sequential {
			s.decide(it, cell, previous, next)
		} else {
			s.maxAbsDelta = max(s.maxAbsDelta, next.value.Units, -next.value.Units)
			s.scores.set(cell, next)
		}
		if history != nil {
			history.addStep(it, cell, s.scores.get(cell))
		}
	}
}

func (s *state) newScore(it *engine.Item) score {
	next := score{value: it.Value, flags: flagPresent}
	if s.writer.rule != combineSum { // only a sum keeps a remainder
		next.value.Remainder = 0
	}
	if !s.writer.stamped {
		return next
	}
	next.stamp = it.Stamp
	if next.value != (event.Quantity{}) {
		next.flags |= flagNonzero
	}
	if it.Ends && s.writer.options.Cancels {
		next.flags |= flagHidden
	}
	return next
}

// decide changes an item's cell from previous to next, or rejects the item if that would pass a limit.
func (s *state) decide(it *engine.Item, cell uint32, previous, next score) {
	if maxTotal := s.definition.MaxTotal; maxTotal != nil {
		next.value.Units = max(0, next.value.Units) // a release stops at zero
		it.Total = previous.value.Units
		if next.value.Units > *maxTotal {
			it.Reject(overCap)
			return
		}
	}
	if s.writer.rule == combineSum && next.value.Overflows() {
		it.Reject(totalOverflow)
		return
	}
	if s.definition.MaxMembers > 0 && !s.updateMemberCount(it.Board, previous, next) {
		it.Reject(tooManyMembers)
		return
	}
	s.scores.set(cell, next)
	it.Total = next.value.Units
}

// updateMemberCount reports whether max_members allows a member's change from previous to next, and if so counts it.
func (s *state) updateMemberCount(board uint32, previous, next score) bool {
	s.boards.Extend(int(board) + 1)
	target := s.boards.At(board)
	counted, counts := s.countsTowardLimit(previous), s.countsTowardLimit(next)
	switch {
	case counted == counts:
	case counted:
		target.memberCount--
	case target.memberCount < s.definition.MaxMembers:
		target.memberCount++
	default:
		target.isPartial = true
		s.scope.MarkChanged(board)
		return false
	}
	return true
}

func (s *state) countsTowardLimit(candidate score) bool {
	return candidate.has(flagPresent) && (!candidate.has(flagHidden) || !s.writer.options.Cancels)
}

func (s *state) IsNearLimit() bool {
	if s.records != nil {
		_ = s.records.mergeAll() // Write returns the error
	}
	// Two remainders can add up to one more unit.
	if s.writer.rule == combineSum && s.maxAbsDelta >= event.MaxUnits-s.maxAbsStored {
		return true
	}
	if s.definition.MaxMembers == 0 {
		return false
	}
	for board := range s.scope.CountBoards() {
		var newCount int64
		for _, cell := range s.cellsByBoard.GetIndexes(board) {
			if !s.countsTowardLimit(s.stored.get(cell)) {
				newCount++
			}
		}
		if newCount > 0 && !s.isOverall(board) && s.boards.At(board).memberCount+newCount > s.definition.MaxMembers {
			return true
		}
	}
	return false
}
