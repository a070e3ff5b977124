package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// MaxRejectedEvents is the length of a keyspace's list of rejected events.
	MaxRejectedEvents = 10_000
	// EventOffsetBytes is the length that AppendEventOffset appends.
	EventOffsetBytes = 12

	maxRejectedBytes     = 16 << 10 // of each event; the stream has the rest
	rejectionRecordBytes = 400      // beside the event: its record, its detail and its encoding
)

// RejectedEvent is an event that was not accepted, or that a view rejected.
type RejectedEvent struct {
	Reason      string    `json:"reason"`
	Detail      string    `json:"detail"`
	View        string    `json:"view"`                   // empty when no view saw it
	Event       string    `json:"event"`                  // the original bytes
	EventBase64 []byte    `json:"event_base64,omitempty"` // set when they are not UTF-8
	Truncated   bool      `json:"truncated,omitempty"`    // the stream has the rest
	Stream      string    `json:"stream"`
	Sequence    uint64    `json:"sequence"`
	Index       int       `json:"index"` // within the message, from 0
	Received    time.Time `json:"received"`
}

// AppendEventOffset appends an event's offset in its stream, as bytes that sort in stream order.
func AppendEventOffset(target []byte, sequence uint64, index int32) []byte {
	target = binary.BigEndian.AppendUint64(target, sequence)
	return binary.BigEndian.AppendUint32(target, uint32(index))
}

// RejectionLog keeps the newest rejected events of an accumulator until they are written.
type RejectionLog struct {
	ring       []rejectionRecord
	addedCount int
	eventBytes int
}

type rejectionRecord struct {
	reason   string
	detail   string
	raw      []byte // at most one byte past maxRejectedBytes, which marks it as truncated
	sequence uint64
	index    int32
	received int64
}

// Add keeps an event, instead of the oldest if the log has MaxRejectedEvents.
func (l *RejectionLog) Add(e *event.Event, reason string, cause error) {
	if len(l.ring) < MaxRejectedEvents {
		l.ring = append(l.ring, rejectionRecord{})
	}
	record := &l.ring[l.addedCount%MaxRejectedEvents]
	l.eventBytes -= cap(record.raw)
	*record = rejectionRecord{
		reason:   reason,
		detail:   cause.Error(),
		raw:      append(record.raw[:0], e.Raw[:min(len(e.Raw), maxRejectedBytes+1)]...),
		sequence: e.Sequence,
		index:    e.Index,
		received: e.Received(),
	}
	l.eventBytes += cap(record.raw)
	l.addedCount++
}

// Bytes returns the memory that the log holds and that Write will allocate.
func (l *RejectionLog) Bytes() int { return 2*l.eventBytes + rejectionRecordBytes*len(l.ring) }

// Write adds the events to the keyspace's list, and keeps that to MaxRejectedEvents.
func (l *RejectionLog) Write(tx *store.Tx, stream string) {
	for _, record := range l.ring {
		encoded := AppendEventOffset(nil, record.sequence, record.index)
		for _, text := range []string{stream, record.reason, record.detail, string(record.raw)} {
			encoded = msgp.AppendString(encoded, text)
		}
		tx.Writes.ZAddCapped(tx.Keyspace.Rejected(), record.received, string(encoded), MaxRejectedEvents)
		tx.Writes.MarkBatchBoundary()
	}
}

// List returns the events as a reader would show them for view, without a stream and an arrival time.
func (l *RejectionLog) List(view string) []RejectedEvent {
	list := make([]RejectedEvent, len(l.ring))
	for i, record := range l.ring {
		list[i] = RejectedEvent{
			Reason:   record.reason,
			Detail:   record.detail,
			View:     view,
			Event:    string(record.raw),
			Sequence: record.sequence,
			Index:    int(record.index),
		}
	}
	return list
}

