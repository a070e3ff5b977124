package set

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

// NewIndex implements engine.IndexedKind.
func (Kind) NewIndex(scope *engine.Scope, state engine.State) engine.Index {
	cells := scoreset.GetCells(state)
	return groupranks.NewIndex(scope, groupranks.Sizer{
		AddWritten: func(changes *groupranks.Changes, board uint32) {
			if count, isChanged := cells.CountMembers(board); isChanged {
				changes.SetCount(scope.GetBoardID(board), count)
			}
		},
		AddStored: func(changes *groupranks.Changes, reads *store.Reads, board store.Board) {
			key := scope.View.Keyspace.Key(board, store.Ranks)
			reads.MemberCount(key, func(count int64) { changes.SetCount(board, count) })
		},
	})
}

// SelectGroupSizes implements groupranks.Kind.
func (Kind) SelectGroupSizes(qc *query.Context) (groupranks.Selection, error) {
	if qc.HasRange() {
		return groupranks.Selection{}, usage.Errorf(
			"the groups of a set are ranked in one period: name one, or use a distinct view for a range")
	}
	window, err := qc.SelectWindow(qc.Query.At)
	if err != nil {
		return groupranks.Selection{}, err
	}
	qc.DescribeWindow(window)
	return groupranks.Selection{
		Windows: []calendar.Window{window},
		ReadSize: func(group string, _ []calendar.Window) func() (int64, bool) {
			var size int64
			qc.Reads.MemberCount(qc.GetKey(qc.GetVisibleBoard(window, group), store.Ranks), func(count int64) { size = count })
			return func() (int64, bool) { return size, size > 0 }
		},
	}, nil
}
