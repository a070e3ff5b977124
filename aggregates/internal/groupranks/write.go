// Package groupranks ranks the groups of a view by size, for the kinds whose boards each have one number: a total, or
// a count of members. Each window has one ranking, which is the part store.Ranks of the board with no group.
package groupranks

import (
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// storedBoardBytes is about what a board's entry in a ranking takes in Redis.
const storedBoardBytes = 110

// boardCommitBytes is about what a commit allocates to rank one board.
const boardCommitBytes = column.SortBytes + 60

// EstimateBytes returns what the rankings of boardCount boards take in Redis, which is 0 in a view without groups.
func EstimateBytes(definition *schema.View, boardCount int64) int64 {
	if len(definition.By) == 0 {
		return 0
	}
	return storedBoardBytes * boardCount
}

// getKey returns the key of the ranking that holds a board's group.
func getKey(keyspace store.Keyspace, board store.Board) string {
	board.Group = ""
	return keyspace.Key(board, store.Ranks)
}

// toScore converts a size to a score, and back. The largest group has the lowest score, so ties are in order of name.
func toScore(size int64) int64 { return -size }

// Changes collects the new sizes of one commit. Each board may be given once.
type Changes struct {
	byWindow map[store.Board]*windowChanges // the key has no group
}

type windowChanges struct {
	groups  []string
	order   []column.Ranked // Index is in groups
	removed []string
}

func (c *Changes) findWindow(board store.Board) *windowChanges {
	board.Group = ""
	if c.byWindow == nil {
		c.byWindow = map[store.Board]*windowChanges{}
	}
	window := c.byWindow[board]
	if window == nil {
		window = &windowChanges{}
		c.byWindow[board] = window
	}
	return window
}

// Set ranks a board's group at size.
func (c *Changes) Set(board store.Board, size int64) {
	window := c.findWindow(board)
	window.order = append(window.order, column.Ranked{Score: toScore(size), Index: uint32(len(window.groups))})
	window.groups = append(window.groups, board.Group)
}

// SetCount is Set for a number of members. A board with none has no rank.
func (c *Changes) SetCount(board store.Board, memberCount int64) {
	if memberCount > 0 {
		c.Set(board, memberCount)
		return
	}
	window := c.findWindow(board)
	window.removed = append(window.removed, board.Group)
}

// Write queues the changes.
func (c *Changes) Write(tx *store.Tx) {
	for board, window := range c.byWindow {
		key := getKey(tx.Keyspace, board)
		for _, group := range window.removed {
			tx.Writes.ZRem(key, group)
			tx.Writes.MarkBatchBoundary()
		}
		column.SetNameTies(window.order, func(index uint32) string { return window.groups[index] })
		column.SortDescending(window.order)
		for _, element := range window.order {
			tx.Writes.ZAdd(key, element.Score, window.groups[element.Index])
			tx.Writes.MarkBatchBoundary()
		}
	}
}

// Sizer is how a kind measures a board whose size changes only when a commit writes to it.
type Sizer struct {
	// AddWritten adds to changes the size of a board of the scope that the state has written, if that has changed.
	AddWritten func(changes *Changes, board uint32)
	// AddStored queues the reads that add to changes the size of a stored board.
	AddStored func(changes *Changes, reads *store.Reads, board store.Board)
}

// NewIndex returns the engine.Index that ranks the groups of scope, or nil if its view has none.
func NewIndex(scope *engine.Scope, sizer Sizer) engine.Index {
	if len(scope.View.Definition.By) == 0 {
		return nil
	}
	return &index{scope: scope, sizer: sizer}
}

type index struct {
	scope *engine.Scope
	sizer Sizer
}

func (*index) Add([]engine.Item) {}

func (x *index) Bytes() int { return boardCommitBytes * int(x.scope.CountBoards()) }

func (x *index) Write(tx *store.Tx) error {
	if err := x.migrate(tx); err != nil {
		return err
	}
	var changes Changes
	for board := range x.scope.ListWritten() {
		if x.scope.GetGroup(board) != column.EmptyName {
			x.sizer.AddWritten(&changes, board)
		}
	}
	changes.Write(tx)
	return nil
}

// migrate ranks some of the boards of format 1. It reads their sizes from before the commit,
// so its writes end a batch, and the commit's own replace them.
func (x *index) migrate(tx *store.Tx) error {
	boards, err := TakeUnrankedBoards(tx, x.scope.View)
	if err != nil || len(boards) == 0 {
		return err
	}
	var changes Changes
	for _, board := range boards {
		x.sizer.AddStored(&changes, tx.Reads, board)
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	changes.Write(tx)
	tx.Writes.EndBatch()
	return nil
}

func (x *index) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	var changes Changes
	for board := range task.ListChanged() {
		x.sizer.AddWritten(&changes, board)
	}
	changes.Write(tx)
	return nil
}
