package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
)

// DeleteExpired frees the records of expired ids in a full Redis, where the commits that normally do so fail.
// The ledger's checkpoint must be at position, and no later message may be older than watermark, in microseconds.
// settings is as for NewWriter. Later commits delete the ids' index entries.
func DeleteExpired(
	ctx context.Context, options Options, settings []Settings, position store.Position, watermark int64,
) error {
	history := settingsHistory(settings).skipTo(position.Sequence)
	for {
		// Taking the lock finishes a sealed journal, which uses more memory. So first check that some can be freed.
		state, err := options.Keyspace.ReadState(ctx)
		if err != nil {
			return err
		}
		if ids, err := loadExpiredIDs(state, history, position.Sequence, watermark); ids == nil {
			return err
		}
		err = options.Keyspace.AllowOOM().Update(ctx, options.WriterName, func(tx *store.Tx) error {
			checkpoint, err := tx.GetCheckpoint(options.Stream, position)
			if err != nil {
				return err
			}
			ids, err := loadExpiredIDs(tx.State, history, position.Sequence, watermark)
			if ids == nil {
				return err
			}
			return ids.writeExpiry(tx, options.Stream, checkpoint, watermark)
		})
		if err != nil {
			return err
		}
	}
}

// loadExpiredIDs returns the id store without its index, and without the segments that have expired at watermark.
// It returns nil if no chunk of the log is then left to delete.
func loadExpiredIDs(state store.State, history settingsHistory, sequence uint64, watermark int64) (*idStore, error) {
	ids := &idStore{storedJSON: state.GetText(store.IDLogState), settings: history}
	if ids.storedJSON == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(ids.storedJSON), &ids.state); err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	ids.advanceSettings(sequence + 1)
	ids.deleteExpiredSegments(watermark)
	if len(ids.state.Unconverted) > 0 || ids.state.Log.FirstChunk >= ids.state.Log.Start/chunkRecords {
		return nil, nil
	}
	return ids, nil
}

// writeExpiry also advances the checkpoint's watermark, which dates a later change of id_horizon.
func (ids *idStore) writeExpiry(tx *store.Tx, stream string, checkpoint *store.Checkpoint, watermark int64) error {
	if err := ids.state.Log.writeRecords(tx); err != nil {
		return err
	}
	ids.state.Fence = tx.GetFence()
	encoded, err := json.Marshal(&ids.state)
	tx.SetText(store.IDLogState, string(encoded))
	checkpoint.Watermark = max(checkpoint.Watermark, watermark)
	tx.SaveCheckpoint(stream, checkpoint)
	return err
}
