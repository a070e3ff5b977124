// Package source reads a JetStream stream in order, and detects messages that the stream has lost.
package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/store"
)

// IDMetadataKey is the key of a stream's metadata that holds its ID, if the worker created the stream.
const IDMetadataKey = "tallyline_id"

// MaxClockLead is how far the clock of NATS may be ahead of this process's clock. A later reading is not used,
// because it would expire periods, ids and retained messages.
const MaxClockLead = 5 * time.Minute

// ErrStreamChanged means that what a reader knows of a stream may be stale. The reader must start again.
var ErrStreamChanged = errors.New("the stream or its server has changed")

// Stream is a snapshot of a stream's state, with a handle for reading single messages.
type Stream struct {
	Name          string
	ID            string // changes if the stream is created again, or is external and restored
	FirstSequence uint64 // LastSequence + 1 if the stream is empty
	LastSequence  uint64
	HasGaps       bool      // messages between FirstSequence and LastSequence were deleted
	MissingCount  uint64    // the number of sequences up to LastSequence that have no message
	FirstTime     time.Time // the timestamp of the first message; ServerTime if the stream is empty
	ServerTime    time.Time // the server's clock when the snapshot was taken
	IsExternal    bool      // the worker did not create it
	// IsRestored means that an external stream holds messages from before it was created, so it had another ID.
	IsRestored bool
	// AllowDeletes is source.allow_deletes. OpenStream leaves it unset.
	AllowDeletes bool

	handle jetstream.Stream
}

// Offset is a sequence in the stream that has the given ID.
type Offset struct {
	StreamID string `json:"stream_id"`
	Sequence uint64 `json:"sequence"`
}

// OpenStream takes a snapshot of the named stream.
func OpenStream(ctx context.Context, js jetstream.JetStream, name string) (*Stream, error) {
	handle, err := natspublish.OpenStream(ctx, js, name)
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", name, err)
	}
	info := handle.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" { // a replica answered, and its state may be stale
		return nil, fmt.Errorf("the stream %s has no leader", name)
	}
	now, err := ReadHostClock()
	if err != nil {
		return nil, err
	}
	if lead := info.TimeStamp.Sub(now); lead > MaxClockLead {
		return nil, fmt.Errorf("the clock of the NATS server of the stream %s is %s ahead of this host's; "+
			"correct whichever is wrong", name, lead.Round(time.Second))
	}
	stream := &Stream{
		Name:          name,
		ID:            info.Config.Metadata[IDMetadataKey],
		FirstSequence: info.State.FirstSeq,
		LastSequence:  info.State.LastSeq,
		HasGaps:       info.State.NumDeleted > 0,
		MissingCount:  info.State.LastSeq - info.State.Msgs,
		FirstTime:     info.State.FirstTime,
		ServerTime:    info.TimeStamp,
		handle:        handle,
	}
	if stream.ID == "" { // the worker does not write the metadata of a user's stream
		stream.ID = info.Created.UTC().Format(time.RFC3339Nano)
		stream.IsExternal = true
		stream.IsRestored = info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created)
	}
	if info.State.Msgs == 0 {
		stream.FirstSequence = stream.LastSequence + 1
		stream.FirstTime = stream.ServerTime
	}
	return stream, nil
}

// HadID reports whether the stream had the given ID at the time atNanos. A restore changes an external stream's ID
// and preserves its timestamps, so a restored stream is the one that had its name at any time since FirstTime.
func (s *Stream) HadID(id string, atNanos int64) bool {
	return s.ID == id || s.IsRestored && s.FirstTime.UnixNano() <= atNanos
}

// getStreamTime returns a time that no later message's timestamp precedes, in microseconds. For a mirror it is 0:
// a mirror keeps the timestamps of its origin however far it lags, so only its messages advance the watermark.
func (s *Stream) getStreamTime() int64 {
	if s.handle.CachedInfo().Config.Mirror != nil {
		return 0
	}
	return s.ServerTime.Add(-ClockMargin).UnixMicro()
}

