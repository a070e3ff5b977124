package leaderboard

import (
	"context"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// boardReader reads the rows of a stored board, or of the merge of several. store.RankedBoard documents the methods.
type boardReader interface {
	ReadPage(ctx context.Context, offset, limit int) (store.RankedPage, error)
	ReadRange(ctx context.Context, low, high int64, offset, limit int) (store.RankedPage, error)
	ReadAround(ctx context.Context, member string, limit int) (store.RankedPage, error)
	ReadMembers(ctx context.Context, members []string) (store.RankedPage, error)
}

// selectedBoard is the board that a query names.
type selectedBoard struct {
	reader boardReader
	id     store.Board // of a merged board, only the period and the group
}

func hasRange(q query.Query) bool { return q.From != "" || q.To != "" }

// selectBoard opens the board that the query names, and describes it in the result.
func selectBoard(ctx context.Context, qc *query.Context) (selectedBoard, error) {
	if err := prepareComparison(qc); err != nil {
		return selectedBoard{}, err
	}
	if !hasRange(qc.Query) {
		board, err := qc.SelectBoard()
		return selectedBoard{reader: newRankedBoard(qc.View, board), id: board}, err
	}
	longestFirst := slices.SortedFunc(slices.Values(qc.Definition.Periods), schema.Period.Compare)
	slices.Reverse(longestFirst)
	run, err := qc.SelectWholePeriods(longestFirst)
	if err != nil {
		return selectedBoard{}, err
	}
	qc.Meta.Group, err = qc.SelectGroup(qc.Query.Groups)
	if err != nil {
		return selectedBoard{}, err
	}
	merged, err := mergePeriods(ctx, qc, run, qc.Meta.Group)
	return selectedBoard{reader: merged, id: store.Board{Period: run.Period, Group: qc.Meta.Group}}, err
}

// getSelectedRun returns the period, or the run of periods, that selectBoard has described in the result.
func getSelectedRun(qc *query.Context, board selectedBoard) calendar.Window {
	return calendar.Window{Period: board.id.Period, Start: qc.Meta.Start.UnixMicro(), End: qc.Meta.End.UnixMicro()}
}