// ParseRejectedEvent decodes an entry of a keyspace's list.
func ParseRejectedEvent(entry store.Scored) (RejectedEvent, error) {
	encoded := []byte(entry.Member)
	if len(encoded) < EventOffsetBytes {
		return RejectedEvent{}, fmt.Errorf("a stored rejected event has only %d bytes", len(encoded))
	}
	rejected := RejectedEvent{
		Sequence: binary.BigEndian.Uint64(encoded),
		Index:    int(binary.BigEndian.Uint32(encoded[8:])),
		Received: time.UnixMicro(entry.Score).UTC(),
	}
	encoded = encoded[EventOffsetBytes:]
	for _, target := range []*string{&rejected.Stream, &rejected.Reason, &rejected.Detail, &rejected.Event} {
		text, rest, err := msgp.ReadStringBytes(encoded)
		if err != nil {
			return rejected, fmt.Errorf("reading a rejected event: %w", err)
		}
		*target = text
		encoded = rest
	}
	if len(rejected.Event) > maxRejectedBytes {
		rejected.Truncated = true
		rejected.Event = rejected.Event[:maxRejectedBytes]
	}
	if !utf8.ValidString(rejected.Event) {
		rejected.EventBase64 = []byte(rejected.Event)
	}
	return rejected, nil
}

// FetchLastRejected returns the newest event in the view's list of rejected events, or nil.
// It leaves any error in reads.
func (a *Aggregator) FetchLastRejected(reads *store.Reads) (last *RejectedEvent) {
	reads.EventRange(a.view.Keyspace.Rejected(), 0, 1, true, func(entry store.Scored) {
		rejected, err := ParseRejectedEvent(entry)
		reads.Fail(err)
		last = &rejected
	})
	_ = reads.Fetch()
	return last
}

// ErrRejectionEvicted means that a view's list of rejected events no longer reaches back to an event.
var ErrRejectionEvicted = errors.New("too many later events were rejected to tell whether this one was")

// FetchRejection returns the view's rejection of the only event in a stream's message, or nil if it has listed none.
// message.Stored must be the stream's timestamp.
func (a *Aggregator) FetchRejection(reads *store.Reads, stream string, message *event.Message) (*LimitDecision, error) {
	key, received := a.view.Keyspace.Rejected(), message.Received()
	var laterCount int64
	reads.Count(key, received+1, store.Highest, func(count int64) { laterCount = count })
	// Several streams, or several messages of one, may share a microsecond.
	for limit := 2; ; limit *= 8 {
		entries := reads.FetchFrom(key, received, limit)
		for _, entry := range entries {
			rejected, err := ParseRejectedEvent(entry)
			if err != nil {
				return nil, err
			}
			if rejected.Stream == stream && rejected.Sequence == message.Sequence {
				return newRejectedDecision(rejected), nil
			}
		}
		if len(entries) < limit || entries[limit-1].Score > received {
			break
		}
	}
	if laterCount >= MaxRejectedEvents {
		return nil, ErrRejectionEvicted
	}
	return nil, reads.Fetch()
}

// ForgetRejections applies a forget to a keyspace that has only rejected events, and stores its Effect.
func ForgetRejections(tx *store.Tx, command *Command) error {
	matcher, err := command.newMatcher()
	if err != nil {
		return err
	}
	var effect Effect
	deleteRejections(tx, matcher, &effect)
	writeEffect(tx, command, effect)
	return tx.Reads.Fetch()
}

// deleteRejections erases the keyspace's rejected events that belong to the matcher's member.
func deleteRejections(tx *store.Tx, matcher *identity.Matcher, effect *Effect) {
	key := tx.Keyspace.Rejected()
	tx.Reads.EventRange(key, 0, int(tx.Reads.FetchMemberCount(key)), false, func(entry store.Scored) {
		rejected, err := ParseRejectedEvent(entry)
		tx.Reads.Fail(err)
		switch matcher.MatchRejected(rejected.Event) {
		case identity.Yes:
			tx.Writes.ZRem(key, entry.Member)
			tx.Writes.MarkBatchBoundary()
			effect.Rejections++
		case identity.Unknown:
			effect.UnidentifiedRejections++
		case identity.No:
		}
	})
	_ = tx.Reads.Fetch() // the caller's Fetch returns the error
}
