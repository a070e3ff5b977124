package recent

import (
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// entryOverheadBytes is about what an entry takes in memory beside its text.
const entryOverheadBytes = 64

// state is the new entries of each board.
type state struct {
	writer     *writer
	definition *schema.View
	scope      *engine.Scope
	streamHash uint32
	boards     column.Column[boardState]
	entryBytes int
	scratch    []byte
}

type boardState struct {
	entries    []store.Scored
	isFull     bool  // entries has had more than the view's size
	oldestKept int64 // if isFull: no older event can be among the newest

	// Set by Load.
	stored             *storedList
	expiredSingleCount int64
	expiredRunCount    int64
	newestInRuns       store.Scored
}

func getEntryBytes(entry store.Scored) int { return entryOverheadBytes + 2*len(entry.Member) }

func (s *state) Bytes() int { return s.boards.Bytes() + s.entryBytes }

func (s *state) CountMembers() int { return s.scope.UnmergedWrites }

func (s *state) Add(items []engine.Item) {
	s.boards.Extend(int(s.scope.CountBoards()))
	for i := range items {
		it := &items[i]
		if it.Board == engine.NoBoard || it.Expired {
			continue
		}
		board := s.boards.At(it.Board)
		if board.isFull && it.Time < board.oldestKept {
			continue
		}
		s.scratch = s.writer.appendEntry(s.scratch[:0], it.Event, s.streamHash)
		entry := store.Scored{Member: string(s.scratch), Score: it.Time}
		board.entries = append(board.entries, entry)
		s.entryBytes += getEntryBytes(entry)
		s.scope.UnmergedWrites++
		if size := s.definition.Size; size > 0 && int64(len(board.entries)) >= 2*size {
			s.keepNewest(board)
		}
	}
}

// keepNewest sorts a board's entries, oldest first, and removes those beyond the view's size.
func (s *state) keepNewest(board *boardState) {
	slices.SortFunc(board.entries, func(a, b store.Scored) int { return compareNewestFirst(b, a) })
	excessCount := len(board.entries) - int(s.definition.Size)
	if s.definition.Size == 0 || excessCount <= 0 {
		return
	}
	for _, entry := range board.entries[:excessCount] {
		s.entryBytes -= getEntryBytes(entry)
	}
	s.scope.UnmergedWrites -= excessCount
	board.entries = slices.Delete(board.entries, 0, excessCount)
	board.isFull = true
	board.oldestKept = board.entries[0].Score
}

func (s *state) Load(tx *store.Tx) {
	s.boards.Extend(int(s.scope.CountBoards()))
	for index := range s.scope.CountBoards() {
		board := s.boards.At(index)
		board.stored = newStoredList(tx.Reads, tx.Keyspace, s.scope.GetBoardID(index))
		board.newestInRuns.Score = calendar.MinTimestamp
		if !s.scope.IsEmpty(index) {
			s.loadBoard(tx.Reads, board)
		}
	}
}

func (s *state) loadBoard(reads *store.Reads, board *boardState) {
	size, expires := s.definition.Size, s.definition.Within > 0
	maxExpiredTime := getMaxExpiredTime(s.definition, s.scope.Watermark)
	if expires {
		reads.Count(board.stored.singlesKey, store.Lowest, maxExpiredTime, func(n int64) { board.expiredSingleCount = n })
	}
	if size > 0 && size < minEntriesForRuns { // no commit can have made a run
		return
	}
	if expires {
		reads.Count(board.stored.runsKey, store.Lowest, maxExpiredTime, func(n int64) { board.expiredRunCount = n })
	}
	if size > 0 {
		board.stored.readCounts()
	}
	if len(board.entries) >= minEntriesForRuns {
		board.stored.readRunEntries(0, 1, func(entry store.Scored) { board.newestInRuns = entry })
	}
}

func (s *state) Write(tx *store.Tx, index uint32) error {
	board, size := s.boards.At(index), int(s.definition.Size)
	stored, maxExpiredTime := board.stored, getMaxExpiredTime(s.definition, s.scope.Watermark)
	tx.Writes.Trim(stored.singlesKey, maxExpiredTime, board.expiredSingleCount)
	tx.Writes.Trim(stored.runsKey, maxExpiredTime, board.expiredRunCount)
	// Each sorted set is capped as it grows. Trimming the two together takes a search, so it is done only now and then.
	if stored.singleCount+stored.runCount*runLength > size+size/4+runLength {
		stored.trimTo(tx.Writes, size)
	}
	s.keepNewest(board)
	slices.Reverse(board.entries) // the order that Redis takes fastest: see column.SortDescending
	usesRuns := len(board.entries) >= minEntriesForRuns
	for rest := board.entries; len(rest) > 0 && rest[0].Score > maxExpiredTime; {
		if usesRuns && canStartRun(rest, board.newestInRuns) {
			addCapped(tx.Writes, stored.runsKey, encodeRun(rest[:runLength], &s.scratch), countRuns(size))
			rest = rest[runLength:]
		} else {
			addCapped(tx.Writes, stored.singlesKey, rest[0], size)
			rest = rest[1:]
		}
		tx.Writes.MarkBatchBoundary()
	}
	return nil
}

// addCapped adds element to a sorted set of at most size members, or of any number if size is 0.
func addCapped(writes *store.Writes, key string, element store.Scored, size int) {
	if size > 0 {
		writes.ZAddCapped(key, element.Score, element.Member, int64(size))
	} else {
		writes.ZAdd(key, element.Score, element.Member)
	}
}

// ApplyCommand erases the member's events, and all entries beyond the view's size, which would otherwise reappear.
func (s *state) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	lists := make([]*storedList, s.scope.CountBoards())
	for board := range lists {
		lists[board] = newStoredList(tx.Reads, tx.Keyspace, s.scope.GetBoardID(uint32(board)))
		lists[board].readCounts()
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for _, list := range lists {
		list.deleteMatching(tx.Writes, int(s.definition.Size), func(entry store.Scored) bool {
			match := task.Matcher.MatchEntry(decodeEntry(s.definition, entry))
			switch match {
			case identity.Yes:
				task.Effect.Events++
			case identity.Unknown:
				task.Effect.UnidentifiedEvents++
			case identity.No:
			}
			return match == identity.Yes
		})
	}
	return tx.Reads.Fetch()
}
