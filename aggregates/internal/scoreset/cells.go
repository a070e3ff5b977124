package scoreset

import "github.com/tallyline/tallyline/aggregates/internal/engine"

// Cells lets an engine.Index read the state of a Writer. A cell is one member on one board.
type Cells struct{ state *state }

// GetCells returns the cells of a state that Writer.NewState returned.
func GetCells(s engine.State) Cells { return Cells{state: s.(*state)} }

// Find returns the cell of each item that has a board and is not Expired, in order.
// The result is in the scope's Scratch.
func (c Cells) Find(items []engine.Item) []uint32 { return c.state.findCells(items) }

// List returns, after Load, the cells of a board.
func (c Cells) List(board uint32) []uint32 { return c.state.cellsByBoard.GetIndexes(board) }

// GetMember returns the name of a cell's member.
func (c Cells) GetMember(cell uint32) string { return c.state.getMember(cell) }

// GetStored returns, after Load, a cell's score from before the commit.
func (c Cells) GetStored(cell uint32) (units int64, exists bool) {
	stored := c.state.stored.get(cell)
	return stored.value.Units, stored.has(flagPresent)
}

// GetWritten returns, after Write or ApplyCommand, a cell's new score.
func (c Cells) GetWritten(cell uint32) (units int64, exists bool) {
	written := c.state.scores.get(cell)
	return written.value.Units, written.has(flagPresent)
}

// CountMembers returns, after Write or ApplyCommand, the new number of members
// of a board, and whether that has changed. The view must have max_members.
func (c Cells) CountMembers(board uint32) (count int64, isChanged bool) {
	var addedCount, removedCount int64
	for _, cell := range c.List(board) {
		_, existed := c.GetStored(cell)
		_, exists := c.GetWritten(cell)
		if exists && !existed {
			addedCount++
		} else if existed && !exists {
			removedCount++
		}
	}
	count = c.state.boards.At(board).memberCount - removedCount
	if !c.state.scope.Sequential { // in which Add counts each new member
		count += addedCount
	}
	return count, addedCount != removedCount
}
