package ledger

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	bucketReadBytes = maxBucketEntries * entryBytes

	// A commit rebuilds partitions in proportion to its ids, which keeps a small commit fast.
	// To read rebuildEntriesPerID entries costs about as much as one lookup without a filter.
	minRebuildEntries   = 8 << 10
	rebuildEntriesPerID = 512
	minCheckCount       = 256 // partitions
)

// maintain rebuilds some of the partitions that need it, and flushes pending entries until they fit
// in their budget. It must follow the lookups of a commit of idCount ids, because it changes what they read.
func (x *idIndex) maintain(tx *store.Tx, idCount int) error {
	changed := map[int]bool{} // by partition index
	if err := x.rebuildPartitions(tx, idCount, changed); err != nil {
		return err
	}
	for x.pendingBytes > x.budget.pendingBytes {
		x.flushPartition(tx, x.flushCursor)
		changed[x.flushCursor] = true
		x.flushCursor = (x.flushCursor + 1) % partitionCount
	}
	for i := range changed {
		tx.Writes.HSet(tx.Keyspace.IDPartitions(), strconv.Itoa(i), x.partitions[i].stored.encode())
		tx.Writes.MarkBatchBoundary()
	}
	return nil
}

// rebuildPartitions reads the buckets of several partitions in each round trip.
func (x *idIndex) rebuildPartitions(tx *store.Tx, idCount int, changed map[int]bool) error {
	remainingEntries := minRebuildEntries + rebuildEntriesPerID*idCount
	remainingRewriteBytes := x.budget.rewriteBytes
	remainingChecks := min(partitionCount, minCheckCount+idCount)
	canContinue := func() bool { return remainingChecks > 0 && remainingEntries > 0 && remainingRewriteBytes >= 0 }
	for canContinue() {
		entriesByPartition := map[int]*[]entry{}
		for readBytes := 0; canContinue() && readBytes <= x.budget.rewriteBytes; remainingChecks-- {
			i := x.rebuildCursor
			x.rebuildCursor = (i + 1) % partitionCount
			p := &x.partitions[i]
			if !p.needsRebuild(x.log) {
				continue
			}
			entriesByPartition[i] = x.queuePartitionRead(tx, i)
			readBytes += entryBytes * p.stored.entryCount
			remainingEntries -= p.stored.entryCount + len(p.pending)
			if p.stored.needsRewrite(x.log) {
				remainingRewriteBytes -= entryBytes * p.stored.entryCount
			}
		}
		if err := tx.Reads.Fetch(); err != nil {
			return err
		}
		for i, storedEntries := range entriesByPartition {
			p := &x.partitions[i]
			entries := x.deleteExpired(*storedEntries)
			if p.stored.needsRewrite(x.log) {
				x.rewritePartition(tx, i, entries)
				changed[i] = true
			}
			if p.filterKeyCount >= p.filterCapacity {
				p.pending = x.deleteExpired(p.pending)
				p.buildFilter(entries, x.budget.filterBytes)
			}
		}
	}
	return nil
}

// queuePartitionRead returns a slice that has the partition's stored entries after the next Fetch.
func (x *idIndex) queuePartitionRead(tx *store.Tx, partitionIndex int) *[]entry {
	header := x.partitions[partitionIndex].stored
	entries := make([]entry, 0, header.entryCount)
	appendBucket := func(bucket []byte) (err error) {
		entries, err = appendEntries(entries, bucket)
		return err
	}
	for bucket := range header.bucketCount {
		tx.Reads.Bytes(tx.Keyspace.IDBucket(partitionIndex, bucket), bucketReadBytes, appendBucket)
	}
	return &entries
}

func (x *idIndex) deleteExpired(entries []entry) []entry {
	if x.log.Start == 0 {
		return entries
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.isExpired(x.log) })
}

func countBuckets(entryCount int) int { return (entryCount + minBucketEntries - 1) / minBucketEntries }

// rewritePartition replaces the partition's buckets with buckets of entries.
func (x *idIndex) rewritePartition(tx *store.Tx, partitionIndex int, entries []entry) {
	header := &x.partitions[partitionIndex].stored
	buckets := x.encodeBuckets(entries, countBuckets(len(entries)))
	for i := range max(len(buckets), header.bucketCount) {
		if key := tx.Keyspace.IDBucket(partitionIndex, i); i < len(buckets) {
			tx.Writes.Set(key, string(buckets[i]))
		} else {
			tx.Writes.Unlink(key)
		}
		tx.Writes.MarkBatchBoundary()
	}
	header.bucketCount = len(buckets)
	header.entryCount = len(entries)
	header.start = x.log.Start
}

// flushPartition appends the partition's pending entries to its buckets. A repeated append only duplicates entries.
func (x *idIndex) flushPartition(tx *store.Tx, partitionIndex int) {
	p := &x.partitions[partitionIndex]
	entries := x.deleteExpired(p.pending)
	if p.stored.entryCount == 0 {
		p.stored = partitionHeader{bucketCount: countBuckets(len(entries)), start: x.log.Start}
	}
	for i, bucket := range x.encodeBuckets(entries, p.stored.bucketCount) {
		if len(bucket) > 0 {
			tx.Writes.Append(tx.Keyspace.IDBucket(partitionIndex, i), string(bucket))
			tx.Writes.MarkBatchBoundary()
		}
	}
	p.stored.entryCount += len(entries)
	p.stored.end = x.log.End
	x.pendingBytes -= entryBytes * cap(p.pending)
	p.pending = nil
}

// encodeBuckets divides entries of one partition into buckets, which are valid until the next call.
func (x *idIndex) encodeBuckets(entries []entry, bucketCount int) [][]byte {
	for len(x.bucketBuffers) < bucketCount {
		x.bucketBuffers = append(x.bucketBuffers, nil)
	}
	buckets := x.bucketBuffers[:bucketCount]
	for i := range buckets {
		buckets[i] = buckets[i][:0]
	}
	for _, e := range entries {
		i := e.getBucketIndex(bucketCount)
		buckets[i] = binary.LittleEndian.AppendUint64(buckets[i], uint64(e))
	}
	return buckets
}
