package engine

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// retractedEvent rejects an event whose id a retraction lists.
var retractedEvent = &Rejection{Reason: Retracted}

// PastCommand is a stored command with its barrier: the last sequence before it in the stream that is being read.
type PastCommand struct {
	Command *Command
	Barrier uint64
}

// CommandLookup holds the forgets and retractions that follow the events which a keyspace has yet to read.
// Its writer looks each event up, and leaves out what a command would remove. A nil lookup has no commands.
type CommandLookup struct {
	forgets       []PastCommand  // by ordinal, from 1
	members       map[string]int // the ordinal of each member's last forget
	index         identity.Index
	memberCache   ordinalCache
	groupCache    ordinalCache
	forgetBarrier uint64 // of the last forget

	retractions       map[xxh3.Uint128][]PastCommand // by id, oldest first
	retractionBarrier uint64                         // of the last retraction
}

// NewCommandLookup indexes the forgets and retractions among commands, which are in order.
func NewCommandLookup(commands []PastCommand) (*CommandLookup, error) {
	l := &CommandLookup{
		forgets:     []PastCommand{{Command: &Command{}}},
		members:     map[string]int{},
		retractions: map[xxh3.Uint128][]PastCommand{},
	}
	for _, past := range commands {
		switch past.Command.Op {
		case OpForget:
			if err := l.addForget(past); err != nil {
				return nil, err
			}
		case OpRetract:
			l.addRetraction(past)
		}
	}
	return l, nil
}

func (l *CommandLookup) addForget(past PastCommand) error {
	ordinal := len(l.forgets)
	l.forgets = append(l.forgets, past)
	l.members[past.Command.Member] = ordinal
	l.forgetBarrier = past.Barrier
	return past.Command.forEachAlternative(func(fields []identity.Field, values []string) error {
		return l.index.Add(fields, values, ordinal)
	})
}

func (l *CommandLookup) addRetraction(past PastCommand) {
	for _, id := range past.Command.IDs {
		hash := event.HashID(SplitName(id, len(past.Command.IDFields)))
		l.retractions[hash] = append(l.retractions[hash], past)
	}
	l.retractionBarrier = past.Barrier
}

// ErasesRejection reports whether a later forget erases e from a list of rejected events.
func (l *CommandLookup) ErasesRejection(e *event.Event) bool {
	return l != nil && e.Sequence <= l.forgetBarrier && e.Sequence <= l.forgets[l.index.FindRejected(e.Raw)].Barrier
}

// findMemberForget returns the ordinal of the last forget that erases the member name from view, or 0.
func (l *CommandLookup) findMemberForget(view *View, name string) int {
	parts := view.Definition.MemberParts
	if parts == nil {
		return l.members[name]
	}
	return max(l.members[name], l.index.FindParts(parts, SplitName(name, len(parts))))
}

// findGroupForget returns the ordinal of the last forget that deletes the group name from view, or 0.
func (l *CommandLookup) findGroupForget(view *View, name string) int {
	by := view.Definition.By
	return l.index.FindParts(by, SplitName(name, len(by)))
}

// findCorrectionErasure returns what the forgets after the correction erase of it.
func (l *CommandLookup) findCorrectionErasure(view *View, correction *Command) erasure {
	if l == nil {
		return erasure{}
	}
	return erasure{
		member: l.forgets[l.findMemberForget(view, correction.Member)].Command.Stored > correction.Stored,
		group:  l.forgets[l.findGroupForget(view, correction.Group)].Command.Stored > correction.Stored,
	}
}

// erasure says whether later forgets erase an item's member, and delete its group.
type erasure struct{ member, group bool }

// ordinalCache holds the result of a search for each name in a dictionary.
type ordinalCache struct {
	names    column.Names
	ordinals column.Column[int32] // the ordinal plus 1, or 0 before the first search
}

func (c *ordinalCache) getOrdinal(scope *Scope, name uint32, find func(*View, string) int) int {
	if !c.names.SharesIndexesWith(&scope.Names) {
		*c = ordinalCache{names: scope.Names}
	}
	c.ordinals.Extend(int(name) + 1)
	cached := c.ordinals.At(name)
	if *cached == 0 {
		*cached = 1 + int32(find(scope.View, scope.Names.Get(name)))
	}
	return int(*cached) - 1
}

