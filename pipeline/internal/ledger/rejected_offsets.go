package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema/event"
)

// The offsets of the events that the ledger did not accept are stored for as long as the stream holds the events.
// They form a sorted set of chunks. A chunk covers whole messages, and its score is its last sequence.
// Each entry is two varints: the sequence minus that of the previous entry, and index<<2 | outcome.
const (
	chunkBytes    = 4 << 10
	chunksPerRead = 16
)

type rejectedOffset struct {
	sequence uint64
	index    int32 // of the event in its message
	outcome  event.Outcome
}

func recordRejections(tx *store.Tx, events []*event.Event) {
	var offsets []rejectedOffset
	for _, e := range events {
		if e.Outcome != event.Accepted {
			offsets = append(offsets, rejectedOffset{sequence: e.Sequence, index: e.Index, outcome: e.Outcome})
		}
	}
	writeChunks(tx, offsets)
}

func writeChunks(tx *store.Tx, offsets []rejectedOffset) {
	var chunk []byte
	var previousSequence uint64
	for i, offset := range offsets {
		chunk = binary.AppendUvarint(chunk, offset.sequence-previousSequence)
		chunk = binary.AppendUvarint(chunk, uint64(offset.index)<<2|uint64(offset.outcome))
		previousSequence = offset.sequence
		isLast := i == len(offsets)-1
		if isLast || len(chunk) >= chunkBytes && offsets[i+1].sequence != offset.sequence {
			tx.Writes.ZAdd(tx.Keyspace.RejectedOffsets(), int64(offset.sequence), string(chunk))
			tx.Writes.MarkBatchBoundary()
			chunk = chunk[:0]
			previousSequence = 0
		}
	}
}

func parseChunk(chunk string) []rejectedOffset {
	var offsets []rejectedOffset
	var sequence uint64
	for remaining := []byte(chunk); len(remaining) > 0; {
		delta, deltaSize := binary.Uvarint(remaining)
		packed, packedSize := binary.Uvarint(remaining[max(0, deltaSize):])
		if deltaSize <= 0 || packedSize <= 0 {
			break
		}
		sequence += delta
		remaining = remaining[deltaSize+packedSize:]
		offset := rejectedOffset{sequence: sequence, index: int32(packed >> 2), outcome: event.Outcome(packed & 3)}
		offsets = append(offsets, offset)
	}
	return offsets
}

// LoadOutcomes sets the stored Outcome of those events that the ledger in keyspace did not accept.
// events must be in stream order, and the ledger's checkpoint must have passed them.
func LoadOutcomes(reads *store.Reads, keyspace store.Keyspace, events []*event.Event) error {
	if len(events) == 0 {
		return nil
	}
	for sequence := events[0].Sequence; sequence <= events[len(events)-1].Sequence; {
		chunks := reads.FetchFrom(keyspace.RejectedOffsets(), int64(sequence), chunksPerRead)
		for _, chunk := range chunks {
			for _, offset := range parseChunk(chunk.Member) {
				if i, found := slices.BinarySearchFunc(events, offset, compareOffsets); found {
					events[i].Outcome = offset.outcome
				}
			}
			sequence = uint64(chunk.Score) + 1
		}
		if len(chunks) < chunksPerRead {
			break
		}
	}
	return reads.Fetch()
}

func compareOffsets(e *event.Event, offset rejectedOffset) int {
	return cmp.Or(cmp.Compare(e.Sequence, offset.sequence), cmp.Compare(e.Index, offset.index))
}

// loadRetainedOutcomes is LoadOutcomes, but returns source.ErrStreamChanged if the stream has lost the events
// since they were read, because their rejected offsets have then been deleted.
func loadRetainedOutcomes(tx *store.Tx, events []*event.Event) error {
	if len(events) > 0 && int64(events[0].Sequence) < tx.State.GetNumber(store.RejectedOffsetsFrom) {
		return source.ErrStreamChanged
	}
	return LoadOutcomes(tx.Reads, tx.Keyspace, events)
}

// deleteRejectionsBefore deletes the chunks that end before firstSequence, the stream's oldest message.
func deleteRejectionsBefore(tx *store.Tx, firstSequence uint64) {
	key := tx.Keyspace.RejectedOffsets()
	maxScore := int64(firstSequence) - 1
	tx.Reads.Count(key, store.Lowest, maxScore, func(chunkCount int64) {
		if chunkCount > 0 {
			tx.SetNumber(store.RejectedOffsetsFrom, int64(firstSequence))
			tx.Writes.Trim(key, maxScore, chunkCount)
		}
	})
	_ = tx.Reads.Fetch() // the commit returns the error
}

// DeleteRejectionsAfter deletes the rejected offsets after sequence, for a stream that will reuse those sequences.
func DeleteRejectionsAfter(tx *store.Tx, sequence uint64) {
	if tx.State.GetNumber(store.RejectedOffsetsFrom) > int64(sequence) {
		tx.SetNumber(store.RejectedOffsetsFrom, int64(sequence))
	}
	key := tx.Keyspace.RejectedOffsets()
	isAfter := func(offset rejectedOffset) bool { return offset.sequence > sequence }
	for _, chunk := range tx.Reads.FetchBetween(key, int64(sequence)+1, store.Highest, event.MaxUnits) {
		tx.Writes.ZRem(key, chunk.Member)
		writeChunks(tx, slices.DeleteFunc(parseChunk(chunk.Member), isAfter))
		tx.Writes.MarkBatchBoundary()
	}
}
