package scoreset

import (
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

func (s *state) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	for _, key := range task.Cells {
		s.scores.cells.Find(key)
	}
	s.Load(tx)
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	s.bannedCells = map[uint32]bool{}
	for cell := range uint32(s.scores.cells.Len()) {
		stored, isForget := s.stored.get(cell), task.Command.Op == engine.OpForget
		s.bannedCells[cell] = task.Command.Op == engine.OpBan
		if isForget {
			s.scores.set(cell, score{})
			if s.records != nil {
				s.records.bodies.At(cell).after = ""
			}
		}
		if isForget && stored.has(flagPresent) {
			tx.Writes.HDel(s.scope.GetKey(s.scores.cells.GetKey(cell).Owner, store.Reached), s.getMember(cell))
			tx.Writes.MarkBatchBoundary()
		}
		if stored.has(flagPresent) && (isForget || stored.has(flagHidden) != s.bannedCells[cell]) {
			task.MarkChanged(s.scores.cells.GetKey(cell).Owner)
		}
	}
	for board := range task.ListChanged() {
		if err := s.writeScores(tx, board); err != nil {
			return err
		}
	}
	return nil
}

// ScanMembers reads the cells too, because a banned or cancelled member has no rank.
func (s *state) ScanMembers(reads *store.Reads, found func(board int, member string)) {
	reads.ScanFields(s.scope.ListKeys(store.Cells), found)
	if s.definition.Ties != schema.TiesFirst && s.records == nil { // otherwise every member has a cell
		reads.ScanMembers(s.scope.ListKeys(store.Ranks), found)
	}
}

func (s *state) GetScore(board, member uint32) (units int64, exists bool) {
	current := s.scores.get(s.scores.cells.Find(column.Key{Owner: board, Name: member}))
	return current.value.Units, current.has(flagPresent)
}
