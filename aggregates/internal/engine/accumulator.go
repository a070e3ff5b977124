package engine

import (
	"errors"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// ErrSequentialModeRequired means that a preaggregated commit came near a limit, where
// the order of its events matters. The events must be added again, in sequential mode.
var ErrSequentialModeRequired = errors.New("a view is near a limit, and now decides event by event")

// An accumulator should be flushed at so many writes that cannot merge, or so many buffered events.
const (
	maxUnmergedWrites = 100_000
	maxBufferedEvents = 250_000
)

// Accumulator is a run of one stream's events on its way into one view.
//
// In preaggregated mode it merges each event into its boards at once, so a member's thousand events become
// one write. That is right while no limit is near, which the commit checks. In sequential mode it buffers
// the events, and the commit first loads what is stored and then decides on them one by one, in order.
type Accumulator struct {
	aggregator *Aggregator
	scope      *Scope
	state      State
	index      Index
	groupLimit groupLimit

	skippedByLedger bool
	counts          [reasonCount]int64
	rejections      RejectionLog
	decisions       decisionLog
	retracted       []store.Scored // the offsets of retracted events, by the time of their retraction

	// In sequential mode only.
	bufferedEvents event.Buffer
	bufferedItems  column.Column[Item]
	lastArrival    int64
}

// NewAccumulator returns an empty accumulator. A view with a cap is always in sequential mode.
func (a *Aggregator) NewAccumulator(stream string, sequential bool) *Accumulator {
	scope := &Scope{View: a.view, Stream: stream, Cache: a.cache, Scratch: &a.scratch}
	if sequential || a.view.Cap != nil {
		scope.Sequential = true
		scope.Scratch = &Scratch{} // its commit adds items while the next accumulator does
	}
	return a.newAccumulator(scope)
}

func (a *Aggregator) newAccumulator(scope *Scope) *Accumulator {
	c := &Accumulator{aggregator: a, scope: scope, state: a.writer.NewState(scope), groupLimit: groupLimit{view: a.view}}
	if kind, isIndexed := a.view.Kind.(IndexedKind); isIndexed {
		c.index = kind.NewIndex(scope, c.state)
	}
	if c.index == nil {
		c.index = noIndex{}
	}
	return c
}

// SetNextCommand records that command directly follows the accumulator's events.
func (c *Accumulator) SetNextCommand(command *Command) {
	c.scope.NextCommandTime = command.Stored / 1000
}

// Add takes events, which must be the last ones of those that the aggregator's Columns has loaded.
// The accumulators of different aggregators may be added to concurrently.
func (c *Accumulator) Add(events []event.Event) {
	if c.scope.Sequential {
		c.addBlocks(events, c.bufferItems)
	} else {
		c.addBlocks(events, c.applyItems)
	}
}

func (c *Accumulator) addBlocks(events []event.Event, add func([]Item)) {
	columns := c.aggregator.columns
	c.scope.Names = columns.dictionary.Snapshot()
	end := len(columns.events)
	for first := columns.findFirstRow(len(events)); first < end; first += blockLength {
		items, skippedByLedger := c.aggregator.selectItems(first, min(end, first+blockLength))
		c.skippedByLedger = c.skippedByLedger || skippedByLedger
		if len(items) > 0 {
			c.scope.EventCount += len(items)
			c.rejectRetracted(items)
			add(items)
		}
	}
}

// EventCount returns the number of events that the view has accepted into the accumulator.
func (c *Accumulator) EventCount() int { return c.scope.EventCount }

// HasPendingEvents reports whether a sender may be waiting for the commit.
func (c *Accumulator) HasPendingEvents() bool { return c.scope.EventCount > 0 || c.skippedByLedger }

// ShouldFlush reports whether to commit now: work that later events
// cannot reduce gains nothing by waiting, and can overlap the reading.
func (c *Accumulator) ShouldFlush() bool {
	return c.scope.UnmergedWrites >= maxUnmergedWrites || c.bufferedItems.Len() >= maxBufferedEvents
}

// Bytes returns the memory that the accumulator holds and that its commit will allocate.
func (c *Accumulator) Bytes() int {
	bytes := c.scope.bytes() + c.state.Bytes() + c.rejections.Bytes() + c.decisions.bytes() + c.bufferedItems.Bytes()
	bytes += c.index.Bytes()
	if _, limited := c.state.(LimitedState); limited {
		return bytes + c.bufferedEvents.Bytes()
	}
	return bytes + 3*c.bufferedEvents.Bytes() // the state is yet to be made from them, and then written
}

// bufferItems keeps items for the commit, and tells the state what it will need to load.
func (c *Accumulator) bufferItems(items []Item) {
	first := c.bufferedItems.Len()
	c.bufferedItems.Extend(first + len(items))
	validItems := items[:0]
	for i, it := range items {
		c.bufferedEvents.Add(it.Event)
		c.lastArrival = max(c.lastArrival, it.Received)
		it.Event = nil
		*c.bufferedItems.At(uint32(first + i)) = it
		if it.Rejection == nil {
			validItems = append(validItems, it)
		}
	}
	limited, isLimited := c.state.(LimitedState)
	for _, period := range c.scope.View.Periods {
		c.scope.assignBoards(validItems, period)
		if isLimited {
			limited.Expect(validItems)
		}
	}
}

// applyItems gives items to the boards of each period, and counts the results.
func (c *Accumulator) applyItems(items []Item) {
	items = c.removeErased(c.removeRejected(items))
	mergesGroups := c.aggregator.traits.MergesGroups && c.aggregator.groups != nil
	for _, period := range c.scope.View.Periods {
		c.scope.assignBoards(items, period)
		c.state.Add(items)
		c.index.Add(items)
		c.scope.markApplied(items)
		if mergesGroups {
			c.scope.assignMergedBoards(items)
			c.state.Add(items)
			c.index.Add(items)
			c.scope.markApplied(items)
		}
	}
	for i := range items {
		c.recordResult(&items[i])
	}
}

// applyInOrder is applyItems for one item at a time, under max_groups.
func (c *Accumulator) applyInOrder(items []Item) {
	for i := range items {
		it := &items[i]
		group := c.scope.Names.Get(it.Group)
		if it.Rejection == nil && !c.groupLimit.admits(group, it.Received) {
			it.Reject(tooManyGroups)
		}
		c.applyItems(items[i : i+1])
		if it.applied {
			c.groupLimit.extend(group, it.Time)
		}
	}
}

// removeRejected records the items that are rejected already, and returns the others.
func (c *Accumulator) removeRejected(items []Item) []Item {
	count := 0
	for i := range items {
		if items[i].Rejection != nil {
			c.recordResult(&items[i])
			continue
		}
		if count != i {
			items[count] = items[i]
		}
		count++
	}
	return items[:count]
}

func (c *Accumulator) recordResult(it *Item) {
	if it.applied {
		c.counts[Applied]++
	}
	reason := Applied
	if it.Rejection != nil {
		reason = it.Rejection.Reason
		c.counts[reason]++
		if it.Rejection.Cause != nil && !c.aggregator.lookup.ErasesRejection(it.Event) {
			c.rejections.Add(it.Event, reason.String(), it.Rejection.Cause)
		}
	}
	if (reason != Applied || c.scope.View.Cap != nil) && it.Event.HasID {
		c.decisions.add(c.scope.View, it, reason)
	}
}