// FindResumePosition returns position, unless that is within a run of messages that share a timestamp, as those
// of an atomic batch do. It then returns the position before the run, which a reader needs whole to order it.
func (s *Stream) FindResumePosition(ctx context.Context, position store.Position) (store.Position, error) {
	if position.Stored == 0 || position.Sequence >= s.LastSequence {
		return position, nil
	}
	next, err := s.FetchMessageFrom(ctx, position.Sequence+1)
	if next == nil || next.Time.UnixNano() != position.Stored {
		return position, err
	}
	before, err := s.FindLastStoredBy(ctx, position.Stored-1, position.Sequence)
	before.Command = position.Command
	return before, err
}

// IgnoreNotFound turns jetstream.ErrMsgNotFound into a nil message and a nil error.
func IgnoreNotFound(message *jetstream.RawStreamMsg, err error) (*jetstream.RawStreamMsg, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

// FetchMessageFrom returns the first message at or after sequence, or nil if there is none.
func (s *Stream) FetchMessageFrom(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	return IgnoreNotFound(s.handle.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(">")))
}

// FetchTimeAfter returns the timestamp of the first message after sequence, or ServerTime if there is none.
// The result is in microseconds.
func (s *Stream) FetchTimeAfter(ctx context.Context, sequence uint64) (int64, error) {
	next, err := s.FetchMessageFrom(ctx, sequence+1)
	if next == nil {
		return s.ServerTime.UnixMicro(), err
	}
	return next.Time.UnixMicro(), nil
}

// FetchWatermarkAfter returns a time that no message after sequence precedes, in microseconds.
func (s *Stream) FetchWatermarkAfter(ctx context.Context, sequence uint64) (int64, error) {
	next, err := s.FetchMessageFrom(ctx, sequence+1)
	if next == nil {
		return s.getStreamTime(), err
	}
	return min(next.Time.UnixMicro(), s.ServerTime.UnixMicro()) - ClockMargin.Microseconds(), nil
}

// FindLastStoredBy does a binary search for the last message whose timestamp is at most maxNanos and whose
// sequence is at most maxSequence. If there is none, it returns the position before FirstSequence.
func (s *Stream) FindLastStoredBy(ctx context.Context, maxNanos int64, maxSequence uint64) (store.Position, error) {
	found := store.Position{StreamID: s.ID, Sequence: s.FirstSequence - 1}
	high := min(maxSequence, s.LastSequence)
	for found.Sequence < high {
		middle := high - (high-found.Sequence)/2
		message, err := s.FetchMessageFrom(ctx, middle)
		if err != nil {
			return found, err
		}
		if message != nil && message.Sequence <= high && message.Time.UnixNano() <= maxNanos {
			found.Sequence = message.Sequence
			found.Stored = message.Time.UnixNano()
		} else {
			high = middle - 1
		}
	}
	return found, nil
}

// PurgeStoredBy deletes the messages whose timestamp is at most maxTime and whose sequence is at most maxSequence.
func (s *Stream) PurgeStoredBy(ctx context.Context, maxTime time.Time, maxSequence uint64) error {
	last, err := s.FindLastStoredBy(ctx, maxTime.UnixNano(), maxSequence)
	if err != nil || last.Sequence < s.FirstSequence {
		return err
	}
	return s.handle.Purge(ctx, jetstream.WithPurgeSequence(last.Sequence+1))
}

// NewCheckpoint returns a checkpoint before the oldest message. A stream that has deleted messages may delete
// more while its history is read, so the checkpoint accepts gaps up to LastSequence, and sets CompleteFrom.
func (s *Stream) NewCheckpoint() *store.Checkpoint {
	checkpoint := &store.Checkpoint{
		Position: store.Position{StreamID: s.ID, Sequence: s.FirstSequence - 1},
		Counts:   map[string]int64{},
	}
	if s.FirstSequence > 1 {
		checkpoint.CompleteFrom = s.FirstTime.UnixMicro()
	}
	if s.FirstSequence > 1 || s.HasGaps {
		checkpoint.AcceptedGapEnd = s.LastSequence
	}
	return checkpoint
}