// SetCommandLookup must precede the first accumulator. lookup may hold forgets only if CanLookUpForgets is true.
func (a *Aggregator) SetCommandLookup(lookup *CommandLookup) { a.lookup = lookup }

// CanLookUpForgets reports whether leaving out a member's events gives the same answers as erasing the member later.
// It does not if those events can reject or displace the events of others, or leave a record that a forget keeps.
func (a *Aggregator) CanLookUpForgets() bool {
	definition := a.view.Definition
	if !a.traits.HoldsMembers && a.groups == nil { // a forget erases only rejected events
		return true
	}
	holdsEvents := a.traits.HoldsMembers && a.members == nil
	historical, isHistorical := a.view.Kind.(HistoricalKind)
	keepsHistory := isHistorical && historical.KeepsHistory(definition)
	return !definition.HasLimit() && !holdsEvents && !keepsHistory
}

// removeErased counts the items that a later forget erases, and returns the others.
func (c *Accumulator) removeErased(items []Item) []Item {
	l := c.aggregator.lookup
	if l == nil || len(items) == 0 {
		return items
	}
	if items[0].Event.Sequence > l.forgetBarrier {
		l.memberCache = ordinalCache{}
		l.groupCache = ordinalCache{}
		return items
	}
	keptCount := 0
	for i := range items {
		if erased := c.findErasure(&items[i]); erased != (erasure{}) {
			c.applyErased(items[i:i+1], erased)
			continue
		}
		items[keptCount] = items[i]
		keptCount++
	}
	return items[:keptCount]
}

func (c *Accumulator) findErasure(it *Item) (erased erasure) {
	a, l := c.aggregator, c.aggregator.lookup
	if a.traits.HoldsMembers {
		ordinal := l.memberCache.getOrdinal(c.scope, it.Member, l.findMemberForget)
		erased.member = it.Event.Sequence <= l.forgets[ordinal].Barrier
	}
	if a.groups != nil {
		ordinal := l.groupCache.getOrdinal(c.scope, it.Group, l.findGroupForget)
		erased.group = it.Event.Sequence <= l.forgets[ordinal].Barrier
	}
	return erased
}

// applyErased leaves of one item what remains after a forget: its count, its boards
// unless they are deleted with its group, and its part in the boards of all groups.
func (c *Accumulator) applyErased(single []Item, erased erasure) {
	it := &single[0]
	for _, period := range c.scope.View.Periods {
		c.scope.assignBoards(single, period)
		it.applied = it.applied || it.Board != NoBoard
		if !erased.group {
			c.scope.markApplied(single)
		}
		if c.aggregator.traits.MergesGroups && !erased.member {
			c.scope.assignMergedBoards(single)
			c.state.Add(single)
			c.index.Add(single)
			c.scope.markApplied(single)
		}
	}
	c.recordResult(it)
}

// rejectRetracted rejects the items whose events a later retraction lists, and records each for that command's report.
func (c *Accumulator) rejectRetracted(items []Item) {
	l := c.aggregator.lookup
	if l == nil || items[0].Event.Sequence > l.retractionBarrier {
		return
	}
	for i := range items {
		e := items[i].Event
		if !e.HasID {
			continue
		}
		retractions := l.retractions[e.ID]
		index := slices.IndexFunc(retractions, func(past PastCommand) bool { return e.Sequence <= past.Barrier })
		if index >= 0 {
			items[i].Rejection = retractedEvent
			offset := string(AppendEventOffset(nil, e.Sequence, e.Index)) + c.scope.Stream
			record := store.Scored{Member: offset, Score: retractions[index].Command.Timestamp / 1000}
			c.retracted = append(c.retracted, record)
		}
	}
}

func (c *Accumulator) writeRetracted(tx *store.Tx) {
	for _, record := range c.retracted {
		tx.Writes.ZAdd(tx.Keyspace.Retracted(), record.Score, record.Member)
		tx.Writes.MarkBatchBoundary()
	}
}
