package ledger

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Settings is the values of id_horizon and id_capacity for the messages after a sequence.
type Settings struct {
	AfterSequence uint64 `json:"after"`
	// Time is the stream time of the change, in microseconds. An id that had expired by then stays expired.
	Time       int64         `json:"time"`
	IDHorizon  time.Duration `json:"id_horizon"`
	IDCapacity int64         `json:"id_capacity,omitempty"` // 0: no bound
}

// UpdateSettings returns the ledger's checkpoint, and the history of its settings that record returns for it.
// It holds the write lock meanwhile, and then fences any Writer with a shorter history. Such a writer would
// decide events after the checkpoint with other settings than a rebuild does.
func UpdateSettings(
	ctx context.Context, options Options, record func(*store.Checkpoint) ([]Settings, error),
) (checkpoint *store.Checkpoint, history []Settings, err error) {
	err = options.Keyspace.AllowOOM().Update(ctx, options.WriterName, func(tx *store.Tx) error {
		checkpoint = tx.State.Checkpoints[options.Stream]
		if checkpoint == nil {
			return store.ErrConflict
		}
		history, err = record(checkpoint)
		if count := int64(len(history)); err == nil && tx.State.GetNumber(store.SettingsCount) != count {
			tx.SetNumber(store.SettingsCount, count)
		}
		return err
	})
	return checkpoint, history, err
}

// getSliceEnd returns the end of the slice of the horizon that contains now.
func (s Settings) getSliceEnd(now int64) int64 {
	slice := schema.Events{IDHorizon: s.IDHorizon}.HorizonSlice()
	return now - now%slice + slice
}

// settingsHistory is the current settings, followed by the later ones.
type settingsHistory []Settings

// skipTo returns the history from the settings that held for the message at sequence.
func (h settingsHistory) skipTo(sequence uint64) settingsHistory {
	for len(h) > 1 && h[1].AfterSequence < sequence {
		h = h[1:]
	}
	return h
}

// advanceSettings applies the changes that precede the message at sequence. A restart may apply a change again,
// before any later message, with no further effect.
func (ids *idStore) advanceSettings(sequence uint64) {
	for len(ids.settings) > 1 && ids.settings[1].AfterSequence < sequence {
		next := ids.settings[1]
		ids.deleteExpiredSegments(next.Time)
		if count := len(ids.state.Segments); count > 0 { // a shorter horizon has shorter slices
			last := &ids.state.Segments[count-1]
			last.Closes = min(last.Closes, next.getSliceEnd(max(next.Time, ids.state.Now)))
		}
		ids.settings = ids.settings[1:]
	}
}
