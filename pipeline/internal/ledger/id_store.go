package ledger

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// idStore holds the ids within the horizon: a log of their records, and an index of that log by id.
type idStore struct {
	state      idStoreState
	storedJSON string // the state that was last read or written
	index      *idIndex
	settings   settingsHistory
	records    []record // a buffer for decideOutcomes
}

type idStoreState struct {
	Fence       string           `json:"fence"` // of the transaction that wrote it and the index's headers
	Log         idLog            `json:"log"`
	Segments    []segment        `json:"segments"`
	Now         int64            `json:"now"` // the latest arrival time, which never decreases
	Unconverted []format1Segment `json:"unconverted,omitempty"`
}

// segment is the range of the log that was accepted in one slice of the horizon. It expires as a whole.
type segment struct {
	Closes int64 `json:"closes"` // the end of the slice
	End    int64 `json:"end"`    // the position after its last record
	Count  int64 `json:"count"`
}

func loadIDStore(tx *store.Tx, settings settingsHistory, memoryBytes int) (*idStore, error) {
	ids := &idStore{storedJSON: tx.State.GetText(store.IDLogState), settings: settings}
	var err error
	if ids.storedJSON == "" {
		ids.state, err = parseFormat1State(tx.State.GetText(store.LedgerSegments))
	} else {
		err = json.Unmarshal([]byte(ids.storedJSON), &ids.state)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	ids.index, err = loadIDIndex(tx, &ids.state.Log, memoryBytes)
	return ids, err
}

// isCurrent reports whether Redis has the state that this store last wrote. If not, its index is stale.
func (ids *idStore) isCurrent(tx *store.Tx) bool {
	return ids.storedJSON == tx.State.GetText(store.IDLogState)
}

func (ids *idStore) isExpired(s segment, now int64) bool {
	return s.Closes+ids.settings[0].IDHorizon.Microseconds() <= now
}

// decideOutcomes sets the events' outcomes, in order, and writes the ids that it accepts.
// checkpoint is the position after events.
func (ids *idStore) decideOutcomes(tx *store.Tx, events []*event.Event, checkpoint *store.Checkpoint) error {
	ids.records = ids.records[:0]
	for _, e := range events {
		ids.records = append(ids.records, newRecord(e))
	}
	candidates := ids.index.filterRecords(ids.records)
	if err := ids.index.fetchMatches(tx, candidates); err != nil {
		return err
	}
	for i, e := range events {
		if i%prefetchLength == 0 {
			ids.index.prefetchPending(ids.records[i:min(len(events), i+prefetchLength)])
		}
		ids.advanceSettings(e.Sequence)
		ids.state.Now = max(ids.state.Now, e.Received())
		var latest match
		if len(candidates) > 0 && candidates[0].recordIndex == i {
			ids.index.searchUnwritten(&candidates[0])
			latest = candidates[0].latest
			candidates = candidates[1:]
		}
		outcome := decideOutcome(ids.isKnown(latest), latest.fingerprint == ids.records[i].fingerprint, ids.isFull())
		if outcome != event.Accepted {
			e.Outcome = outcome
			continue
		}
		s := ids.openSegment()
		s.Count++
		ids.addRecord(ids.records[i], s)
	}
	ids.advanceSettings(checkpoint.Sequence + 1)
	ids.deleteExpiredSegments(checkpoint.Watermark)
	return ids.writeChanges(tx, len(events))
}

// isKnown reports whether latest is a record that has not expired.
func (ids *idStore) isKnown(latest match) bool {
	if latest.end <= ids.state.Log.Start {
		return false
	}
	for _, s := range ids.state.Segments {
		if latest.end <= s.End {
			return !ids.isExpired(s, ids.state.Now)
		}
	}
	return false
}

func (ids *idStore) isFull() bool {
	if ids.settings[0].IDCapacity == 0 {
		return false
	}
	var count int64
	for _, s := range ids.state.Segments {
		if !ids.isExpired(s, ids.state.Now) {
			count += s.Count
		}
	}
	return count >= ids.settings[0].IDCapacity
}

// openSegment returns the last segment, which it first adds if the previous one has closed.
func (ids *idStore) openSegment() *segment {
	state := &ids.state
	if count := len(state.Segments); count == 0 || state.Now >= state.Segments[count-1].Closes {
		state.Segments = append(state.Segments, segment{Closes: ids.settings[0].getSliceEnd(state.Now)})
	}
	return &state.Segments[len(state.Segments)-1]
}

func (ids *idStore) addRecord(r record, last *segment) {
	log := &ids.state.Log
	ids.index.addEntry(newEntry(r.id, log.End))
	log.appendRecord(r)
	last.End = log.End
}

// deleteExpiredSegments deletes the oldest segments, as far as they have expired at now.
func (ids *idStore) deleteExpiredSegments(now int64) {
	state := &ids.state
	for len(state.Segments) > 0 && ids.isExpired(state.Segments[0], now) {
		state.Log.Start = state.Segments[0].End
		state.Segments = state.Segments[1:]
	}
}

// writeChanges ends a transaction that has looked up or converted idCount ids.
func (ids *idStore) writeChanges(tx *store.Tx, idCount int) error {
	if err := ids.state.Log.writeRecords(tx); err != nil {
		return err
	}
	if err := ids.index.maintain(tx, idCount); err != nil {
		return err
	}
	if ids.storedJSON == "" {
		tx.SetText(store.LedgerSegments, format1Tombstone)
	}
	ids.state.Fence = tx.GetFence()
	encoded, err := json.Marshal(&ids.state)
	ids.storedJSON = string(encoded)
	tx.SetText(store.IDLogState, ids.storedJSON)
	tx.SetNumber(store.FilterCoverage, int64(math.Round(store.FullFilterCoverage*ids.index.estimateCoverage())))
	return err
}
