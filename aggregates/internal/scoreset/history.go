package scoreset

import (
	"cmp"
	"iter"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema"
)

// history records each event's effect on the boards of one period, for a notification rule.
//
// It holds the cell's score within the accumulator after each event. Merging is associative, so the member's score
// after that event is the merge of the stored score with it, and no event is aggregated twice.
type history struct {
	period   schema.Period
	steps    column.Column[historyStep]
	scores   scoreColumn // by step
	messages column.Column[historyMessage]
}

type historyStep struct {
	cell       uint32
	eventIndex int32
}

type historyMessage struct {
	sequence  uint64
	received  int64
	stepCount int
}

// findHistory returns the history of the period that items are being added to, or nil if no rule needs it.
func (s *state) findHistory(items []engine.Item) *history {
	observer := s.scope.View.Observer
	if observer == nil {
		return nil
	}
	for i := range items {
		if it := &items[i]; isStorable(it) && !it.Replaces {
			period := s.scope.GetWindow(it.Board).Period
			isMerged := it.Group != s.scope.GetGroup(it.Board)
			if isMerged || !observer.NeedsHistory(period) {
				return nil
			}
			if s.getHistory(period) == nil {
				s.histories = append(s.histories, &history{period: period})
			}
			return s.getHistory(period)
		}
	}
	return nil
}

func (s *state) getHistory(period schema.Period) *history {
	for _, h := range s.histories {
		if h.period == period {
			return h
		}
	}
	return nil
}

func (s *state) getHistoryBytes() int {
	total := 0
	for _, h := range s.histories {
		total += h.steps.Bytes() + h.scores.units.Bytes() + h.scores.extra.details.Bytes() + h.messages.Bytes()
	}
	return total
}

// addStep records that an item has left its cell with the score next.
func (h *history) addStep(it *engine.Item, cell uint32, next score) {
	messageCount := h.messages.Len()
	if messageCount == 0 || h.messages.At(uint32(messageCount-1)).sequence != it.Event.Sequence {
		messageCount++
		h.messages.Extend(messageCount)
		*h.messages.At(uint32(messageCount - 1)) = historyMessage{sequence: it.Event.Sequence, received: it.Received}
	}
	h.messages.At(uint32(messageCount-1)).stepCount++
	index := uint32(h.steps.Len())
	h.steps.Extend(int(index) + 1)
	*h.steps.At(index) = historyStep{cell: cell, eventIndex: it.Event.Index}
	h.scores.set(index, next)
}

// Value is a member's score, if it has one. A cancelled member has none, and a banned member has.
type Value struct {
	Units  int64
	Exists bool
}

// Change is what one event did to one member's score on one board.
type Change struct {
	Board, Member uint32 // indexes in the scope
	Before, After Value
	IsBanned      bool

	Received   int64
	Sequence   uint64
	EventIndex int32
}

// ListChanges returns the changes to the boards of period for which isRelevant is true, in stream order.
// engineState must be of this package, be loaded, and have an observer that needs the history of period.
func ListChanges(
	engineState engine.State, period schema.Period, isRelevant func(before, after Value) bool,
) iter.Seq[Change] {
	s := engineState.(*state)
	return func(yield func(Change) bool) {
		h := s.getHistory(period)
		if h == nil {
			return
		}
		replay := &historyReplay{state: s, history: h, isRelevant: isRelevant}
		replay.values = make([]Value, s.scores.cells.Len())
		for cell := range uint32(s.stored.units.Len()) {
			replay.values[cell] = s.toValue(s.stored.get(cell))
		}
		var first uint32
		for index := range uint32(h.messages.Len()) {
			message := h.messages.At(index)
			end := first + uint32(message.stepCount)
			if !replay.replayMessage(message, first, end, yield) {
				return
			}
			first = end
		}
	}
}

func (s *state) toValue(current score) Value {
	if !s.countsTowardLimit(current) {
		return Value{}
	}
	return Value{Units: current.value.Units, Exists: true}
}

type historyReplay struct {
	state      *state
	history    *history
	isRelevant func(before, after Value) bool
	values     []Value // by cell, after the steps so far
}

// replayMessage yields the changes of the steps from first to end, and reports whether to continue.
func (r *historyReplay) replayMessage(message *historyMessage, first, end uint32, yield func(Change) bool) bool {
	s, h := r.state, r.history
	var lastSteps map[historyStep]uint32 // a for_each view has a step for each element, and only the last one counts
	if s.definition.ForEach != "" {
		lastSteps = make(map[historyStep]uint32, end-first)
		for index := first; index < end; index++ {
			lastSteps[*h.steps.At(index)] = index
		}
	}
	for index := first; index < end; index++ {
		step := *h.steps.At(index)
		if lastSteps != nil && lastSteps[step] != index {
			continue
		}
		current := h.scores.get(index)
		if !s.scope.Sequential {
			current = s.writer.rule.merge(s.getExactStored(step.cell), current)
		}
		before, after := r.values[step.cell], s.toValue(current)
		r.values[step.cell] = after
		if before == after || !r.isRelevant(before, after) {
			continue
		}
		key := s.scores.cells.GetKey(step.cell)
		change := Change{
			Board: key.Owner, Member: key.Name, Before: before, After: after, IsBanned: s.bannedCells[step.cell],
			Received: message.received, Sequence: message.sequence, EventIndex: step.eventIndex,
		}
		if !yield(change) {
			return false
		}
	}
	return true
}

// Arrivals is the stream's timestamps of the first and the last event on a board.
type Arrivals struct{ First, Last int64 }

// ListArrivals returns the Arrivals of each board of period, by index. A board that the accumulator
// derives from other boards has those of all events. engineState is as for ListChanges.
func ListArrivals(engineState engine.State, period schema.Period) []Arrivals {
	s := engineState.(*state)
	arrivals, h := make([]Arrivals, s.scope.CountBoards()), s.getHistory(period)
	if h == nil {
		return arrivals
	}
	var all Arrivals
	var step uint32
	for index := range uint32(h.messages.Len()) {
		message := h.messages.At(index)
		all.add(message.received)
		for range message.stepCount {
			arrivals[s.scores.cells.GetKey(h.steps.At(step).cell).Owner].add(message.received)
			step++
		}
	}
	for board := range arrivals {
		arrivals[board] = cmp.Or(arrivals[board], all)
	}
	return arrivals
}

func (a *Arrivals) add(received int64) {
	a.First = cmp.Or(a.First, received)
	a.Last = max(a.Last, received)
}
