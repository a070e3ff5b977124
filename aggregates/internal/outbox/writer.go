package outbox

import (
	"encoding/json"

	"github.com/tinylib/msgp/msgp"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/store"
)

// maxListBytes bounds the lists of a notification, so that it fits in a NATS message of the default 1 MiB.
const maxListBytes = 512 << 10

// Bounds is what the control stream says about a rule.
type Bounds struct {
	// Start is the stream time at which the rule was added. It announces only what happens later.
	Start int64
	// Cursor is a position up to which the relay has stored the rule's notifications.
	Cursor Position
	// Now is the stream time at which the bounds were read.
	Now int64
}

// GetFloor returns a time through which the rule has nothing left to announce.
func (b Bounds) GetFloor() int64 { return max(b.Start, b.Cursor.Time-1) }

// Cause is the event that caused a notification.
type Cause struct {
	Received int64 // the stream's timestamp, in microseconds
	Sequence uint64
	Index    int32 // in the message
}

// Transition is a member's change between offline and online. If its ttl has passed, Cause has only the time.
type Transition struct {
	Group, Member string
	IsOnline      bool
	Cause         Cause
}

// Writer adds to one rule's outbox in one transaction.
type Writer struct {
	Rule   Rule
	Bounds Bounds
	// Progress is the stored one, until SetProgress.
	Progress Progress

	tx        *store.Tx
	key       string
	clock     int64 // the latest result of AdvanceClock
	lastCause Cause
	ordinal   uint32 // among the notifications of lastCause
	byteCount int
}

// NewWriter returns the writer of rule in tx.
func NewWriter(tx *store.Tx, rule Rule, bounds Bounds) (*Writer, error) {
	progress, err := rule.GetProgress(tx.State)
	key := rule.View.Keyspace.Outbox(rule.Definition.Name)
	return &Writer{Rule: rule, Bounds: bounds, Progress: progress, tx: tx, key: key, clock: progress.Time}, err
}

// AdvanceClock returns timestamp, or the latest earlier argument or the progress if that is later. So an event's
// notification is after all that the relay may have read, even if the stream's clock has gone back.
func (w *Writer) AdvanceClock(timestamp int64) int64 {
	w.clock = max(w.clock, timestamp)
	return w.clock
}

// AddForEvent adds the notification that fill completes, unless it is history.
// The calls must be in stream order. idParts tell apart the notifications of one event and group.
func (w *Writer) AddForEvent(cause Cause, group string, fill func(*Notification), idParts ...any) {
	timestamp := w.AdvanceClock(cause.Received)
	if timestamp <= w.Bounds.GetFloor() {
		return
	}
	w.ordinal++
	if cause != w.lastCause {
		w.lastCause = cause
		w.ordinal = 0
	}
	n := w.Rule.NewNotification(timestamp, group, append(idParts, cause.Received, cause.Sequence, cause.Index)...)
	fill(n)
	w.add(Position{Time: timestamp, Sequence: cause.Sequence, Rank: uint64(cause.Index)<<32 | uint64(w.ordinal)}, n)
}

// AddAtTime adds a notification that no single event caused. Those with the same timestamp are ordered by their ID.
func (w *Writer) AddAtTime(timestamp int64, n *Notification) {
	w.add(Position{Time: timestamp, Rank: xxh3.HashString(n.ID)}, n)
}

func (w *Writer) add(position Position, n *Notification) {
	n.truncateLists()
	payload, err := json.Marshal(n)
	w.tx.Reads.Fail(err)
	w.byteCount += len(payload)
	w.tx.Writes.ZAdd(w.key, position.Time, position.encodeEntry(payload))
	w.tx.Writes.MarkBatchBoundary()
}

// truncateLists drops the last of Entries, and then of Entered and Left, until their JSON is within maxListBytes.
func (n *Notification) truncateLists() {
	remainingBytes := maxListBytes
	n.Entries = truncateList(n, n.Entries, &remainingBytes)
	n.Entered = truncateList(n, n.Entered, &remainingBytes)
	n.Left = truncateList(n, n.Left, &remainingBytes)
}

func truncateList[T any](n *Notification, list []T, remainingBytes *int) []T {
	for i, element := range list {
		encoded, _ := json.Marshal(element) // the caller's Marshal returns the same error
		*remainingBytes -= len(encoded) + 1
		if *remainingBytes < 0 {
			n.IsTruncated = true
			return list[:i]
		}
	}
	return list
}

// Bytes returns the size of the notifications added so far.
func (w *Writer) Bytes() int { return w.byteCount }

// Timer is a notification about a member that is added ahead of its time, and can be removed until then.
// Its entry holds only the names and a hash, so that every release can compute the entry to remove.
type Timer struct {
	Time          int64
	Group, Member string
}

func (t Timer) encodeEntry() string {
	payload := msgp.AppendString(msgp.AppendString(nil, t.Group), t.Member)
	return Position{Rank: xxh3.HashSeed(payload, uint64(t.Time))}.encodeEntry(payload)
}

// AddTimer adds timer, unless it is history.
func (w *Writer) AddTimer(timer Timer) {
	if timer.Time > w.Bounds.GetFloor() {
		w.tx.Writes.ZAdd(w.key, timer.Time, timer.encodeEntry())
		w.tx.Writes.MarkBatchBoundary()
	}
}

// RemoveTimer removes timer, whose Time must be after the clock.
func (w *Writer) RemoveTimer(timer Timer) {
	w.tx.Writes.ZRem(w.key, timer.encodeEntry())
	w.tx.Writes.MarkBatchBoundary()
}

// SetProgress stores progress. It must follow the writes that it accounts for.
func (w *Writer) SetProgress(progress Progress) {
	if progress != w.Progress {
		w.Progress = progress
		w.tx.SetText(store.GetProgressField(w.Rule.Definition.Name), progress.encode())
	}
}

// AdvanceProgress stores that the outbox is complete through timestamp or the clock, and the message sequence.
func (w *Writer) AdvanceProgress(timestamp int64, sequence uint64) {
	w.SetProgress(Progress{Time: w.AdvanceClock(timestamp), Sequence: sequence})
}
