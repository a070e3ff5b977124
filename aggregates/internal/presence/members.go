package presence

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
)

// neverSeen is the last-seen time of a member who has no device, or whose devices have all left.
const neverSeen = calendar.MinTimestamp

// memberState is what an index reads from the state of a presence view. A cell is one member on one board.
// The methods other than findCells need the state to be loaded.
type memberState interface {
	// findCells returns the cell and the device of each item that the state has stored, in order.
	findCells(items []engine.Item) (cells, devices []uint32)
	listCells(board uint32) []uint32
	getMember(cell uint32) string
	// getStoredLastSeen and getWrittenLastSeen return a member's score before and after the commit.
	getStoredLastSeen(cell uint32) int64
	getWrittenLastSeen(cell uint32) int64
	// newReplayer returns a replayer for the state's cells.
	newReplayer() replayer
}

// replayer applies one member's events to what is stored, one at a time.
type replayer interface {
	// start selects the member.
	start(cell uint32)
	// apply returns the member's last-seen time after e.
	apply(e *timedEvent) int64
}

func isStorable(it *engine.Item) bool { return it.Board != engine.NoBoard && !it.Expired }

// scoreState is the memberState of a view without leave, in which a member is its own only device.
type scoreState struct {
	cells  scoreset.Cells
	timing timing
}

func (s scoreState) findCells(items []engine.Item) (cells, devices []uint32) {
	cells = s.cells.Find(items)
	return cells, cells
}

func (s scoreState) listCells(board uint32) []uint32 { return s.cells.List(board) }
func (s scoreState) getMember(cell uint32) string    { return s.cells.GetMember(cell) }
func (s scoreState) newReplayer() replayer           { return &scoreReplayer{state: s} }

func (s scoreState) getStoredLastSeen(cell uint32) int64 { return orNeverSeen(s.cells.GetStored(cell)) }
func (s scoreState) getWrittenLastSeen(cell uint32) int64 {
	return orNeverSeen(s.cells.GetWritten(cell))
}

func orNeverSeen(lastSeen int64, exists bool) int64 {
	if !exists {
		return neverSeen
	}
	return lastSeen
}

type scoreReplayer struct {
	state    scoreState
	lastSeen int64
}

func (r *scoreReplayer) start(cell uint32) { r.lastSeen = r.state.getStoredLastSeen(cell) }

func (r *scoreReplayer) apply(e *timedEvent) int64 {
	r.lastSeen = max(r.lastSeen, r.state.timing.toLastSeen(e.event.time))
	return r.lastSeen
}
