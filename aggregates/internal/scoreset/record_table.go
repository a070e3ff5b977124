package scoreset

import (
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema/event"
)

// recordTable extends a state whose view has records. It accumulates the parts of each cell, and at the commit
// derives from them the ranked scores, which the state then writes as it does any others.
type recordTable struct {
	state  *state
	codec  *Codec
	reader *recordReader

	cells     column.Column[recordCell]
	pending   column.Column[pendingPart] // the index 0 is not used
	boards    []recordBoard
	textBytes int // of the pending keys and fields

	// Set for the commit.
	bodies       column.Column[cellBodies]
	rollingTime  int64 // steps that have left their window by then are dropped
	isMerged     bool
	mergeErr     error
	isRewriting  bool   // see rewriteCells
	storedParts  []part // scratch
	pendingParts []part // scratch
	mergedParts  []part // scratch
	buffer       []byte // scratch
}

type recordBoard struct {
	layout  cellLayout
	rolling calendar.Rolling // if layout is byStep
	overall uint32           // the overall board of the same window, or engine.NoBoard until a cell is linked to it
}

type recordCell struct {
	firstPending uint32 // the head of a list, by descending label
	overall      uint32 // 1 + the member's cell on the overall board, or 0
	isReplaced   bool   // the stored parts are discarded
}

// pendingPart is merged into the stored part with its label.
// In sequential mode and on an overall board, it replaces that part.
type pendingPart struct {
	record record
	label  int64 // the step or, on an overall board, the index of the group's board
	next   uint32
}

// cellBodies is the body of a cell before and after the commit, or "" where there is no cell.
type cellBodies struct{ before, after string }

func newRecordTable(s *state) *recordTable {
	t := &recordTable{state: s, codec: s.writer.codec, reader: &s.writer.recordReader}
	t.pending.Extend(1)
	return t
}

// bytes assumes that each cell's body is as long as the mean of the last commit's. The commit frees the pending
// parts before it allocates rankWriteBytes and the writes of the cells, so only the larger of the two counts.
func (t *recordTable) bytes(rankWriteBytes int) int {
	const mergedBytesPerCell, writeBytesPerCell = 80, 70
	cellCount := t.cells.Len()
	bodyBytes := max(t.textBytes, int(t.state.writer.meanBodyBytes.Load())*cellCount)
	mergedBytes := mergedBytesPerCell*cellCount + 2*bodyBytes // before and after
	writeBytes := rankWriteBytes + writeBytesPerCell*cellCount + bodyBytes
	return t.cells.Bytes() + mergedBytes + max(t.pending.Bytes()+t.textBytes, writeBytes)
}

func (t *recordTable) getBoard(board uint32) *recordBoard {
	scope := t.state.scope
	for int(board) >= len(t.boards) {
		index := uint32(len(t.boards))
		id := scope.GetBoardID(index)
		added := recordBoard{layout: t.codec.getLayout(id), rolling: calendar.NewRolling(id.Period), overall: engine.NoBoard}
		t.boards = append(t.boards, added)
	}
	return &t.boards[board]
}

// linkCells prepares cells for use, and adds the same members' cells on the overall boards.
func (t *recordTable) linkCells(cells []uint32) {
	table := &t.state.scores.cells
	t.cells.Extend(table.Len())
	if t.codec.definition.Overall == "" {
		return
	}
	for _, cell := range cells {
		if t.cells.At(cell).overall != 0 {
			continue
		}
		key := table.GetKey(cell)
		board := t.getBoard(key.Owner)
		if board.layout == byGroup {
			continue
		}
		if board.overall == engine.NoBoard {
			board.overall = t.state.scope.FindMergedBoard(key.Owner)
		}
		t.cells.At(cell).overall = 1 + table.Find(column.Key{Owner: board.overall, Name: key.Name})
	}
	t.cells.Extend(table.Len())
}

// add is engine.State.Add, where cells is the cell of each storable item.
func (t *recordTable) add(items []engine.Item, cells []uint32) {
	t.linkCells(cells)
	t.prefetchPending(cells)
	history := t.state.findHistory(items)
	for i := range items {
		it := &items[i]
		if !isStorable(it) {
			continue
		}
		board := t.getBoard(it.Board)
		cell := cells[0]
		cells = cells[1:]
		if it.Replaces {
			t.applyCorrection(it, board, cell)
		} else {
			current := t.addEvent(it, board, cell)
			if history != nil {
				history.addStep(it, cell, current)
			}
		}
		if it.Board != engine.NoBoard && board.overall != engine.NoBoard {
			t.state.scope.MarkChanged(board.overall)
		}
	}
}

func (t *recordTable) prefetchPending(cells []uint32) {
	var heads [prefetchLength]uint32
	for len(cells) > 0 {
		count := min(len(cells), prefetchLength)
		for i, cell := range cells[:count] {
			heads[i] = t.cells.At(cell).firstPending
		}
		t.pending.Prefetch(heads[:count])
		cells = cells[count:]
	}
}

