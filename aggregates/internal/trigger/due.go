package trigger

import (
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// maxTimerTime is in the year 2255. A sorted set's score has lost the last digits of a later due time.
const maxTimerTime = event.MaxUnits - 1

// due keeps a timer in the outbox for each member whose due time is ahead. So nothing happens in the view when a due
// time arrives: the progress passes the timer, and the relay reads it.
type due struct{}

func (due) observeCommit(c *commit, w *outbox.Writer) error {
	deltas := map[outbox.Timer]int{} // 1 to add, or -1 to remove
	changeTimer := func(timer outbox.Timer, delta int) {
		deltas[timer] += delta
		if deltas[timer] == 0 || timer.Time > maxTimerTime {
			delete(deltas, timer)
		}
	}
	isAny := func(_, _ scoreset.Value) bool { return true }
	for change := range scoreset.ListChanges(c.state, w.Rule.Definition.Period, isAny) {
		now := w.AdvanceClock(change.Received)
		group := c.scope.GetBoardID(change.Board).Group
		member := c.scope.Names.Get(change.Member)
		if change.Before.Exists && change.Before.Units > now {
			changeTimer(outbox.Timer{Time: change.Before.Units, Group: group, Member: member}, -1)
		}
		switch {
		case !change.After.Exists:
		case change.After.Units > now:
			changeTimer(outbox.Timer{Time: change.After.Units, Group: group, Member: member}, 1)
		default:
			fill := func(n *outbox.Notification) {
				n.Member = member
				n.At = c.scope.View.Calendar.ToTime(change.After.Units)
			}
			w.AddForEvent(getCause(change), group, fill, member)
		}
	}
	for timer, delta := range deltas {
		if delta > 0 {
			w.AddTimer(timer)
		} else {
			w.RemoveTimer(timer)
		}
	}
	w.AdvanceProgress(c.streamTime, c.sequence)
	return nil
}

// seedOutbox adds the timers of the stored members that are due after what the view has read.
func (due) seedOutbox(tx *store.Tx, w *outbox.Writer) error {
	view := w.Rule.View
	var now int64
	if checkpoint := tx.State.Checkpoints[view.Generation.Streams[0]]; checkpoint != nil {
		now = max(checkpoint.Watermark, checkpoint.Stored/1000)
		w.AdvanceProgress(now, checkpoint.Sequence)
	}
	for _, board := range view.FetchAllBoards(tx.Reads, w.Rule.Definition.Period) {
		for _, timer := range fetchTimers(tx, view, board, now) {
			w.AddTimer(timer)
		}
	}
	return tx.Reads.Fetch()
}

// fetchTimers returns the timers of the members of board that are due after now.
func fetchTimers(tx *store.Tx, view *engine.View, board store.Board, now int64) []outbox.Timer {
	var timers []outbox.Timer
	for _, row := range tx.Reads.FetchBetween(view.Keyspace.Key(board, store.Ranks), now+1, maxTimerTime, math.MaxInt) {
		timers = append(timers, outbox.Timer{Time: row.Score, Group: board.Group, Member: row.Member})
	}
	return timers
}

// observeCommand removes the timers of what a forget erases, unless they were due before it.
func (due) observeCommand(tx *store.Tx, w *outbox.Writer, command *engine.Command) error {
	if command.Op != engine.OpForget {
		return nil
	}
	erases, err := command.NewErasureFilter()
	if err != nil {
		return err
	}
	view := w.Rule.View
	now := w.AdvanceClock(command.Stored / 1000)
	by, parts := view.Definition.By, view.Definition.MemberParts
	for _, board := range view.FetchAllBoards(tx.Reads, w.Rule.Definition.Period) {
		isErased := erases(by, board.Group)
		if !isErased && parts == nil {
			tx.Reads.Score(view.Keyspace.Key(board, store.Ranks), command.Member, func(dueTime int64) {
				if dueTime > now {
					w.RemoveTimer(outbox.Timer{Time: dueTime, Group: board.Group, Member: command.Member})
				}
			})
			continue
		}
		for _, timer := range fetchTimers(tx, view, board, now) {
			if isErased || timer.Member == command.Member || erases(parts, timer.Member) {
				w.RemoveTimer(timer)
			}
		}
	}
	return tx.Reads.Fetch()
}
