package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	format1BucketRecords = 1024
	bucketsPerConversion = 32 // in one transaction

	// format1Tombstone replaces the state of format 1. It is not JSON, so a worker
	// of that format fails, where an empty ledger would make it accept known ids.
	format1Tombstone = "see id_log"
)

// format1Segment is a segment whose records are in buckets of its own, and not yet in the log.
type format1Segment struct {
	ID         int64 `json:"id"`
	Closes     int64 `json:"closes"`
	Capacity   int64 `json:"capacity"`
	Count      int64 `json:"count"`
	NextBucket int   `json:"next_bucket"` // the earlier ones have been converted
}

// parseFormat1State returns a state with an empty log. text is empty for a new ledger.
func parseFormat1State(text string) (idStoreState, error) {
	if text == "" {
		return idStoreState{}, nil
	}
	var stored struct {
		Segments []format1Segment `json:"segments"`
		Now      int64            `json:"now"`
	}
	err := json.Unmarshal([]byte(text), &stored)
	return idStoreState{Now: stored.Now, Unconverted: stored.Segments}, err
}

// convertBuckets moves some buckets of the oldest unconverted segment to the log.
func (ids *idStore) convertBuckets(tx *store.Tx) error {
	state := &ids.state
	source := &state.Unconverted[0]
	if source.NextBucket == 0 {
		state.Segments = append(state.Segments, segment{Closes: source.Closes, End: state.Log.End, Count: source.Count})
	}
	var records []record
	appendRecords := func(bucket []byte) error {
		if len(bucket)%recordBytes != 0 {
			return fmt.Errorf("its length %d is not a multiple of %d", len(bucket), recordBytes)
		}
		for ; len(bucket) > 0; bucket = bucket[recordBytes:] {
			records = append(records, parseRecord(bucket))
		}
		return nil
	}
	bucketCount := int(source.Capacity/format1BucketRecords) + 1
	for end := min(bucketCount, source.NextBucket+bucketsPerConversion); source.NextBucket < end; source.NextBucket++ {
		key := tx.Keyspace.IDs(source.ID, source.NextBucket)
		tx.Reads.Bytes(key, format1BucketRecords*recordBytes, appendRecords)
		tx.Writes.Unlink(key)
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	ids.index.filterRecords(records)
	for _, r := range records {
		ids.addRecord(r, &state.Segments[len(state.Segments)-1])
	}
	if source.NextBucket == bucketCount {
		state.Unconverted = state.Unconverted[1:]
	}
	return ids.writeChanges(tx, len(records))
}