// addEvent returns the pending score that the item leaves.
func (t *recordTable) addEvent(it *engine.Item, board *recordBoard, cell uint32) score {
	var step int64
	if board.layout == byStep {
		step = board.rolling.FindStep(min(it.Time, it.Received))
	}
	target, isNew := t.findPending(cell, step)
	if !t.state.scope.Sequential {
		t.mergeEvent(target, it)
		t.state.maxAbsDelta = max(t.state.maxAbsDelta, target.getMaxAbsUnits())
		return target.score
	}
	if isNew {
		*target = t.getStoredRecord(cell, step)
	}
	next := *target
	t.mergeEvent(&next, it)
	t.decide(it, cell, target, next)
	return target.score
}

// findPending returns a cell's pending record with label, which is valid until the next call.
func (t *recordTable) findPending(cell uint32, label int64) (target *record, isNew bool) {
	var previous uint32
	index := t.cells.At(cell).firstPending
	for index != 0 && t.pending.At(index).label > label {
		previous = index
		index = t.pending.At(index).next
	}
	if index != 0 && t.pending.At(index).label == label {
		return &t.pending.At(index).record, false
	}
	added := t.appendPending(pendingPart{label: label, next: index})
	if previous == 0 {
		t.cells.At(cell).firstPending = added
	} else {
		t.pending.At(previous).next = added
	}
	return &t.pending.At(added).record, true
}

func (t *recordTable) appendPending(added pendingPart) uint32 {
	index := uint32(t.pending.Len())
	t.pending.Extend(t.pending.Len() + 1)
	*t.pending.At(index) = added
	return index
}

func (t *recordTable) newRecord(it *engine.Item, keys string) record {
	added := record{score: score{value: it.Value, flags: flagPresent}, keys: keys}
	if t.codec.rule != combineSum {
		added.score.value.Remainder = 0
	}
	if t.codec.hasCounts {
		added.count = 1
	}
	if t.codec.hasStamps {
		added.score.stamp = it.Stamp
		if t.codec.isMean || it.Value != (event.Quantity{}) || keys != zeroKeys[:len(keys)] {
			added.score.flags |= flagNonzero
		}
	}
	return added
}

// mergeEvent copies the event's keys and fields only if target keeps them.
func (t *recordTable) mergeEvent(target *record, it *engine.Item) {
	previousBytes := len(target.keys) + len(target.fields)
	addsKeys := t.codec.rule == combineSum && target.keys != ""
	added := t.newRecord(it, t.reader.readKeys(it.Event, &t.buffer))
	setsScore := t.codec.rule.mergeRecord(target, &added)
	if !addsKeys && (setsScore || t.codec.rule == combineSum) {
		target.keys = strings.Clone(target.keys)
	}
	if setsScore {
		target.fields = t.reader.readFields(it.Event, &t.buffer)
	}
	t.textBytes += len(target.keys) + len(target.fields) - previousBytes
}

// decide sets target to next, or rejects the item if that would pass a limit.
func (t *recordTable) decide(it *engine.Item, cell uint32, target *record, next record) {
	if t.codec.rule == combineSum && next.getMaxAbsUnits() > event.MaxUnits {
		it.Reject(totalOverflow)
		return
	}
	t.state.decide(it, cell, target.score, next.score)
	if it.Board != engine.NoBoard {
		*target = next
		target.score = t.state.scores.get(cell)
	}
}

// parseStored returns the stored parts of a cell, which are valid until the next call.
func (t *recordTable) parseStored(cell uint32) []part {
	if int(cell) >= t.bodies.Len() || t.cells.At(cell).isReplaced {
		return nil
	}
	parts, err := t.codec.parseParts(t.storedParts[:0], t.bodies.At(cell).before)
	if err != nil && t.mergeErr == nil {
		t.mergeErr = t.state.newCorruptionError(cell, err)
	}
	t.storedParts = parts
	return parts
}

func (t *recordTable) getStoredRecord(cell uint32, step int64) record {
	for _, stored := range t.parseStored(cell) {
		if stored.step == step {
			return stored.record
		}
	}
	return record{}
}

// applyCorrection replaces a member's parts with one that has the item's score. It keeps the tiebreak keys and the
// number of events, which it raises to min_events. It drops the fields, because no event set the score.
func (t *recordTable) applyCorrection(it *engine.Item, board *recordBoard, cell uint32) {
	var step int64
	parts := t.parseStored(cell)
	if board.layout == byStep {
		step = board.rolling.FindStep(it.Time)
		parts = trimParts(parts, board.rolling.FindFirstStep(it.Time))
	}
	previous := t.codec.mergeSteps(parts)
	next := t.newRecord(it, "")
	next.keys = previous.keys
	next.count = max(next.count, previous.count, t.codec.definition.MinEvents)
	if t.codec.isMean {
		next.score.value = it.Value.Multiply(next.count)
		if next.count != previous.count {
			next.keys = mapKeys(next.keys, func(sum event.Quantity) event.Quantity {
				return sum.Divide(previous.count).Multiply(next.count)
			})
		}
	}
	t.decide(it, cell, &previous, next)
	if it.Board != engine.NoBoard {
		t.cells.At(cell).isReplaced = true
		target, _ := t.findPending(cell, step)
		*target = previous
	}
}
