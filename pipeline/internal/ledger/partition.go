package ledger

import (
	"encoding/binary"
	"fmt"

	"github.com/tallyline/tallyline/sketches"
)

// An entry of the index is 38 bits of an id's hash, above the low 26 bits of the number of its record's page.
// The highest 12 bits select the partition, and the next ones the bucket.
type entry uint64

const (
	entryBytes     = 8
	pageBits       = 26
	pageMask       = 1<<pageBits - 1
	partitionBits  = 12
	partitionCount = 1 << partitionBits

	// A partition is rewritten with buckets of minBucketEntries once they average maxBucketEntries.
	// Smaller buckets make a lookup cheaper, and a flush more expensive.
	minBucketEntries = 256
	maxBucketEntries = 768
)

func newEntry(id recordID, position int64) entry {
	return entry(id.low&^pageMask | uint64(position/pageRecords)&pageMask)
}

func (e entry) getPartitionIndex() int { return int(e >> (64 - partitionBits)) }

func (e entry) getBucketIndex(bucketCount int) int {
	return int(uint64(e&^pageMask) << partitionBits >> 32 * uint64(bucketCount) >> 32)
}

// getFilterKey returns the hash without the partition's bits, in both halves of the key.
func (e entry) getFilterKey() uint64 {
	hash := uint64(e&^pageMask) << partitionBits
	return hash | hash>>32
}

func (e entry) hasSameHash(other entry) bool { return e^other <= pageMask }

// getLatestPage returns the last page of log with the entry's low bits. In a log of
// over 2^32 records, the record may also be any multiple of 2^pageBits pages earlier.
func (e entry) getLatestPage(log *idLog) int64 {
	lastPage := (log.End - 1) / pageRecords
	return lastPage - (lastPage-int64(e&pageMask))&pageMask
}

func (e entry) isExpired(log *idLog) bool {
	return log.Start == log.End || e.getLatestPage(log) < log.Start/pageRecords
}

// partitionHeader describes the part of a partition that Redis has.
type partitionHeader struct {
	bucketCount int
	entryCount  int
	// The buckets have the entries of the records between these positions.
	start, end int64
}

const headerFormat = "%d %d %d %d"

func (h *partitionHeader) encode() string {
	return fmt.Sprintf(headerFormat, h.bucketCount, h.entryCount, h.start, h.end)
}

func (h *partitionHeader) decode(text string) error {
	_, err := fmt.Sscanf(text, headerFormat, &h.bucketCount, &h.entryCount, &h.start, &h.end)
	return err
}

// needsRewrite reports whether the buckets are too large, or about a quarter of their entries have expired.
func (h *partitionHeader) needsRewrite(log *idLog) bool {
	return h.entryCount > maxBucketEntries*h.bucketCount || h.entryCount > 0 && 4*(log.Start-h.start) >= h.end-h.start
}

// partition is an independent part of the index, small enough to be read and rewritten in one transaction.
type partition struct {
	filter         sketches.Prefilter // of the stored and the pending entries
	pending        []entry            // of the records from stored.end, in order
	filterKeyCount int
	filterCapacity int // 0 until the filter is built
	stored         partitionHeader
}

func (p *partition) hasFilter() bool { return p.filterCapacity > 0 }

func (p *partition) needsRebuild(log *idLog) bool {
	return p.filterKeyCount >= p.filterCapacity || p.stored.needsRewrite(log)
}

// buildFilter replaces the filter with one of storedEntries and the pending entries. A filter has capacity for
// 8 times its keys, which makes rebuilds rare. At maxBytes it has less, so that its hash count suits its load.
func (p *partition) buildFilter(storedEntries []entry, maxBytes int) {
	const minCapacity = 256
	p.filterKeyCount = len(storedEntries) + len(p.pending)
	fullSizeCapacity := min(max(minCapacity, 8*p.filterKeyCount), sketches.GetPrefilterCapacity(maxBytes))
	p.filterCapacity = max(fullSizeCapacity, p.filterKeyCount+p.filterKeyCount/2+1)
	p.filter = sketches.NewPrefilter(p.filterCapacity, maxBytes)
	for _, entries := range [][]entry{storedEntries, p.pending} {
		for _, e := range entries {
			p.filter.Add(e.getFilterKey())
		}
	}
}

// appendEntries appends the entries of a stored bucket.
func appendEntries(entries []entry, bucket []byte) ([]entry, error) {
	if len(bucket)%entryBytes != 0 {
		return nil, fmt.Errorf("its length %d is not a multiple of %d", len(bucket), entryBytes)
	}
	for ; len(bucket) >= entryBytes; bucket = bucket[entryBytes:] {
		entries = append(entries, entry(binary.LittleEndian.Uint64(bucket)))
	}
	return entries, nil
}
