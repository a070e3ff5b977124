package ledger

import (
	"encoding/binary"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	recordBytes     = 18
	fingerprintMask = 1<<48 - 1

	pageRecords   = 64               // a page is what an index entry refers to, and what a lookup reads
	chunkRecords  = 56 * pageRecords // a chunk is a Redis string, which then fills an allocation of 64 KB
	logChunkBytes = chunkRecords * recordBytes

	chunksPerFetch      = 16
	minChunkDeleteCount = 256 // in one commit, beside one for each page that it writes
)

// recordID is the 96 bits of an id's hash that the ledger stores.
type recordID struct {
	low  uint64
	high uint32
}

// record is an accepted id, with 48 bits of the hash of its event's content.
type record struct {
	id          recordID
	fingerprint uint64
}

func newRecord(e *event.Event) record {
	return record{recordID{low: e.ID.Lo, high: uint32(e.ID.Hi >> 32)}, e.Fingerprint & fingerprintMask}
}

func parseRecord(encoded []byte) record {
	id := recordID{low: binary.LittleEndian.Uint64(encoded), high: binary.LittleEndian.Uint32(encoded[8:])}
	return record{id, binary.LittleEndian.Uint64(encoded[recordBytes-8:]) >> 16}
}

// match is an id's latest record. The zero value means that it has none.
type match struct {
	end         int64 // the record's position + 1
	fingerprint uint64
}

// search updates m if records, which start at position start, have a later record of id.
func (m *match) search(id recordID, records []byte, start int64) {
	for offset := 0; offset < len(records); offset += recordBytes {
		if binary.LittleEndian.Uint64(records[offset:]) != id.low {
			continue
		}
		found, end := parseRecord(records[offset:]), start+int64(offset/recordBytes)+1
		if found.id == id && end > m.end {
			*m = match{end: end, fingerprint: found.fingerprint}
		}
	}
}

// idLog is the records of the accepted ids, in order. A record's position is its number in the log.
type idLog struct {
	FirstChunk int64 `json:"first_chunk"` // earlier chunks have been deleted
	Start      int64 `json:"start"`       // earlier records have expired
	End        int64 `json:"end"`

	unwritten []byte // the last records, which this transaction has added
}

// getWrittenEnd returns the position after the last record that Redis has.
func (l *idLog) getWrittenEnd() int64 { return l.End - int64(len(l.unwritten)/recordBytes) }

func (l *idLog) appendRecord(r record) {
	encoded := binary.LittleEndian.AppendUint64(l.unwritten, r.id.low)
	encoded = binary.LittleEndian.AppendUint64(encoded, uint64(r.id.high)|r.fingerprint<<32)
	l.unwritten = binary.LittleEndian.AppendUint16(encoded, uint16(r.fingerprint>>32))
	l.End++
}

// searchUnwritten searches the part of page that Redis does not have yet.
func (l *idLog) searchUnwritten(page int64, id recordID, latest *match) {
	writtenEnd := l.getWrittenEnd()
	start, end := max(writtenEnd, page*pageRecords), min(l.End, (page+1)*pageRecords)
	latest.search(id, l.unwritten[(start-writtenEnd)*recordBytes:(end-writtenEnd)*recordBytes], start)
}

// queueRead reads the unexpired records from start to end, which must be in one chunk.
func (l *idLog) queueRead(tx *store.Tx, start, end int64, done func(records []byte, start int64)) {
	start = max(start, l.Start)
	end = min(end, l.getWrittenEnd())
	if start >= end {
		return
	}
	key, offset := tx.Keyspace.IDLogChunk(start/chunkRecords), int(start%chunkRecords)*recordBytes
	tx.Reads.ByteRange(key, offset, int(end-start)*recordBytes, func(records []byte) { done(records, start) })
}

// scanRecords calls visit with each unexpired record from start.
func (l *idLog) scanRecords(tx *store.Tx, start int64, visit func(r record, position int64)) error {
	visitAll := func(records []byte, position int64) {
		for ; len(records) > 0; records = records[recordBytes:] {
			visit(parseRecord(records), position)
			position++
		}
	}
	for chunk := max(start, l.Start) / chunkRecords; chunk*chunkRecords < l.End; chunk++ {
		l.queueRead(tx, max(start, chunk*chunkRecords), (chunk+1)*chunkRecords, visitAll)
		if chunk%chunksPerFetch == 0 {
			_ = tx.Reads.Fetch() // the last Fetch returns the error
		}
	}
	return tx.Reads.Fetch()
}

// writeRecords writes the new records, and deletes a bounded number of expired chunks.
func (l *idLog) writeRecords(tx *store.Tx) error {
	var wholeChunks []store.KeyValue // they are past the committed end of the log
	position := l.getWrittenEnd()
	for records := l.unwritten; len(records) > 0; {
		key, offset := tx.Keyspace.IDLogChunk(position/chunkRecords), int(position%chunkRecords)*recordBytes
		byteCount := min(len(records), logChunkBytes-offset)
		switch {
		case byteCount == logChunkBytes:
			wholeChunks = append(wholeChunks, store.KeyValue{Key: key, Value: records[:byteCount]})
		case offset == 0:
			// Redis doubles the allocation of a string that grows, so the chunk is created with its final length.
			tx.Writes.SetRange(key, logChunkBytes-1, "\x00")
			fallthrough
		default:
			tx.Writes.SetRange(key, offset, string(records[:byteCount]))
		}
		records = records[byteCount:]
		position += int64(byteCount / recordBytes)
	}
	maxDeleteCount := int64(minChunkDeleteCount + len(l.unwritten)/(pageRecords*recordBytes))
	for end := min(l.Start/chunkRecords, l.FirstChunk+maxDeleteCount); l.FirstChunk < end; l.FirstChunk++ {
		tx.Writes.Unlink(tx.Keyspace.IDLogChunk(l.FirstChunk))
		tx.Writes.MarkBatchBoundary()
	}
	l.unwritten = l.unwritten[:0]
	if l.Start == l.End { // an empty log continues in a new chunk, so that the next commit deletes the last one
		l.End = (l.End + chunkRecords - 1) / chunkRecords * chunkRecords
		l.Start = l.End
	}
	return tx.WriteAhead(wholeChunks)
}
