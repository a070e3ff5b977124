// Package ledger deduplicates events by id. It gives each event that has an id its outcome, and commits that
// outcome before any view receives the event. An event that is read again gets the stored outcome, so a restart
// or a backfill cannot reach another result.
package ledger

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema/event"
)

const followerPollInterval = 5 * time.Millisecond

// Options identifies the ledger of one stream.
type Options struct {
	Keyspace   store.Keyspace
	Stream     string
	WriterName string // names the holder of the keyspace's write lock
}

// Writer decides outcomes and stores them.
type Writer struct {
	options     Options
	settings    settingsHistory
	memoryBytes int64
	progress    *source.Progress
	ids         *idStore // nil until the first commit
}

// NewWriter returns a writer that continues from the stored checkpoint. Its id store may use memoryBytes.
// settings is their whole history, oldest first, and must not be empty.
func NewWriter(options Options, stored *store.Checkpoint, settings []Settings, memoryBytes int64) *Writer {
	return &Writer{
		options:     options,
		settings:    settings,
		memoryBytes: memoryBytes,
		progress:    source.NewProgress(options.Stream, stored),
	}
}

// SetOutcomes sets the Outcome of the events in batches, which are decoded and in stream order, in one commit.
// After an error the Writer must not be used again.
func (w *Writer) SetOutcomes(ctx context.Context, batches []*source.Batch) error {
	var decided, undecided []*event.Event
	var highWatermark *source.HighWatermark
	for _, batch := range batches {
		newEvents, err := w.progress.Advance(batch)
		if err != nil {
			return err
		}
		events := batch.Data.Events
		decided = appendEventsWithID(decided, events[:len(events)-len(newEvents)])
		undecided = appendEventsWithID(undecided, newEvents)
		w.progress.SkipCommands(batch.End.Command)
		if batch.HighWatermark != nil {
			highWatermark = batch.HighWatermark
		}
	}
	progress := w.progress.Seal()
	return w.update(ctx, func(tx *store.Tx) error {
		return progress.Commit(tx, func(checkpoint *store.Checkpoint, _ bool) error {
			if err := loadRetainedOutcomes(tx, decided); err != nil {
				return err
			}
			if err := w.ids.decideOutcomes(tx, undecided, checkpoint); err != nil {
				return err
			}
			if highWatermark != nil && highWatermark.FirstSequence > 1 {
				deleteRejectionsBefore(tx, highWatermark.FirstSequence)
			}
			recordRejections(tx, undecided)
			return nil
		})
	})
}

// update commits change, with an id store that matches Redis. Earlier transactions convert any ids of format 1.
func (w *Writer) update(ctx context.Context, change func(*store.Tx) error) error {
	for isConverted := false; !isConverted; {
		err := w.options.Keyspace.Update(ctx, w.options.WriterName, func(tx *store.Tx) error {
			if tx.State.GetNumber(store.SettingsCount) > int64(len(w.settings)) { // see UpdateSettings
				return store.ErrConflict
			}
			if err := w.refreshIDStore(tx); err != nil {
				return err
			}
			isConverted = len(w.ids.state.Unconverted) == 0
			if !isConverted {
				return w.ids.convertBuckets(tx)
			}
			return change(tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// refreshIDStore loads the id store, unless the one in memory matches Redis.
func (w *Writer) refreshIDStore(tx *store.Tx) error {
	if w.ids != nil && w.ids.isCurrent(tx) {
		return nil
	}
	ids, err := loadIDStore(tx, w.settings.skipTo(tx.State.GetSequence(w.options.Stream)), int(w.memoryBytes))
	w.ids = ids
	return err
}

// Follower reads the outcomes that a Writer of the same ledger stores.
type Follower struct{ options Options }

// NewFollower returns a follower. Its WriterName must differ from that of the Writer and of every other follower.
func NewFollower(options Options) *Follower { return &Follower{options: options} }

// SetOutcomes waits until the ledger's checkpoint has passed batches, and sets the stored Outcome of their events.
func (f *Follower) SetOutcomes(ctx context.Context, batches []*source.Batch) error {
	var events []*event.Event
	for _, batch := range batches {
		events = appendEventsWithID(events, batch.Data.Events)
	}
	if len(events) == 0 {
		return nil
	}
	for {
		loaded, err := f.tryLoadOutcomes(ctx, events)
		if err != nil || loaded {
			return err
		}
		time.Sleep(followerPollInterval)
	}
}

func (f *Follower) tryLoadOutcomes(ctx context.Context, events []*event.Event) (loaded bool, err error) {
	err = f.options.Keyspace.Update(ctx, f.options.WriterName, func(tx *store.Tx) error {
		checkpoint := tx.State.Checkpoints[f.options.Stream]
		loaded = checkpoint != nil && checkpoint.Sequence >= events[len(events)-1].Sequence
		if !loaded {
			return nil
		}
		// This write changes nothing. It makes the commit fail if Redis lost data during the reads.
		tx.SaveCheckpoint(f.options.Stream, checkpoint)
		return loadRetainedOutcomes(tx, events)
	})
	return loaded, err
}

// appendEventsWithID appends to list the valid events that have an id.
func appendEventsWithID(list []*event.Event, events []event.Event) []*event.Event {
	for i := range events {
		if e := &events[i]; e.HasID && e.Outcome == event.Accepted {
			list = append(list, e)
		}
	}
	return list
}
