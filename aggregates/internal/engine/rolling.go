package engine

import (
	"errors"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// maxRolledMembers bounds the memory of one call of RollWindows, and the time for which it delays new events.
const maxRolledMembers = 20_000

// GroupMember is a member of one group.
type GroupMember struct{ Group, Member string }

var pastWindow = &Rejection{Reason: Late, Cause: errors.New("it was older than a rolling window when it arrived")}

// rejectExpired rejects the items whose steps had left the window when they arrived.
func rejectExpired(items []Item, rolling calendar.Rolling) {
	for i := range items {
		it := &items[i]
		if it.Time+rolling.Length <= it.Received && rolling.GetExpiry(rolling.FindStep(it.Time)) <= it.Received {
			it.Reject(pastWindow)
		}
	}
}

// HasExpiredSteps reports whether a step has left one of the view's rolling
// windows by now, and state does not show that it was removed from every board.
func HasExpiredSteps(definition *schema.View, state store.State, now int64) bool {
	return slices.ContainsFunc(definition.Rolling, func(period schema.Period) bool {
		rolling := calendar.NewRolling(period)
		return rolling.FindFirstStep(now) > rolling.FindFirstStep(state.GetNumber(store.RolledTo))
	})
}

// NeedsRolling reports whether the watermark in state is ahead of the view's rolling boards.
func (a *Aggregator) NeedsRolling(state store.State) bool {
	definition := a.view.Definition
	return definition.Rolling != nil && HasExpiredSteps(definition, state, state.GetWatermark(a.view.Generation.Streams))
}

// RollWindows removes from a bounded number of members the steps that have left their windows by the watermark,
// or by now if that is later. Once no such member remains, it records that time. It must be the only change in tx.
func (a *Aggregator) RollWindows(tx *store.Tx, now int64) error {
	now = max(now, tx.State.GetWatermark(a.view.Generation.Streams), tx.State.GetNumber(store.RolledTo))
	dictionary := column.NewDictionary()
	scope := &Scope{View: a.view, Sequential: true, Scratch: &Scratch{}, Watermark: now}
	var cells []column.Key
	for _, period := range a.view.Definition.Rolling {
		window := scope.findWindow(period, now)
		firstStep := calendar.NewRolling(period).FindFirstStep(now)
		expired := a.writer.(RollingWriter).FetchExpiredMembers(tx.Reads, period, firstStep, maxRolledMembers-len(cells))
		for _, next := range expired {
			board := scope.findBoard(window, dictionary.Intern(next.Group))
			cells = append(cells, column.Key{Owner: board, Name: dictionary.Intern(next.Member)})
		}
	}
	scope.Names = dictionary.Snapshot()
	if len(cells) > 0 {
		if err := a.writer.NewState(scope).(LinkedState).ExpireCells(tx, cells); err != nil {
			return err
		}
	}
	if len(cells) < maxRolledMembers {
		tx.SetNumber(store.RolledTo, now)
	}
	return tx.Reads.Fetch()
}
