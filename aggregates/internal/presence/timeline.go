package presence

import (
	"cmp"
	"unsafe"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
)

// Cause is why a Transition happened.
type Cause uint8

// The causes, in the order in which transitions at the same time take effect.
const (
	CauseTTL Cause = iota
	CauseEvent
	CauseForget
)

// Transition is one member's change between offline and online. Transitions
// depend on the stream alone, and not on how its events are divided into commits.
type Transition struct {
	Member     string // empty for CauseForget
	Time       int64  // by the stream's clock
	Sequence   uint64 // of the event's message, for CauseEvent
	EventIndex uint32 // in that message
	order      uint32 // of the event in the accumulator
	IsOnline   bool
	Cause      Cause
}

func compareTransitions(a, b Transition) int {
	switch {
	case a.Time != b.Time:
		return cmp.Compare(a.Time, b.Time)
	case a.Cause != b.Cause:
		return cmp.Compare(a.Cause, b.Cause)
	case a.Cause == CauseEvent:
		return cmp.Compare(a.order, b.order)
	}
	return cmp.Compare(a.Member, b.Member)
}

// timedEvent is an event that may change its member's presence.
type timedEvent struct {
	event      deviceEvent
	arrival    int64 // the stream's timestamp, or that of an earlier event if that is later
	sequence   uint64
	eventIndex uint32
	device     uint32
	next       uint32 // the index of the cell's next event, or 0 if there is none
}

// eventList links one cell's events.
type eventList struct {
	first, last uint32
	isSet       bool
}

// timeline keeps an accumulator's events in order, and turns them into transitions once the stored state is known.
type timeline struct {
	timing      timing
	members     memberState
	hasLeave    bool
	events      column.Column[timedEvent]
	lists       column.Column[eventList] // by cell
	lastArrival int64
	replayer    replayer // nil until the first replay
}

// bytes counts a transition for each event.
func (t *timeline) bytes() int {
	return t.events.Bytes() + t.lists.Bytes() + int(unsafe.Sizeof(Transition{}))*t.events.Len()
}

func (t *timeline) add(items []engine.Item) {
	cells, devices := t.members.findCells(items)
	position := 0
	for i := range items {
		it := &items[i]
		if !isStorable(it) {
			continue
		}
		t.lastArrival = max(t.lastArrival, it.Received)
		t.addEvent(it, cells[position], devices[position])
		position++
	}
}

// addEvent skips a heartbeat that cannot raise the last-seen time of a member who cannot leave.
func (t *timeline) addEvent(it *engine.Item, cell, device uint32) {
	t.lists.Extend(int(cell) + 1)
	list, index := t.lists.At(cell), uint32(t.events.Len())
	if list.isSet {
		last := t.events.At(list.last)
		if !t.hasLeave && it.Value.Units <= last.event.time {
			return
		}
		last.next = index
	} else {
		*list = eventList{first: index, isSet: true}
	}
	list.last = index
	t.events.Extend(int(index) + 1)
	*t.events.At(index) = timedEvent{
		event:      deviceEvent{time: it.Time, stamp: it.Stamp, isLeave: it.Ends, isSet: true},
		arrival:    t.lastArrival,
		sequence:   it.Event.Sequence,
		eventIndex: uint32(it.Event.Index),
		device:     device,
	}
}

// replay appends to transitions those of a cell's member during span.
func (t *timeline) replay(transitions []Transition, cell uint32, span clockSpan) []Transition {
	if t.replayer == nil {
		t.replayer = t.members.newReplayer()
	}
	t.replayer.start(cell)
	member := t.members.getMember(cell)
	expiry := t.members.getStoredLastSeen(cell) + t.timing.lifetime
	isOnline := expiry > span.start
	expireBy := func(now int64) {
		if isOnline && expiry <= now {
			transitions = append(transitions, Transition{Member: member, Time: expiry, Cause: CauseTTL})
			isOnline = false
		}
	}
	t.lists.Extend(int(cell) + 1)
	list := t.lists.At(cell)
	for index, hasEvent := list.first, list.isSet; hasEvent; {
		e := t.events.At(index)
		now := max(e.arrival, span.start)
		expireBy(now)
		expiry = t.replayer.apply(e) + t.timing.lifetime
		if isOnline != (expiry > now) {
			isOnline = !isOnline
			transitions = append(transitions, Transition{
				Member: member, Time: now, IsOnline: isOnline, Cause: CauseEvent,
				Sequence: e.sequence, EventIndex: e.eventIndex, order: index,
			})
		}
		index = e.next
		hasEvent = index != 0
	}
	expireBy(span.end)
	return transitions
}
