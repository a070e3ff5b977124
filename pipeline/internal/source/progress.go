package source

import (
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// Progress is the range of a stream that one keyspace's writer has read and not yet committed.
type Progress struct {
	stream string
	start  store.Position   // where the stored checkpoint must be for the commit to succeed
	end    store.Checkpoint // its Counts are not used

	deletedCount int64 // the sequences in the range that source.allow_deletes skipped
}

// NewProgress returns an empty range at the stored checkpoint.
func NewProgress(stream string, stored *store.Checkpoint) *Progress {
	return &Progress{stream: stream, start: stored.Position, end: *stored}
}

// GetEnd returns the position after all that has been read.
func (p *Progress) GetEnd() store.Position { return p.end.Position }

// Advance extends the range over batch, and returns the events that it had not yet covered.
// It returns a *LossError at a gap that the checkpoint does not accept.
func (p *Progress) Advance(batch *Batch) ([]event.Event, error) {
	end := &p.end
	for _, gap := range batch.Gaps {
		if gap.Last <= end.Sequence {
			continue
		}
		first := max(gap.First, end.Sequence+1)
		if gap.IsAllowed {
			p.deletedCount += int64(gap.Last - first + 1)
		} else if gap.Last > end.AcceptedGapEnd {
			return nil, newGapError(p.stream, first, gap.Last)
		}
		end.CompleteFrom = max(end.CompleteFrom, gap.EndTime)
	}
	events := batch.getEventsAfter(end.Sequence)
	if batch.End.Sequence > end.Sequence {
		end.StreamID = batch.End.StreamID
		end.Sequence = batch.End.Sequence
		end.Stored = batch.End.Stored
		end.Watermark = max(end.Watermark, end.Stored/1000-ClockMargin.Microseconds())
	}
	if batch.HighWatermark != nil {
		end.AsOf = batch.HighWatermark.AsOf // not the maximum, which would preserve a reading of a clock that was ahead
		end.Watermark = max(end.Watermark, batch.HighWatermark.StreamTime)
	}
	return events, nil
}

// SkipCommands extends the range over the commands up to commandID, for a writer that commands do not affect.
func (p *Progress) SkipCommands(commandID int64) { p.end.Command = max(p.end.Command, commandID) }

// SetCommittedCommand records that a separate transaction has moved the stored checkpoint past commandID.
func (p *Progress) SetCommittedCommand(commandID int64) {
	p.start.Command = commandID
	p.end.Command = commandID
}

// Seal returns the range to commit, and starts an empty one at its end.
func (p *Progress) Seal() *Progress {
	sealed := *p
	p.start = p.end.Position
	p.deletedCount = 0
	return &sealed
}

// Commit moves the stored checkpoint from the start of the range to its end, in the same transaction as the
// writes of write. It fails if the checkpoint is anywhere else, which is what counts each event once.
// newSecond reports whether the watermark has entered another second.
func (p *Progress) Commit(tx *store.Tx, write func(checkpoint *store.Checkpoint, newSecond bool) error) error {
	checkpoint, err := tx.GetCheckpoint(p.stream, p.start)
	if err != nil {
		return err
	}
	newSecond := p.end.Watermark/1e6 > checkpoint.Watermark/1e6
	checkpoint.Position = p.end.Position
	checkpoint.AsOf = p.end.AsOf
	checkpoint.Watermark = max(checkpoint.Watermark, p.end.Watermark)
	checkpoint.CompleteFrom = max(checkpoint.CompleteFrom, p.end.CompleteFrom)
	checkpoint.AddCount(store.DeletedMessages, p.deletedCount)
	if err := write(checkpoint, newSecond); err != nil {
		return err
	}
	tx.SaveCheckpoint(p.stream, checkpoint)
	return nil
}
