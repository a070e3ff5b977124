package counter

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// maxRankedWindows keeps the sum of a group's totals, each below 2^53, within an int64.
const maxRankedWindows = 1000

// NewIndex implements engine.IndexedKind.
func (Kind) NewIndex(scope *engine.Scope, state engine.State) engine.Index {
	cells := scoreset.GetCells(state)
	return groupranks.NewIndex(scope, groupranks.Sizer{
		AddWritten: func(changes *groupranks.Changes, board uint32) {
			for _, cell := range cells.List(board) {
				if units, exists := cells.GetWritten(cell); exists {
					changes.Set(scope.GetBoardID(board), units)
				}
			}
		},
		AddStored: func(changes *groupranks.Changes, reads *store.Reads, board store.Board) {
			reads.Score(scope.View.Keyspace.Key(board, store.Ranks), "", func(units int64) { changes.Set(board, units) })
		},
	})
}

// SelectGroupSizes implements groupranks.Kind.
func (Kind) SelectGroupSizes(qc *query.Context) (groupranks.Selection, error) {
	within, err := selectRange(qc)
	if err != nil {
		return groupranks.Selection{}, err
	}
	selection := groupranks.Selection{
		Windows: []calendar.Window{within},
		ReadSize: func(group string, windows []calendar.Window) func() (int64, bool) {
			values := readValues(qc, windows, group)
			return func() (int64, bool) { return sumValues(values) }
		},
	}
	if within.Period != schema.All {
		var isShort bool
		selection.Windows, isShort = qc.View.Calendar.ListWindows(within, maxRankedWindows)
		if !isShort {
			return selection, usage.Errorf("the range has more than %d %ss: shorten it, or use a longer period",
				maxRankedWindows, within.Period)
		}
	}
	if qc.State.GetNumber(store.HasRemainders) != 0 {
		selection.MaxError = int64(len(selection.Windows)) // each stored size is rounded
	}
	return selection, nil
}

// sumValues returns the sum of the values that are not nil, rounded once.
func sumValues(values []*event.Quantity) (units int64, exists bool) {
	var total event.Quantity
	for _, value := range values {
		if value != nil {
			total = total.Add(*value)
			exists = true
		}
	}
	return total.Units, exists
}
