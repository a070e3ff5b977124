package control

import (
	"context"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// startOffset is the state of a stream when its owner, a view or a ledger, began to count it. It decides whether
// the owner can be computed again. Redis cannot hold it, because Redis may be what lost the owner's data.
type startOffset struct {
	StreamID     string `json:"stream_id"` // empty from when a gap is accepted until a checkpoint is created
	Sequence     uint64 `json:"sequence"`  // of the oldest message
	MissingCount uint64 `json:"absent"`    // the messages that were already deleted
	// Stored is the oldest message's timestamp in nanoseconds, or 0 if it is unknown.
	Stored int64 `json:"stored,omitempty"`
	// CompleteFrom is the end of a loss that leaves no sequence gap for a reader to detect, in microseconds.
	CompleteFrom int64 `json:"complete_from,omitempty"`
	LostTail     bool  `json:"lost_tail,omitempty"`
}

func getStartOffsetSubject(owner, stream string) string { return "origin." + owner + "." + stream }

// GetLedgerOwner returns the owner name of a generation's ledger; a view's owner name is its own name.
// A ledger that was rebuilt from fewer messages would accept the retry of a trimmed event as a new event.
func GetLedgerOwner(generation *store.Generation) string { return "ledger:" + generation.IngestID }

// isRecreated reports whether stream is neither the one that the offset is in, nor a restored backup of that one.
func (o startOffset) isRecreated(stream *source.Stream) bool {
	hasOtherStart := o.Stored != 0 && o.Sequence == stream.FirstSequence && o.Stored != stream.FirstTime.UnixNano()
	return o.StreamID != stream.ID && (!stream.IsRestored || hasOtherStart)
}

// getCompleteFrom returns the CompleteFrom of an owner that starts again in stream.
func (o startOffset) getCompleteFrom(stream *source.Stream) int64 {
	if o.isRecreated(stream) {
		return stream.FirstTime.UnixMicro()
	}
	return o.CompleteFrom
}

// findLoss returns nil if stream still holds every message since the start offset.
func (o startOffset) findLoss(stream *source.Stream, owner string) *source.LossError {
	switch {
	case o.StreamID == "":
		return nil
	case o.isRecreated(stream):
		return source.NewLossError(stream.Name,
			"was deleted and made again, so the events that %s counted before are missing", owner)
	case o.LostTail:
		return source.NewLossError(stream.Name, "once lost its tail, which %s counted before", owner)
	case stream.AllowDeletes:
		return nil
	case o.Sequence < stream.FirstSequence:
		return source.NewLossError(stream.Name,
			"is missing the messages %d to %d, which %s counted before", o.Sequence, stream.FirstSequence-1, owner)
	case o.MissingCount < stream.MissingCount:
		return source.NewLossError(stream.Name, "has had messages deleted, which %s counted before", owner)
	default:
		return nil
	}
}

// EnsureStartOffset stores the start of stream as owner's start offset, unless owner has one. It returns a
// *source.LossError if stream has lost a message since. completeFrom is the end of any accepted loss.
func (l *Log) EnsureStartOffset(
	ctx context.Context, owner string, stream *source.Stream,
) (completeFrom int64, err error) {
	subject := getStartOffsetSubject(owner, stream.Name)
	current := startOffset{StreamID: stream.ID, Sequence: stream.FirstSequence, MissingCount: stream.MissingCount}
	if stream.FirstSequence <= stream.LastSequence {
		current.Stored = stream.FirstTime.UnixNano()
	}
	stored, err := getOrCreate(ctx, l, subject, func() (startOffset, error) { return current, nil })
	if err != nil {
		return 0, err
	}
	if stored.StreamID == "" {
		current.CompleteFrom = stored.CompleteFrom
		return current.CompleteFrom, l.putValue(ctx, subject, current)
	}
	if loss := stored.findLoss(stream, owner); loss != nil {
		return 0, loss
	}
	return stored.CompleteFrom, nil
}

// getStartOffset returns the zero value if owner has no start offset.
func (l *Log) getStartOffset(ctx context.Context, owner string, stream *source.Stream) (startOffset, error) {
	var stored startOffset
	_, err := l.getValue(ctx, getStartOffsetSubject(owner, stream.Name), &stored)
	return stored, err
}

// FindHistoryLoss returns what stream has lost since owner's start offset, or nil. It changes nothing.
func (l *Log) FindHistoryLoss(ctx context.Context, owner string, stream *source.Stream) (*source.LossError, error) {
	stored, err := l.getStartOffset(ctx, owner, stream)
	if err != nil {
		return nil, err
	}
	return stored.findLoss(stream, owner), nil
}

// AcceptHistoryLoss is FindHistoryLoss, but after a loss it also clears the start offset.
// owner then starts from whatever stream holds when a worker next reads it.
func (l *Log) AcceptHistoryLoss(ctx context.Context, owner string, stream *source.Stream) (*source.LossError, error) {
	stored, err := l.getStartOffset(ctx, owner, stream)
	if err != nil {
		return nil, err
	}
	loss := stored.findLoss(stream, owner)
	if loss == nil {
		return nil, nil
	}
	cleared := startOffset{CompleteFrom: stored.getCompleteFrom(stream)}
	return loss, l.putValue(ctx, getStartOffsetSubject(owner, stream.Name), cleared)
}

// NewCheckpointAfterLoss is FindHistoryLoss, but after a loss it also returns a checkpoint from which owner counts
// what stream still holds. It changes nothing.
func (l *Log) NewCheckpointAfterLoss(
	ctx context.Context, owner string, stream *source.Stream,
) (*store.Checkpoint, *source.LossError, error) {
	stored, err := l.getStartOffset(ctx, owner, stream)
	if err != nil {
		return nil, nil, err
	}
	loss := stored.findLoss(stream, owner)
	if loss == nil {
		return nil, nil, nil
	}
	checkpoint := stream.NewCheckpoint()
	checkpoint.CompleteFrom = max(checkpoint.CompleteFrom, stored.getCompleteFrom(stream))
	return checkpoint, loss, nil
}

// RecordLostTail records that generation counted messages after rewound which stream has lost.
// The stream reuses their sequences, so the loss cannot be detected later.
func (l *Log) RecordLostTail(
	ctx context.Context, generation *store.Generation, stream *source.Stream, rewound *store.Checkpoint,
) error {
	if err := l.RewindBarriers(ctx, stream, rewound.Sequence, generation.Streams); err != nil {
		return err
	}
	offset := startOffset{StreamID: stream.ID, CompleteFrom: rewound.CompleteFrom, LostTail: true}
	return l.putValue(ctx, getStartOffsetSubject(generation.View.Name, stream.Name), offset)
}

// RecordUnreadLoss raises CompleteFrom in the view's start offset, so that a rebuilt view reports the loss too.
func (l *Log) RecordUnreadLoss(ctx context.Context, view string, stream *source.Stream, completeFrom int64) error {
	stored, err := l.getStartOffset(ctx, view, stream)
	if err != nil {
		return err
	}
	stored.CompleteFrom = max(stored.CompleteFrom, completeFrom)
	return l.putValue(ctx, getStartOffsetSubject(view, stream.Name), stored)
}

// DeleteStartOffsets deletes the view's start offsets in all streams.
func (l *Log) DeleteStartOffsets(ctx context.Context, view string) error {
	return l.purgeSubject(ctx, getStartOffsetSubject(view, "*"))
}
