package scoreset

import (
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Each rolling window has an expiry index: a sorted set of the members of all its boards, by their oldest step.
// When a step leaves the window, the index lists exactly the members whose scores must be computed again.

// trimParts returns the parts from firstStep on.
func trimParts(parts []part, firstStep int64) []part {
	for len(parts) > 0 && parts[0].step < firstStep {
		parts = parts[1:]
	}
	return parts
}

// writeExpiries updates the expiry index for the members of board whose oldest step has changed.
func (t *recordTable) writeExpiries(tx *store.Tx, board uint32) {
	s := t.state
	if t.getBoard(board).layout != byStep {
		return
	}
	changes := s.changes[:0]
	for _, cell := range s.cellsByBoard.GetIndexes(board) {
		before, after := t.getOldestStep(t.bodies.At(cell).before), t.getOldestStep(t.bodies.At(cell).after)
		if before != after || t.isRewriting {
			changes = append(changes, column.Ranked{Score: after, Index: cell})
		}
	}
	column.SetNameTies(changes, s.getMember)
	column.SortDescending(changes)
	id := s.scope.GetBoardID(board)
	key, prefix := tx.Keyspace.Expiries(id.Period), string(appendText(nil, id.Group))
	for _, change := range changes {
		if change.Score == store.Highest {
			tx.Writes.ZRem(key, prefix+s.getMember(change.Index))
		} else {
			tx.Writes.ZAdd(key, change.Score, prefix+s.getMember(change.Index))
		}
		tx.Writes.MarkBatchBoundary()
	}
	s.changes = changes
}

// getOldestStep returns the step of the first part of body, or store.Highest if it has none.
func (t *recordTable) getOldestStep(body string) int64 {
	if body == "" {
		return store.Highest
	}
	_, parser := t.codec.openBody(body)
	return parser.readInteger()
}

// FetchExpiredMembers implements engine.RollingWriter.
func (w *Writer) FetchExpiredMembers(
	reads *store.Reads, period schema.Period, firstStep int64, limit int,
) []engine.GroupMember {
	key := w.view.Keyspace.Expiries(period)
	entries := reads.FetchBetween(key, store.Lowest, firstStep-1, limit)
	members := make([]engine.GroupMember, len(entries))
	for i, entry := range entries {
		parser := bodyParser{rest: entry.Member}
		members[i].Group = parser.readBytes(parser.readInteger())
		members[i].Member = parser.rest
		if parser.err != nil {
			reads.Fail(fmt.Errorf("%w: key %q member %q: %w", store.ErrCorrupt, key, entry.Member, parser.err))
		}
	}
	return members
}
