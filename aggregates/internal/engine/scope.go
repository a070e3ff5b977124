package engine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// boardCommitBytes is about what a commit allocates for a board: its keys, commands and directory entries.
const boardCommitBytes = 130

// Scope is what a State knows about its accumulator: the view, the names, and the boards.
// A board is one group's data for one window. Boards have indexes from 0, in order of first use.
type Scope struct {
	View   *View
	Stream string
	Names  column.Names
	// Sequential means that items are added one at a time, after Load.
	Sequential bool
	// EventCount is the number of events that the view has accepted into the accumulator.
	EventCount int
	// UnmergedWrites is for the State to count writes that no later event can merge with.
	UnmergedWrites int
	// Watermark is set for the commit: every older message of every stream has been read.
	Watermark int64
	// ExpiryDelay is subtracted from Watermark to decide what has expired, while an Observer still needs it.
	ExpiryDelay int64
	// NextCommandTime is the time of the command that directly follows the accumulator's events, or 0.
	NextCommandTime int64
	// Cache is the budget for a cache that outlives the commit, or nil if there may be none.
	Cache *CacheBudget
	// Scratch may be used within one call of Add or Expect.
	Scratch *Scratch

	windows  []window
	byPeriod []periodWindows
	boards   column.ValueTable[board] // the owner is a window, and the name a group
}

// Scratch is space for one lookup for each item of a block.
type Scratch struct {
	Keys    [blockLength]column.Key
	Indexes [blockLength]uint32
}

// periodWindows lists the windows of one period.
type periodWindows struct {
	period  schema.Period
	indexes []uint32 // in Scope.windows, in order of time
}

type window struct {
	bounds      calendar.Window
	closingTime int64
	expiry      int64
	late        *Rejection // nil until an event needs it
}

type board struct {
	latest   int64 // if accepted: the time of the latest item
	accepted bool  // it has accepted an item
	changed  bool
	listed   bool // it is in the view's directory
	empty    bool // it is known to have nothing stored
}

// CountBoards returns the number of boards.
func (s *Scope) CountBoards() uint32 { return uint32(s.boards.Len()) }

// GetBoardID returns the stored identity of a board.
func (s *Scope) GetBoardID(board uint32) store.Board {
	return IdentifyBoard(s.GetWindow(board), s.Names.Get(s.GetGroup(board)))
}

// GetWindow returns a board's window.
func (s *Scope) GetWindow(board uint32) calendar.Window {
	return s.windows[s.boards.GetKey(board).Owner].bounds
}

// GetGroup returns the index of a board's group in Names.
func (s *Scope) GetGroup(board uint32) uint32 { return s.boards.GetKey(board).Name }

// GetKey returns the Redis key of one part of a board.
func (s *Scope) GetKey(board uint32, part store.Part) string {
	return s.View.Keyspace.Key(s.GetBoardID(board), part)
}

// ListKeys returns the Redis key of one part of every board.
func (s *Scope) ListKeys(part store.Part) []string {
	keys := make([]string, s.CountBoards())
	for board := range s.CountBoards() {
		keys[board] = s.GetKey(board, part)
	}
	return keys
}

// IsEmpty reports whether a board is known to have nothing stored, so that Load can skip it.
func (s *Scope) IsEmpty(board uint32) bool { return s.boards.GetValue(board).empty }

// MarkChanged makes the commit write a board that has accepted no item.
func (s *Scope) MarkChanged(board uint32) { s.boards.GetValue(board).changed = true }

// NewCellTable returns a table for keys of a board and a member.
func (s *Scope) NewCellTable() column.Table { return column.Table{Stride: uint32(len(s.View.Periods))} }

func (s *Scope) bytes() int {
	return s.boards.Bytes() + boardCommitBytes*s.boards.Len()
}

// HasChanged reports whether the accumulator changes a board.
func (s *Scope) HasChanged(board uint32) bool { return s.boards.GetValue(board).changed }

// IsExpired reports whether a board has expired by the watermark.
func (s *Scope) IsExpired(board uint32) bool {
	return s.windows[s.boards.GetKey(board).Owner].expiry <= s.Watermark-s.ExpiryDelay
}

