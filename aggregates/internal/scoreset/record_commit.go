package scoreset

import (
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// loadCells queues the reads of some of a board's cells.
func (t *recordTable) loadCells(tx *store.Tx, board uint32, cells []uint32) {
	s := t.state
	valueBytes := cellBytes + int(s.writer.meanBodyBytes.Load())
	getMember := func(i int) string { return s.getMember(cells[i]) }
	tx.Reads.HashFields(s.scope.GetKey(board, store.Cells), len(cells), valueBytes, getMember,
		func(i int, encoded string) error {
			stored, body, err := t.codec.splitCell(encoded)
			s.stored.set(cells[i], stored)
			*t.bodies.At(cells[i]) = cellBodies{before: body, after: body}
			return err
		})
}

// prepareCommit is called before the cells are loaded.
func (t *recordTable) prepareCommit(tx *store.Tx) {
	t.rollingTime = max(t.state.scope.Watermark, tx.State.GetNumber(store.RolledTo))
	t.cells.Extend(t.state.scores.cells.Len())
	t.bodies.Extend(t.state.scores.cells.Len())
}

func (s *state) newCorruptionError(cell uint32, cause error) error {
	key := s.scope.GetKey(s.scores.cells.GetKey(cell).Owner, store.Cells)
	return fmt.Errorf("%w: key %q field %q: %w", store.ErrCorrupt, key, s.getMember(cell), cause)
}

// mergeAll merges the pending parts into the stored ones, once, and sets the state's scores.
// The overall boards come last, because their pending parts are the results of the others.
func (t *recordTable) mergeAll() error {
	if t.isMerged {
		return t.mergeErr
	}
	t.isMerged = true
	var bodyBytes int
	for _, isOverall := range []bool{false, true} {
		for board := range t.state.scope.CountBoards() {
			description := t.getBoard(board)
			if (description.layout == byGroup) != isOverall {
				continue
			}
			for _, cell := range t.state.cellsByBoard.GetIndexes(board) {
				t.mergeCell(board, description, cell)
				bodyBytes += len(t.bodies.At(cell).after)
			}
		}
	}
	if cellCount := t.cells.Len(); cellCount > 0 {
		t.state.writer.meanBodyBytes.Store(int64(bodyBytes / cellCount))
	}
	t.pending = column.Column[pendingPart]{}
	return t.mergeErr
}

func (t *recordTable) mergeCell(board uint32, description *recordBoard, cell uint32) {
	s, layout := t.state, description.layout
	stored := t.parseStored(cell)
	merge := replaceRecord
	if !s.scope.Sequential && layout != byGroup {
		merge = t.codec.mergeInto
		for i := range stored {
			s.maxAbsStored = max(s.maxAbsStored, stored[i].record.getMaxAbsUnits())
		}
	}
	t.mergedParts = mergeParts(t.mergedParts[:0], stored, t.listPending(cell, layout), merge)
	parts := t.mergedParts
	if layout == byStep {
		parts = trimParts(parts, description.rolling.FindFirstStep(t.rollingTime))
	}
	s.scores.set(cell, t.encodeBody(cell, layout, parts))
	if overall := t.cells.At(cell).overall; overall != 0 {
		t.addToOverall(overall-1, board, t.codec.mergeSteps(parts))
	}
}

func replaceRecord(earlier, later *record) { *earlier = *later }

// listPending returns a cell's pending parts in order. They are valid until the next call.
func (t *recordTable) listPending(cell uint32, layout cellLayout) []part {
	scope, parts := t.state.scope, t.pendingParts[:0]
	for index := t.cells.At(cell).firstPending; index != 0; index = t.pending.At(index).next {
		pending := t.pending.At(index)
		added := part{record: pending.record, step: pending.label}
		if layout == byGroup {
			added.step = 0
			added.group = scope.Names.Get(scope.GetGroup(uint32(pending.label)))
		}
		parts = append(parts, added)
	}
	if layout == byGroup {
		slices.SortFunc(parts, compareParts)
	} else {
		slices.Reverse(parts)
	}
	t.pendingParts = parts
	return parts
}

// encodeBody sets the new body of a cell, and returns its ranked score.
func (t *recordTable) encodeBody(cell uint32, layout cellLayout, parts []part) score {
	bodies := t.bodies.At(cell)
	if len(parts) == 0 {
		bodies.after = ""
		return score{}
	}
	ranked := t.codec.summarize(layout, parts)
	ranked.score.flags |= t.state.stored.get(cell).flags & flagHidden
	t.buffer = t.codec.appendBody(t.buffer[:0], layout, ranked.keys, parts)
	if string(t.buffer) != bodies.before {
		bodies.after = string(t.buffer)
		ranked.score.flags |= flagRewritten
	}
	return ranked.score
}

// addToOverall makes merged the part for board in an overall cell. An absent record removes that part.
func (t *recordTable) addToOverall(cell, board uint32, merged record) {
	if t.codec.overallRule == combineSum { // no one event sets a sum of groups
		merged.fields = ""
	}
	target := t.cells.At(cell)
	target.firstPending = t.appendPending(pendingPart{record: merged, label: int64(board), next: target.firstPending})
}

// getTie returns the tiebreak keys at the start of body.
func (t *recordTable) getTie(body string) string { return body[:min(len(body), t.codec.tieLength)] }

// getTies returns a cell's encoded tiebreak keys before and after the commit.
func (s *state) getTies(cell uint32) (before, after string) {
	if s.records == nil {
		return "", ""
	}
	bodies := s.records.bodies.At(cell)
	return s.records.getTie(bodies.before), s.records.getTie(bodies.after)
}

// encodeCell returns the value of a cell with the ranked score.
func (s *state) encodeCell(cell uint32, ranked score) string {
	if s.records == nil {
		return ranked.encodeCell("")
	}
	return ranked.encodeCell(s.records.bodies.At(cell).after)
}

// setSortTies orders the writes of equal scores, about as their names are ordered.
func (s *state) setSortTies(changes []column.Ranked) {
	switch {
	case s.definition.Tiebreak != nil:
		for i := range changes {
			before, after := s.getTies(changes[i].Index)
			changes[i].Tie = uint64(parseInt64(max(before, after)))
		}
	case s.definition.Ties != schema.TiesFirst:
		column.SetNameTies(changes, s.getMember)
	}
}

// ExpireCells implements engine.LinkedState.
func (s *state) ExpireCells(tx *store.Tx, keys []column.Key) error {
	return s.records.rewriteCells(tx, keys, false, func(uint32) bool { return true })
}

// EraseCells implements engine.LinkedState.
func (s *state) EraseCells(tx *store.Tx, task *engine.CommandTask) error {
	if err := s.records.rewriteCells(tx, task.Cells, true, s.isOverall); err != nil {
		return err
	}
	for _, key := range task.Cells {
		if s.isOverall(key.Owner) && s.stored.get(s.scores.cells.Find(key)).has(flagPresent) {
			task.MarkChanged(key.Owner)
		}
	}
	return nil
}

// rewriteCells computes the cells at keys again, from nothing if discards is set, and then the
// overall cells that depend on them. For a board that isKept excludes, it writes only the expiry index.
func (t *recordTable) rewriteCells(tx *store.Tx, keys []column.Key, discards bool, isKept func(uint32) bool) error {
	s := t.state
	cells := make([]uint32, len(keys))
	s.scores.cells.FindAll(keys, cells)
	t.linkCells(cells)
	t.isRewriting = true
	for _, cell := range cells {
		t.cells.At(cell).isReplaced = discards
	}
	s.Load(tx)
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	if err := t.mergeAll(); err != nil {
		return err
	}
	for board := range s.scope.CountBoards() {
		if !isKept(board) {
			t.writeExpiries(tx, board)
		} else if err := s.writeScores(tx, board); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) isOverall(board uint32) bool {
	return s.records != nil && s.records.getBoard(board).layout == byGroup
}

// getExactStored returns the stored score of a cell that has one part, with its remainder.
func (s *state) getExactStored(cell uint32) score {
	if s.records == nil {
		return s.stored.get(cell)
	}
	return s.records.getStoredRecord(cell, 0).score
}
