package recent

import (
	"fmt"
	"slices"
	"sort"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
)

// storedList is a board in Redis: a sorted set of single entries, and one of runs.
// Its methods leave any error in reads, for the caller's Fetch to return.
type storedList struct {
	reads               *store.Reads
	singlesKey, runsKey string
	// Set by readCounts.
	singleCount, runCount int
}

func newStoredList(reads *store.Reads, keyspace store.Keyspace, board store.Board) *storedList {
	return &storedList{
		reads:      reads,
		singlesKey: keyspace.Key(board, store.Ranks),
		runsKey:    keyspace.Key(board, store.Runs),
	}
}

// readCounts queues a read of the two sets' sizes.
func (l *storedList) readCounts() {
	l.reads.MemberCount(l.singlesKey, func(count int64) { l.singleCount = int(count) })
	l.reads.MemberCount(l.runsKey, func(count int64) { l.runCount = int(count) })
}

// readRuns queues a read of limit runs from offset, newest first.
func (l *storedList) readRuns(offset, limit int, found func(run store.Scored, entries []store.Scored)) {
	l.reads.EventRange(l.runsKey, offset, limit, true, func(run store.Scored) {
		entries, err := decodeRun(run)
		if err != nil {
			l.reads.Fail(fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, l.runsKey, err))
			return
		}
		found(run, entries)
	})
}

// readRunEntries queues a read of limit of the entries that are in runs, from offset.
func (l *storedList) readRunEntries(offset, limit int, found func(store.Scored)) {
	skipCount := offset % runLength
	l.readRuns(offset/runLength, countRuns(skipCount+limit), func(_ store.Scored, entries []store.Scored) {
		for _, entry := range query.GetPage(entries, skipCount, limit) {
			found(entry)
			limit--
		}
		skipCount = 0
	})
}

// fetchPage returns limit entries from offset, newest first.
// With isCut it returns fewer, because they have reached query.MaxPageBytes.
func (l *storedList) fetchPage(offset, limit int) (entries []store.Scored, isCut bool) {
	if offset > 0 {
		l.readCounts()
		_ = l.reads.Fetch()
	}
	singleOffset := l.countSinglesAmong(offset)
	l.readRunEntries(offset-singleOffset, limit, func(entry store.Scored) { entries = append(entries, entry) })
	// Only single entries can be large. Any that this loop leaves unread are past the cut below.
	singleCount, singleBytes := 0, 0
	for requestedCount := 0; singleCount == requestedCount && singleCount < limit && singleBytes < query.MaxPageBytes; {
		stepLength := min(query.EventsPerStep, limit-singleCount)
		requestedCount += stepLength
		l.reads.EventRange(l.singlesKey, singleOffset+singleCount, stepLength, true, func(entry store.Scored) {
			entries = append(entries, entry)
			singleCount++
			singleBytes += len(entry.Member)
		})
		_ = l.reads.Fetch()
	}
	slices.SortFunc(entries, compareNewestFirst)
	entries = query.GetPage(entries, 0, limit)
	pageBytes := 0
	for i, entry := range entries {
		pageBytes += len(entry.Member)
		if pageBytes >= query.MaxPageBytes {
			return entries[:i+1], i+1 < limit
		}
	}
	return entries, false
}

// countSinglesAmong finds, by bisection, how many of the newest entryCount entries are single. It needs the counts.
func (l *storedList) countSinglesAmong(entryCount int) int {
	high := min(entryCount, l.singleCount)
	low := min(high, max(0, entryCount-l.runCount*runLength))
	return low + sort.Search(high-low, func(i int) bool {
		var nextSingle, lastInRuns store.Scored // if exactly low + i of them were single
		l.reads.EventRange(l.singlesKey, low+i, 1, true, func(entry store.Scored) { nextSingle = entry })
		l.readRunEntries(entryCount-low-i-1, 1, func(entry store.Scored) { lastInRuns = entry })
		return l.reads.Fetch() != nil || compareNewestFirst(lastInRuns, nextSingle) < 0
	})
}

// trimTo keeps the newest size entries, and returns how many of them are in runs. The last run may hold more.
func (l *storedList) trimTo(writes *store.Writes, size int) (runEntryCount int) {
	singleCount := l.countSinglesAmong(size)
	runEntryCount = min(size-singleCount, l.runCount*runLength)
	writes.TrimTo(l.singlesKey, l.singleCount, singleCount)
	writes.TrimTo(l.runsKey, l.runCount, countRuns(runEntryCount))
	l.singleCount = singleCount
	l.runCount = countRuns(runEntryCount)
	return runEntryCount
}

// deleteMatching queues the removal of the entries that match, and of those beyond size unless that is 0.
// The other entries of an affected run become single. It needs the counts.
func (l *storedList) deleteMatching(writes *store.Writes, size int, matches func(store.Scored) bool) {
	runEntryCount := l.runCount * runLength
	if size > 0 {
		runEntryCount = l.trimTo(writes, size)
	}
	l.reads.EventRange(l.singlesKey, 0, l.singleCount, true, func(entry store.Scored) {
		if matches(entry) {
			writes.ZRem(l.singlesKey, entry.Member)
			writes.MarkBatchBoundary()
		}
	})
	l.readRuns(0, l.runCount, func(run store.Scored, entries []store.Scored) {
		kept := slices.DeleteFunc(entries[:min(runEntryCount, runLength)], matches)
		runEntryCount -= runLength
		if len(kept) == runLength {
			return
		}
		writes.ZRem(l.runsKey, run.Member)
		for _, entry := range kept {
			writes.ZAdd(l.singlesKey, entry.Score, entry.Member)
		}
		writes.MarkBatchBoundary()
	})
}
