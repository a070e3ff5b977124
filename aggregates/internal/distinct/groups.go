package distinct

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/sketches"
)

// NewIndex implements engine.IndexedKind.
func (Kind) NewIndex(scope *engine.Scope, written engine.State) engine.Index {
	s := written.(*state)
	return groupranks.NewIndex(scope, groupranks.Sizer{
		AddWritten: func(changes *groupranks.Changes, board uint32) {
			if estimate := *s.estimates.At(board); estimate > 0 {
				changes.Set(scope.GetBoardID(board), int64(estimate))
			}
		},
		AddStored: func(changes *groupranks.Changes, reads *store.Reads, board store.Board) {
			reads.Bytes(scope.View.Keyspace.Key(board, store.Sketch), s.precision.Bytes(), func(stored []byte) error {
				sketch := sketches.NewDistinct(s.precision)
				err := sketch.Merge(stored)
				estimate, _, _ := sketch.Estimate()
				changes.SetCount(board, int64(estimate))
				return err
			})
		},
	})
}

// SelectGroupSizes implements groupranks.Kind.
func (Kind) SelectGroupSizes(qc *query.Context) (groupranks.Selection, error) {
	within, err := selectRange(qc)
	if err != nil {
		return groupranks.Selection{}, err
	}
	precision := sketches.PrecisionFor(qc.Definition.Tolerance)
	return groupranks.Selection{
		Windows:   fetchWindows(qc, within, ""),
		GetBounds: precision.GetBounds,
		ReadSize: func(group string, windows []calendar.Window) func() (int64, bool) {
			merged := sketches.NewDistinct(precision)
			readSketches(qc, windows, group, merged.Merge)
			return func() (int64, bool) {
				estimate, _, _ := merged.Estimate()
				return int64(estimate), estimate > 0
			}
		},
	}, nil
}
