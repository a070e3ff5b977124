package store

import (
	"fmt"
	"strconv"
)

// The fields of a ledger's state, beside LedgerSegments, which only format 1 uses for its segments.
const (
	IDLogState     Field = "id_log"
	SettingsCount  Field = "settings"        // the length of the history of the ledger's settings in the control stream
	FilterCoverage Field = "filter_coverage" // the share of new ids that need no read from Redis
)

// FullFilterCoverage is the value of FilterCoverage that stands for all new ids.
const FullFilterCoverage = 1e6

// IDLogChunk is a string of ledger records, in the order of their acceptance.
func (s Keyspace) IDLogChunk(chunk int64) string { return s.prefix + "id-log:" + formatInt(chunk) }

// IDPartitions is a hash of the headers of the id index's partitions.
func (s Keyspace) IDPartitions() string { return s.prefix + "id-partitions" }

// IDBucket is a string of entries of the id index.
func (s Keyspace) IDBucket(partition, bucket int) string {
	return s.prefix + "id-index:" + strconv.Itoa(partition) + ":" + strconv.Itoa(bucket)
}

// SetRange overwrites a string from offset. A new string is allocated with exactly the length that this requires.
func (w *Writes) SetRange(key string, offset int, value string) {
	w.addElement(w.startCommand("SETRANGE", key), strconv.Itoa(offset), value)
}

// ByteRange reads byteCount bytes of a string from offset. A shorter or absent string is corrupt.
func (r *Reads) ByteRange(key string, offset, byteCount int, done func([]byte)) {
	cmd := r.pipe.GetRange(r.ctx, key, int64(offset), int64(offset+byteCount-1))
	r.queue(byteCount/1024, func() error {
		value, _ := cmd.Bytes() // Fetch has checked the error
		if len(value) != byteCount {
			return fmt.Errorf("%w: key %q has fewer than %d bytes", ErrCorrupt, key, offset+byteCount)
		}
		done(value)
		return nil
	})
}
