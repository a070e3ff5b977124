package source

import (
	"context"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
)

// LossError means that a stream no longer holds events that a view needs.
// The worker stops, because the view's totals would otherwise be wrong.
type LossError struct {
	Stream string
	Detail string // completes the sentence "the stream NAME ..."
}

// NewLossError formats the error's Detail like fmt.Sprintf.
func NewLossError(stream, format string, args ...any) *LossError {
	return &LossError{Stream: stream, Detail: fmt.Sprintf(format, args...)}
}

// Describe returns the loss without the remedy.
func (e *LossError) Describe() string { return fmt.Sprintf("the stream %s %s", e.Stream, e.Detail) }

func (e *LossError) Error() string {
	return e.Describe() + ". Restore it from a backup, or go on without those events: `worker accept-gap`"
}

func newGapError(stream string, first, last uint64) *LossError {
	return NewLossError(stream,
		"is missing the unread messages %d to %d, which were purged, trimmed or deleted", first, last)
}

// CheckContinuity returns a *LossError unless reading can resume at checkpoint with no unaccepted gap
// before FirstSequence.
func (s *Stream) CheckContinuity(ctx context.Context, checkpoint *store.Checkpoint) error {
	if err := s.CheckHistory(ctx, checkpoint.Position); err != nil {
		return err
	}
	if !s.AllowDeletes && s.FirstSequence-1 > max(checkpoint.Sequence, checkpoint.AcceptedGapEnd) {
		return newGapError(s.Name, checkpoint.Sequence+1, s.FirstSequence-1)
	}
	return nil
}

// CheckHistory returns a *LossError unless the message at position is the one that was read there.
// If the stream still holds a message at that sequence, its timestamp decides; otherwise the stream's ID does.
func (s *Stream) CheckHistory(ctx context.Context, position store.Position) error {
	isRecreated := s.IsRecreatedSince(position)
	matches := !isRecreated && s.LastSequence >= position.Sequence
	if position.Stored != 0 && position.Sequence >= s.FirstSequence && position.Sequence <= s.LastSequence {
		message, err := IgnoreNotFound(s.handle.GetMsg(ctx, position.Sequence))
		if err != nil {
			return err
		}
		if message != nil {
			matches = message.Time.UnixNano() == position.Stored
		}
	}
	switch {
	case matches:
		return nil
	case isRecreated:
		return NewLossError(s.Name,
			"was deleted and made again, so whatever followed message %d of the old one is missing", position.Sequence)
	default:
		return NewLossError(s.Name,
			"has lost its tail: message %d was counted, and is now missing or replaced, as is whatever followed it",
			position.Sequence)
	}
}

// IsRecreatedSince reports whether the stream was deleted and created again, and not restored, after position.
func (s *Stream) IsRecreatedSince(position store.Position) bool {
	return s.ID != position.StreamID && !s.IsRestored
}

// RewindCheckpoint moves checkpoint back in a stream that has reused its sequences. Timestamps are not reused,
// so it resumes after the last message that is no newer than the last one counted.
func (s *Stream) RewindCheckpoint(ctx context.Context, checkpoint *store.Checkpoint) error {
	countedUntil := checkpoint.Stored
	if countedUntil == 0 { // the checkpoint is at the end of a gap
		countedUntil = checkpoint.Watermark*1000 + ClockMargin.Nanoseconds()
	}
	position, err := s.FindLastStoredBy(ctx, countedUntil, checkpoint.Sequence)
	if err != nil {
		return err
	}
	completeFrom, err := s.FetchTimeAfter(ctx, position.Sequence)
	if err != nil {
		return err
	}
	position.Command = checkpoint.Command
	checkpoint.Position = position
	checkpoint.CompleteFrom = completeFrom
	checkpoint.AcceptedGapEnd = s.NewCheckpoint().AcceptedGapEnd
	return nil
}

// AcceptGaps lets checkpoint advance over the messages that the stream is missing now.
// It returns the loss that it accepted, or nil if no unread message can be missing.
func (s *Stream) AcceptGaps(ctx context.Context, checkpoint *store.Checkpoint) (*LossError, error) {
	lastMessage, err := s.FetchMessageFrom(ctx, s.LastSequence)
	if err != nil || checkpoint.Sequence == s.LastSequence {
		return nil, err
	}
	var loss *LossError
	switch {
	case s.FirstSequence-1 > checkpoint.Sequence:
		loss = newGapError(s.Name, checkpoint.Sequence+1, s.FirstSequence-1)
		checkpoint.CompleteFrom = s.FirstTime.UnixMicro()
	case s.HasGaps || lastMessage == nil:
		loss = NewLossError(s.Name,
			"may be missing deleted messages between %d and %d", checkpoint.Sequence+1, s.LastSequence)
	default:
		return nil, nil
	}
	checkpoint.AcceptedGapEnd = s.LastSequence
	return loss, nil
}
