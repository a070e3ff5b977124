package scoreset

import (
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// prefetchLength is the number of cells whose memory is loaded together.
const prefetchLength = 64

// boardKeys builds each key of a board on first use, because most boards need only one.
type boardKeys struct {
	scope      *engine.Scope
	board      uint32
	ranks      string
	cells      string
	remainders string
}

func (k *boardKeys) get(key *string, part store.Part) string {
	if *key == "" {
		*key = k.scope.GetKey(k.board, part)
	}
	return *key
}

func (s *state) Write(tx *store.Tx, board uint32) error {
	if s.records != nil {
		if err := s.records.mergeAll(); err != nil {
			return err
		}
	}
	target := s.boards.At(board)
	if target.expiredCount > 0 {
		maxScore := s.writer.options.GetMaxExpiredScore(s.scope.Watermark)
		tx.Writes.Trim(s.scope.GetKey(board, store.Ranks), maxScore, target.expiredCount)
	}
	if target.isPartial {
		tx.Writes.Set(s.scope.GetKey(board, store.Partial), "1")
	}
	return s.writeScores(tx, board)
}

func (s *state) writeScores(tx *store.Tx, board uint32) error {
	if s.records != nil {
		s.records.writeExpiries(tx, board)
	}
	changes := s.listChanges(board)
	keys := &boardKeys{scope: s.scope, board: board}
	if s.definition.Ties == schema.TiesDense {
		return s.writeDense(tx, keys, changes)
	}
	var cells [prefetchLength]uint32
	for block := range slices.Chunk(changes, prefetchLength) {
		for i, change := range block {
			cells[i] = change.Index
		}
		s.prefetch(cells[:len(block)])
		for _, cell := range cells[:len(block)] {
			s.writeMember(tx, keys, cell)
			tx.Writes.MarkBatchBoundary()
		}
	}
	return nil
}

// listChanges returns the cells of a board that differ from what is stored, in the order in which to write them.
func (s *state) listChanges(board uint32) []column.Ranked {
	cells := s.cellsByBoard.GetIndexes(board)
	changes := slices.Grow(s.changes[:0], len(cells))
	for i, cell := range cells {
		if i%prefetchLength == 0 {
			s.prefetch(cells[i:min(len(cells), i+prefetchLength)])
		}
		before, after := s.stored.get(cell), s.finishScore(cell)
		if after == before {
			continue
		}
		position := after
		if before.isVisible() {
			position = before
		}
		change := column.Ranked{Score: ToRankScore(s.definition, position.value.Units), Index: cell}
		change.Tie = uint64(position.stamp)
		if !after.isVisible() {
			change.Score = store.Highest // removals go first, so that max_members holds at every moment
		}
		changes = append(changes, change)
	}
	s.setSortTies(changes)
	column.SortDescending(changes)
	s.changes = changes
	return changes
}

// finishScore hides a cell's score if and only if its member is banned, caches it, and returns it.
func (s *state) finishScore(cell uint32) score {
	final := s.scores.get(cell)
	if s.bannedCells != nil && final.has(flagPresent) {
		final.flags &^= flagHidden
		if s.bannedCells[cell] {
			final.flags |= flagHidden
		}
		s.scores.set(cell, final)
	}
	if s.cacheCells != nil {
		s.writer.cache.scores.set(s.cacheCells[cell], final)
	}
	return final
}

func (s *state) writeMember(tx *store.Tx, keys *boardKeys, cell uint32) {
	member, before, after := s.getMember(cell), s.stored.get(cell), s.scores.get(cell)
	tieBefore, tieAfter := s.getTies(cell)
	keepsRankName := before.isVisible() && after.isVisible() && tieBefore == tieAfter &&
		(s.definition.Ties != schema.TiesFirst || before.stamp == after.stamp)
	if before.isVisible() && !keepsRankName {
		tx.Writes.ZRem(keys.get(&keys.ranks, store.Ranks), encodeRankName(s.definition, tieBefore, before.stamp, member))
	}
	if after.isVisible() && (!keepsRankName || before.value.Units != after.value.Units) {
		rankScore := ToRankScore(s.definition, after.value.Units)
		name := encodeRankName(s.definition, tieAfter, after.stamp, member)
		tx.Writes.ZAdd(keys.get(&keys.ranks, store.Ranks), rankScore, name)
	}

	if s.hasHashCell(after) {
		tx.Writes.HSet(keys.get(&keys.cells, store.Cells), member, s.encodeCell(cell, after))
	} else if s.hasHashCell(before) {
		tx.Writes.HDel(keys.get(&keys.cells, store.Cells), member)
	}

	if after.value.Remainder != 0 {
		if tx.State.GetText(store.HasRemainders) == "" {
			tx.SetNumber(store.HasRemainders, 1)
		}
		tx.Writes.HSet(keys.get(&keys.remainders, store.Remainders), member, encodeRemainder(after.value))
	} else if before.value.Remainder != 0 {
		tx.Writes.HDel(keys.get(&keys.remainders, store.Remainders), member)
	}
}

func (s *state) hasHashCell(candidate score) bool {
	return candidate.has(flagPresent) && (s.writer.stamped || candidate.has(flagHidden))
}
