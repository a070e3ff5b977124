package ledger

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	// maxPendingBytes bounds the part of the log that a restart reads.
	maxPendingBytes = 16 << 20
	prefetchLength  = 64
	coverageSamples = 64
)

// idIndex finds the pages of the log that may hold an id. Its newest entries are pending: they are in memory only,
// and are recovered from the log after a restart. The others are in Redis, where an id has one bucket of bounded size.
type idIndex struct {
	log        *idLog
	partitions [partitionCount]partition
	budget     indexBudget

	pendingBytes  int
	flushCursor   int // the partition to flush next
	rebuildCursor int // the partition to check next
	prefetched    [prefetchLength]uint64
	bucketBuffers [][]byte
}

// indexBudget divides the memory of an index.
type indexBudget struct {
	pendingBytes int
	rewriteBytes int // of entries that one commit rewrites
	filterBytes  int // for each partition
}

func newIndexBudget(memoryBytes int) indexBudget {
	budget := indexBudget{pendingBytes: min(maxPendingBytes, memoryBytes/4), rewriteBytes: min(4<<20, memoryBytes/32)}
	// A rewritten entry is held as it was read, decoded, and in the write batch.
	otherBytes := budget.pendingBytes + 3*budget.rewriteBytes + int(unsafe.Sizeof(idIndex{}))
	budget.filterBytes = max(0, memoryBytes-otherBytes) / partitionCount
	return budget
}

// loadIDIndex reads the partitions' headers, and recovers the pending entries. A partition that has
// buckets gets its filter from a later call of maintain, and until then each lookup in it reads its bucket.
func loadIDIndex(tx *store.Tx, log *idLog, memoryBytes int) (*idIndex, error) {
	index := &idIndex{log: log, budget: newIndexBudget(memoryBytes)}
	tx.Reads.HashFields(tx.Keyspace.IDPartitions(), partitionCount, 0, strconv.Itoa, func(i int, text string) error {
		return index.partitions[i].stored.decode(text)
	})
	if err := tx.Reads.Fetch(); err != nil {
		return nil, err
	}
	for i := range index.partitions {
		if index.partitions[i].stored.end < index.partitions[index.flushCursor].stored.end {
			index.flushCursor = i
		}
	}
	err := log.scanRecords(tx, index.partitions[index.flushCursor].stored.end, func(r record, position int64) {
		if e := newEntry(r.id, position); position >= index.getPartition(e).stored.end {
			index.addEntry(e)
		}
	})
	for i := range index.partitions {
		if p := &index.partitions[i]; p.stored.entryCount == 0 {
			p.buildFilter(nil, index.budget.filterBytes)
		}
	}
	return index, err
}

func (x *idIndex) getPartition(e entry) *partition { return &x.partitions[e.getPartitionIndex()] }

// addEntry adds an entry whose id has been through filterRecords.
func (x *idIndex) addEntry(e entry) {
	p := x.getPartition(e)
	x.pendingBytes -= entryBytes * cap(p.pending)
	p.pending = append(p.pending, e)
	x.pendingBytes += entryBytes * cap(p.pending)
}

// prefetchPending loads the memory that addEntry writes for up to prefetchLength records, with overlapping waits.
func (x *idIndex) prefetchPending(records []record) {
	for i := range records {
		if pending := x.getPartition(entry(records[i].id.low)).pending; len(pending) < cap(pending) {
			x.prefetched[i] = uint64(pending[:cap(pending)][len(pending)])
		}
	}
}

// candidate is an id that the filters do not exclude.
type candidate struct {
	recordIndex int
	id          recordID
	latest      match
}

// filterRecords adds the ids of records to the filters. It returns, in order,
// those that may be in the index already or may equal an earlier one of records.
func (x *idIndex) filterRecords(records []record) []candidate {
	var candidates []candidate
	for first := 0; first < len(records); first += prefetchLength {
		block := records[first:min(len(records), first+prefetchLength)]
		for i := range block {
			e := entry(block[i].id.low)
			if p := x.getPartition(e); p.hasFilter() {
				x.prefetched[i] = p.filter.Prefetch(e.getFilterKey())
			}
		}
		for i := range block {
			e := entry(block[i].id.low)
			p := x.getPartition(e)
			p.filterKeyCount++
			if !p.hasFilter() || p.filter.Add(e.getFilterKey()) {
				candidates = append(candidates, candidate{recordIndex: first + i, id: block[i].id})
			}
		}
	}
	return candidates
}

// fetchMatches sets each candidate's latest record in Redis. It reads one
// bucket for each candidate, and then the pages of the entries that have its hash.
func (x *idIndex) fetchMatches(tx *store.Tx, candidates []candidate) error {
	candidatesByPage := map[int64][]*candidate{}
	addPages := func(entries []entry, c *candidate) {
		target := entry(c.id.low)
		for _, e := range entries {
			if !e.hasSameHash(target) {
				continue
			}
			for page := e.getLatestPage(x.log); page >= x.log.Start/pageRecords; page -= 1 << pageBits {
				candidatesByPage[page] = append(candidatesByPage[page], c)
			}
		}
	}
	var bucketEntries []entry
	for i := range candidates {
		c := &candidates[i]
		target := entry(c.id.low)
		p := x.getPartition(target)
		addPages(p.pending, c)
		if p.stored.entryCount == 0 {
			continue
		}
		key := tx.Keyspace.IDBucket(target.getPartitionIndex(), target.getBucketIndex(p.stored.bucketCount))
		tx.Reads.Bytes(key, bucketReadBytes, func(bucket []byte) (err error) {
			bucketEntries, err = appendEntries(bucketEntries[:0], bucket)
			addPages(bucketEntries, c)
			return err
		})
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for page, pageCandidates := range candidatesByPage {
		x.log.queueRead(tx, page*pageRecords, (page+1)*pageRecords, func(records []byte, start int64) {
			for _, c := range pageCandidates {
				c.latest.search(c.id, records, start)
			}
		})
	}
	return tx.Reads.Fetch()
}

// searchUnwritten updates c with the records that this transaction has added.
func (x *idIndex) searchUnwritten(c *candidate) {
	target, firstPage := entry(c.id.low), x.log.getWrittenEnd()/pageRecords
	for _, e := range slices.Backward(x.getPartition(target).pending) {
		page := e.getLatestPage(x.log)
		if page < firstPage {
			return
		}
		if e.hasSameHash(target) {
			x.log.searchUnwritten(page, c.id, &c.latest)
		}
	}
}

// estimateCoverage returns the share of new ids that the filters exclude, from a sample of the partitions.
func (x *idIndex) estimateCoverage() float64 {
	var sum float64
	for i := 0; i < partitionCount; i += partitionCount / coverageSamples {
		if p := &x.partitions[i]; p.hasFilter() {
			sum += 1 - p.filter.EstimateFalsePositiveRate(p.filterKeyCount)
		}
	}
	return sum / coverageSamples
}
