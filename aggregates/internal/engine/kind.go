// Package engine is what all kinds of view share on the write path: filters, groups, periods,
// expiry, limits, counts and rejections. It reaches a kind only through the interfaces in this file.
package engine

import (
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Kind is one kind of view. Its package also holds the kind's reads.
type Kind interface {
	// Describe returns the kind's fixed properties.
	Describe() Traits
	// NewWriter prepares to write one view, and adds the fields that the kind reads to columns.
	NewWriter(view *View, columns *Columns) (Writer, error)
	// EstimateSize returns the bytes that boardCount boards with memberCount members in all
	// take in Redis, and the rule in words.
	EstimateSize(definition *schema.View, boardCount, memberCount int64) (bytes int64, rule string)
}

// Traits is the fixed properties of a kind.
type Traits struct {
	Name string
	// Parts lists the keys that a board may have.
	Parts []store.Part
	// GroupIndexes lists the parts of a window's board with no group that are sorted sets of that window's groups.
	// Deleting a group's board removes the group from each.
	GroupIndexes []store.Part
	// MergesGroups also keeps boards of all groups together, as the group "".
	MergesGroups bool
	// HoldsMembers means that forget can erase a member. The kind's State is a CommandState.
	HoldsMembers bool
	// RanksMembers means that ban, unban and set apply. The kind's State is also a LimitedState.
	RanksMembers bool
}

// ExpiringKind is a Kind whose data expires by a rule of its own, and not by keep.
type ExpiringKind interface {
	// GetGroupExpiry returns when a group whose latest event has the time latest has no data left.
	GetGroupExpiry(definition *schema.View, latest int64) int64
}

// BoundedKind is a Kind whose accuracy falls as it fills.
type BoundedKind interface {
	// GetFullness returns the used share of the view's capacity, and a warning if it is exceeded.
	GetFullness(definition *schema.View, state store.State) (fullness float64, warning string)
}

// CappedKind is a Kind whose views may bound a total.
type CappedKind interface {
	// GetCap returns the highest total in units, or nil if the view has none.
	// A view with a cap is always in sequential mode, and stores its decision on each event.
	GetCap(definition *schema.View) *int64
}

// HistoricalKind is a Kind whose views may record their past states, which a forget does not change.
type HistoricalKind interface {
	// KeepsHistory reports whether a view has such records.
	KeepsHistory(definition *schema.View) bool
}

// IndexedKind is a Kind that derives data from its boards, such as a ranking of its groups.
type IndexedKind interface {
	// NewIndex returns the index of one accumulator's state, or nil if the view needs none.
	NewIndex(scope *Scope, state State) Index
}

// Index follows a State. Its reads see what was stored before the transaction.
type Index interface {
	// Add is called after State.Add, with the same items.
	Add(items []Item)
	// Write is called once in each commit, after the state has written its boards.
	Write(tx *store.Tx) error
	// ApplyCommand is called after CommandState.ApplyCommand.
	ApplyCommand(tx *store.Tx, task *CommandTask) error
	// Bytes returns the memory that the index holds and that its commit will allocate.
	Bytes() int
}

// noIndex is the Index of a view that has none.
type noIndex struct{}

func (noIndex) Add([]Item)                                 {}
func (noIndex) Write(*store.Tx) error                      { return nil }
func (noIndex) ApplyCommand(*store.Tx, *CommandTask) error { return nil }
func (noIndex) Bytes() int                                 { return 0 }

// Writer is a kind's write path for one view.
type Writer interface {
	// Prepare reads the kind's own fields into items, and calls Reject on those that lack a usable one.
	Prepare(items []Item)
	// NewState returns the empty state of one accumulator.
	NewState(scope *Scope) State
}

// RankedWriter is the Writer of a kind with RanksMembers.
type RankedWriter interface {
	// ParseScore returns the Value of the item with which a correction sets the score text.
	ParseScore(text string) (event.Quantity, error)
}

// RollingWriter is the Writer of a kind that takes rolling periods. Its State is a LinkedState.
type RollingWriter interface {
	// FetchExpiredMembers returns up to limit members of the boards of period that have a step before firstStep.
	FetchExpiredMembers(reads *store.Reads, period schema.Period, firstStep int64, limit int) []GroupMember
}

// State is the data that one accumulator has gathered for all its boards.
// A commit calls Load once, fetches the reads, and then calls Write for each changed board.
type State interface {
	// Add merges each item into its Board, and skips those whose Board is NoBoard.
	Add(items []Item)
	// Load queues the reads that Write needs.
	Load(tx *store.Tx)
	// Write merges a board with what was loaded, and queues the writes.
	Write(tx *store.Tx, board uint32) error
	// CountMembers returns the number of members, summed over the boards.
	CountMembers() int
	// Bytes returns the memory that the state holds and that its commit will allocate.
	Bytes() int
}

// LimitedState is a State whose Add may reject an item because of what is stored.
// In sequential mode the order of calls is Expect, Load, Add and Write.
type LimitedState interface {
	// Expect makes Load read what Add will need for items.
	Expect(items []Item)
	// IsNearLimit reports, after Load, whether sequential mode might have rejected an item that Add merged.
	IsNearLimit() bool
}

// CommandState is a State that an operator's command can change.
type CommandState interface {
	// ApplyCommand applies a ban, an unban or a forget to the boards in the scope.
	ApplyCommand(tx *store.Tx, task *CommandTask) error
}

// LinkedState is the State of a view with rolling or overall boards, which
// have data about a board's members outside that board. It is also a MemberState.
type LinkedState interface {
	// ExpireCells removes from the cells of rolling boards the steps that have left by the scope's watermark.
	ExpireCells(tx *store.Tx, cells []column.Key) error
	// EraseCells applies a forget to a scope of overall boards and of boards that are being deleted.
	// The task has every member of the latter.
	EraseCells(tx *store.Tx, task *CommandTask) error
}

// MemberState is the CommandState of a kind that has a member field.
type MemberState interface {
	// ScanMembers calls found at least once for each stored member of each board in the scope.
	ScanMembers(reads *store.Reads, found func(board int, member string))
}

// RankedState is the State of a kind with RanksMembers.
type RankedState interface {
	// GetScore returns, after Load, the score of a member that Expect was told of.
	GetScore(board, member uint32) (units int64, exists bool)
}

// Observer adds a view's notifications to its transactions.
type Observer interface {
	// NeedsHistory reports whether the State must keep the effect of each event on the boards of period.
	NeedsHistory(period schema.Period) bool
	// ObserveCommit is called once state is loaded, and must call writeBoards. It may first set scope.ExpiryDelay.
	ObserveCommit(tx *store.Tx, scope *Scope, state State, end store.Position, writeBoards func(*store.Tx) error) error
	// ObserveCommand is called before a command is applied.
	ObserveCommand(tx *store.Tx, command *Command) error
}