// ListWritten returns the boards that the commit writes.
func (s *Scope) ListWritten() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for board := range s.CountBoards() {
			if s.needsWrite(board) && !yield(board) {
				return
			}
		}
	}
}

// needsWrite reports whether a board has changed, and has not expired.
func (s *Scope) needsWrite(board uint32) bool {
	return s.HasChanged(board) && !s.IsExpired(board)
}

// findWindow returns the index of the window of period that contains timestamp.
func (s *Scope) findWindow(period schema.Period, timestamp int64) uint32 {
	listed := s.findPeriodWindows(period)
	known := listed.indexes
	position, _ := slices.BinarySearchFunc(known, timestamp, func(index uint32, timestamp int64) int {
		return cmp.Compare(s.windows[index].bounds.End-1, timestamp)
	})
	if position < len(known) && s.windows[known[position]].bounds.Contains(timestamp) {
		return known[position]
	}
	bounds := s.View.Calendar.FindWindow(period, timestamp)
	index := uint32(len(s.windows))
	added := window{bounds: bounds, closingTime: s.View.GetClosingTime(bounds), expiry: s.View.GetExpiry(bounds)}
	s.windows = append(s.windows, added)
	listed.indexes = slices.Insert(known, position, index)
	return index
}

func (s *Scope) findPeriodWindows(period schema.Period) *periodWindows {
	for i := range s.byPeriod {
		if s.byPeriod[i].period == period {
			return &s.byPeriod[i]
		}
	}
	s.byPeriod = append(s.byPeriod, periodWindows{period: period})
	return &s.byPeriod[len(s.byPeriod)-1]
}

// findBoard returns the index of a group's board in a window.
func (s *Scope) findBoard(window, group uint32) uint32 {
	return s.boards.Find(column.Key{Owner: window, Name: group})
}

// assignBoards sets each item's Board for period, or rejects the item if that window had closed when it arrived.
// Consecutive items with the same window and group share one lookup.
func (s *Scope) assignBoards(items []Item, period schema.Period) {
	keys, keyCount := s.Scratch.Keys[:], 0
	var current *window
	var windowIndex uint32
	for i := range items {
		it := &items[i]
		if current == nil || !current.bounds.Contains(it.Time) {
			windowIndex = s.findWindow(period, it.Time)
			current = &s.windows[windowIndex]
		}
		if key := (column.Key{Owner: windowIndex, Name: it.Group}); keyCount == 0 || key != keys[keyCount-1] {
			keys[keyCount] = key
			keyCount++
		}
		it.Board = uint32(keyCount - 1)
		if it.Received >= current.closingTime {
			it.Reject(current.getLateRejection())
		}
	}
	boards := s.Scratch.Indexes[:]
	s.boards.FindAll(keys[:keyCount], boards)
	for i := range items {
		if it := &items[i]; it.Board != NoBoard {
			it.Board = boards[it.Board]
		}
	}
	if period.IsRolling() {
		rejectExpired(items, calendar.NewRolling(period))
	}
}

// FindMergedBoard returns the board of all groups in the same window as board, and adds it to the scope if it is new.
func (s *Scope) FindMergedBoard(board uint32) uint32 {
	return s.findBoard(s.boards.GetKey(board).Owner, column.EmptyName)
}

// assignMergedBoards moves each item that has a board to the board of all groups in the same window.
func (s *Scope) assignMergedBoards(items []Item) {
	for i := range items {
		if it := &items[i]; it.Board != NoBoard {
			it.Board = s.FindMergedBoard(it.Board)
		}
	}
}

// markApplied records that each item that still has a board was merged into it.
func (s *Scope) markApplied(items []Item) {
	for i := range items {
		if it := &items[i]; it.Board != NoBoard {
			it.applied = true
			target := s.boards.GetValue(it.Board)
			target.changed = true
			if !target.accepted || it.Time > target.latest {
				target.accepted = true
				target.latest = it.Time
			}
		}
	}
}

func (w *window) getLateRejection() *Rejection {
	if w.late == nil {
		cause := fmt.Errorf("its %s was past keep when it arrived", w.bounds.Period)
		if w.closingTime < w.expiry {
			cause = fmt.Errorf("its %s had closed when it arrived: see close_after", w.bounds.Period)
		}
		w.late = &Rejection{Reason: Late, Cause: cause}
	}
	return w.late
}
