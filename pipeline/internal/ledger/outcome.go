package ledger

import (
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/schema/event"
)

var causes = map[event.Outcome]error{
	event.Conflict: errors.New("its id was used before, for an event with other content"),
	event.Full: errors.New(
		"its id is new, and the ledger holds events.id_capacity ids: raise that, or shorten id_horizon"),
}

// GetCause explains the outcomes Conflict and Full. It returns nil for the others.
func GetCause(outcome event.Outcome) error { return causes[outcome] }

// decideOutcome tests the id before the capacity: a known id is a replay or a conflict even if the ledger is full.
func decideOutcome(isKnown, hasSameContent, isFull bool) event.Outcome {
	switch {
	case isKnown && hasSameContent:
		return event.Replay
	case isKnown:
		return event.Conflict
	case isFull:
		return event.Full
	default:
		return event.Accepted
	}
}

// Simulator is a ledger in memory whose ids never expire, for a dry run.
type Simulator struct {
	capacity     int64
	fingerprints map[xxh3.Uint128]uint64 // by id
}

// NewSimulator returns an empty ledger that holds up to capacity ids, or any number if capacity is 0.
func NewSimulator(capacity int64) *Simulator {
	return &Simulator{capacity: capacity, fingerprints: map[xxh3.Uint128]uint64{}}
}

// SetOutcomes sets the Outcome of the valid events that have an id.
func (s *Simulator) SetOutcomes(events []event.Event) {
	for _, e := range appendEventsWithID(nil, events) {
		fingerprint, isKnown := s.fingerprints[e.ID]
		isFull := s.capacity > 0 && int64(len(s.fingerprints)) >= s.capacity
		e.Outcome = decideOutcome(isKnown, fingerprint == e.Fingerprint, isFull)
		if e.Outcome == event.Accepted {
			s.fingerprints[e.ID] = e.Fingerprint
		}
	}
}
