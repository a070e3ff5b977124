package leaderboard

import (
	"context"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/wholeboard"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const comparePrevious = "previous"

// prepareComparison validates the query's Compare. If the query names no
// period and no time, it selects the view's first period that ends.
func prepareComparison(qc *query.Context) error {
	q := &qc.Query
	if q.Compare == "" {
		return nil
	}
	index := slices.IndexFunc(qc.Definition.Periods, func(period schema.Period) bool { return period != schema.All })
	switch {
	case q.Compare != comparePrevious:
		return usage.Errorf("compare is %q: its only value is %s", q.Compare, comparePrevious)
	case qc.IsRolling():
		return usage.Errorf("a rolling board has no period before it, so it takes no compare")
	case index < 0 || q.Period == schema.All.String():
		return usage.Errorf("compare needs a period that has one before it, such as day")
	case q.Period == "" && len(q.At) == 0 && !hasRange(*q):
		q.Period = qc.Definition.Periods[index].String()
	}
	return nil
}

// addPreviousRanks sets the previous rank and score of entries, if the query has Compare.
func addPreviousRanks(ctx context.Context, qc *query.Context, board selectedBoard, entries []Entry) error {
	if qc.Query.Compare == "" {
		return nil
	}
	reader, err := openPreviousBoard(ctx, qc, board)
	if err != nil {
		return err
	}
	members := query.SortUnique(qc.Query.Among)
	toEntries := rankAmong
	if len(members) == 0 {
		toEntries = newEntries
		for _, entry := range entries {
			members = append(members, entry.Member)
		}
	}
	page, err := reader.ReadMembers(ctx, members)
	if err != nil {
		return err
	}
	previousEntries, err := toEntries(qc.View, page.Rows)
	if err != nil {
		return err
	}
	byMember := make(map[string]Entry, len(previousEntries))
	for _, previous := range previousEntries {
		byMember[previous.Member] = previous
	}
	for i := range entries {
		if previous, wasRanked := byMember[entries[i].Member]; wasRanked {
			entries[i].PreviousRank = previous.Rank
			entries[i].PreviousScore = &previous.Score
		}
	}
	return nil
}

// openPreviousBoard opens the period before the selected one, or as many periods before
// the selected range as that has. It describes them in the result's Previous.
func openPreviousBoard(ctx context.Context, qc *query.Context, board selectedBoard) (boardReader, error) {
	cal := qc.View.Calendar
	run := getSelectedRun(qc, board)
	windows, isListed := cal.ListWindows(run, wholeboard.MaxMergedBoards)
	if !isListed {
		return nil, usage.Errorf("compare takes a range of at most %d %ss", wholeboard.MaxMergedBoards, run.Period)
	}
	previous := calendar.Window{Period: run.Period, Start: run.Start, End: run.Start}
	for range windows {
		previous.Start = cal.FindWindow(run.Period, previous.Start-1).Start
	}
	qc.Meta.Previous = &query.TimeRange{Start: cal.ToTime(previous.Start), End: cal.ToTime(previous.End)}
	if len(windows) > 1 {
		return mergePeriods(ctx, qc, previous, board.id.Group)
	}
	return newRankedBoard(qc.View, qc.GetVisibleBoard(previous, board.id.Group)), nil
}
