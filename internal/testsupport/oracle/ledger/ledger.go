// Package ledger models the outcome of each event: its validation, and the ledger of each stream's ids.
package ledger

import (
	"fmt"
	"hash/maphash"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
)

// Model counts the outcomes of the events of all streams.
type Model struct {
	config       schema.Events
	streams      map[int]*streamLedger // by stream number
	counts       aggregates.EventCounts
	ambiguityErr error
}

// New returns a model that has seen no event.
func New(config schema.Events) *Model {
	return &Model{config: config, streams: map[int]*streamLedger{}}
}

// SetIDCapacity changes events.id_capacity for later events. 0 means no bound.
func (m *Model) SetIDCapacity(capacity int64) { m.config.IDCapacity = capacity }

// GetCounts returns the number of events with each outcome.
func (m *Model) GetCounts() aggregates.EventCounts { return m.counts }

// Err returns an error once the product's guarantees allow more than one result for the events so far.
func (m *Model) Err() error { return m.ambiguityErr }

// streamLedger holds the ids of one stream.
type streamLedger struct {
	records       map[uint64]idRecord
	firstReceived int64
}

// idRecord describes the first event that had an id.
type idRecord struct {
	contentHash uint64
	received    int64
}

var contentSeed = maphash.MakeSeed()

// AcceptEvent counts the event's outcome, and reports whether the event is accepted.
// received is when the stream stored it, in Unix microseconds.
func (m *Model) AcceptEvent(stream int, e *testevent.Event, received int64) bool {
	if m.isInvalid(e, received) {
		m.counts.Invalid++
		return false
	}
	switch {
	case m.config.ID == nil:
	case e.ID == 0:
		m.counts.WithoutID++
	default:
		isRecorded := m.recordID(stream, e, received)
		if !isRecorded {
			return false
		}
	}
	m.counts.Accepted++
	return true
}

func (m *Model) isInvalid(e *testevent.Event, received int64) bool {
	defect := e.Defect
	maxTime := received + m.config.MaxClockSkew.Microseconds()
	return defect == testevent.Truncated || defect == testevent.NotObject ||
		defect == testevent.EmptyID && m.config.ID != nil ||
		m.config.Time != "" && (defect == testevent.BadTime || e.Time == 0 || e.Time > maxTime)
}

// recordID stores the event's id and returns true, or counts a replay, a conflict or a full ledger and returns false.
func (m *Model) recordID(stream int, e *testevent.Event, received int64) bool {
	l := m.streams[stream]
	if l == nil {
		l = &streamLedger{records: map[uint64]idRecord{}, firstReceived: received}
		m.streams[stream] = l
	}
	id := e.ID
	horizon := m.config.IDHorizon.Microseconds()
	content := *e
	content.Origin = "" // a header is not content
	contentHash := maphash.Comparable(contentSeed, content)
	record, exists := l.records[id]
	age := received - record.received
	switch {
	case exists && age > horizon+horizon/4:
		delete(l.records, id)
		exists = false
	case exists && age > horizon:
		m.ambiguityErr = fmt.Errorf("id %x repeats just after id_horizon, where either outcome is correct", id)
	}
	switch {
	case exists && record.contentHash == contentHash:
		m.counts.Replay++
	case exists:
		m.counts.Conflict++
	case m.config.IDCapacity > 0 && int64(len(l.records)) >= m.config.IDCapacity:
		if received-l.firstReceived > horizon {
			m.ambiguityErr = fmt.Errorf("id %x reached a full ledger whose oldest ids may or may not have expired", id)
		}
		m.counts.Full++
	default:
		l.records[id] = idRecord{contentHash, received}
		return true
	}
	return false
}
