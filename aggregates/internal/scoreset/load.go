package scoreset

import (
	"github.com/tallyline/tallyline/internal/store"
)

// Load fetches the stored scores, and merges the accumulated ones into them.
func (s *state) Load(tx *store.Tx) {
	s.boards.Extend(int(s.scope.CountBoards()))
	s.cellsByBoard = s.scores.cells.PartitionByOwner()
	if !s.scope.Sequential {
		s.scores.cells.ReleaseSlots()
	}
	s.fetchBans(tx)
	if s.records != nil {
		s.records.prepareCommit(tx)
	} else {
		s.cacheCells = s.writer.cache.begin(tx, s.scope, &s.scores.cells)
	}
	for board := range s.scope.CountBoards() {
		if !s.scope.IsEmpty(board) {
			s.loadScores(tx, board, s.readCache(s.cellsByBoard.GetIndexes(board)))
			s.loadCounts(tx, board)
		}
	}
	if tx.Reads.Fetch() != nil {
		return
	}
	for cell := range uint32(s.stored.units.Len()) {
		stored := s.stored.get(cell)
		s.maxAbsStored = max(s.maxAbsStored, stored.value.Units, -stored.value.Units)
		s.scores.set(cell, s.writer.rule.merge(stored, s.scores.get(cell)))
	}
}

// fetchBans finds the cells of banned members, from whichever is shorter: the list of bans or that of cells.
func (s *state) fetchBans(tx *store.Tx) {
	banCount := int(tx.State.GetNumber(store.BanCount))
	if banCount == 0 {
		return
	}
	key := tx.Keyspace.Bans()
	s.bannedCells = map[uint32]bool{}
	if banCount > s.scores.cells.Len() {
		getMember := func(cell int) string { return s.getMember(uint32(cell)) }
		tx.Reads.Scores(key, s.scores.cells.Len(), getMember, func(cell int, _ int64) { s.bannedCells[uint32(cell)] = true })
		_ = tx.Reads.Fetch() // the commit returns the error
		return
	}
	bannedMembers := make(map[string]bool, banCount)
	tx.Reads.Range(key, 0, banCount, false, func(ban store.Scored) { bannedMembers[ban.Member] = true })
	_ = tx.Reads.Fetch() // the commit returns the error
	for cell := range uint32(s.scores.cells.Len()) {
		if bannedMembers[s.getMember(cell)] {
			s.bannedCells[cell] = true
		}
	}
}

// readCache sets the stored scores that the cache has, and returns the other cells.
func (s *state) readCache(cells []uint32) []uint32 {
	if s.cacheCells == nil {
		return cells
	}
	var uncached []uint32
	for _, cell := range cells {
		if cached := s.writer.cache.scores.get(s.cacheCells[cell]); cached.has(flagPresent) {
			s.stored.set(cell, cached)
		} else {
			uncached = append(uncached, cell)
		}
	}
	return uncached
}

// loadScores queues the reads of some of a board's cells.
func (s *state) loadScores(tx *store.Tx, board uint32, cells []uint32) {
	if len(cells) == 0 {
		return
	}
	if s.records != nil {
		s.records.loadCells(tx, board, cells)
		return
	}
	getMember := func(i int) string { return s.getMember(cells[i]) }
	if s.writer.stamped {
		s.loadHashCells(tx, board, cells)
	} else {
		tx.Reads.Scores(s.scope.GetKey(board, store.Ranks), len(cells), getMember, func(i int, rankScore int64) {
			stored := score{flags: flagPresent}
			stored.value.Units = ToRankScore(s.definition, rankScore)
			s.stored.set(cells[i], stored)
		})
		s.loadHashCells(tx, board, s.selectBanned(cells)) // a banned member's score is only in its cell
	}
	if tx.State.GetNumber(store.HasRemainders) == 0 {
		return
	}
	key := s.scope.GetKey(board, store.Remainders)
	tx.Reads.HashFields(key, len(cells), remainderBytes, getMember, func(i int, encoded string) error {
		value, err := parseRemainder(encoded)
		stored := s.stored.get(cells[i])
		stored.value = value
		s.stored.set(cells[i], stored)
		return err
	})
}

func (s *state) loadHashCells(tx *store.Tx, board uint32, cells []uint32) {
	if len(cells) == 0 {
		return
	}
	key := s.scope.GetKey(board, store.Cells)
	getMember := func(i int) string { return s.getMember(cells[i]) }
	tx.Reads.HashFields(key, len(cells), cellBytes, getMember, func(i int, encoded string) error {
		stored, err := parseCell(encoded)
		s.stored.set(cells[i], stored)
		return err
	})
}

func (s *state) selectBanned(cells []uint32) []uint32 {
	if len(s.bannedCells) == 0 {
		return nil
	}
	var banned []uint32
	for _, cell := range cells {
		if s.bannedCells[cell] {
			banned = append(banned, cell)
		}
	}
	return banned
}

// loadCounts queues the reads of a board's member count and of its expired members, where the view needs them.
func (s *state) loadCounts(tx *store.Tx, board uint32) {
	options, target := s.writer.options, s.boards.At(board)
	if s.definition.MaxMembers > 0 {
		ReadMemberCount(tx.Reads, s.scope.View, s.scope.GetBoardID(board), options, &target.memberCount)
	}
	if options.GetMaxExpiredScore != nil {
		key, maxScore := s.scope.GetKey(board, store.Ranks), options.GetMaxExpiredScore(s.scope.Watermark)
		tx.Reads.Count(key, store.Lowest, maxScore, func(count int64) { target.expiredCount = count })
	}
}
