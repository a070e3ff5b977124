package leaderboard

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/aggregates/internal/wholeboard"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// rankCounter assigns ranks to the rows of a board, which it must be given in order.
type rankCounter struct {
	definition *schema.View
	rowCount   int64
	previous   store.RankedRow
}

func (c *rankCounter) assignRank(row *store.RankedRow) {
	switch {
	case c.rowCount > 0 && isTied(c.definition, c.previous, *row):
		row.Rank = c.previous.Rank
		row.BetterCount = c.previous.BetterCount
	case c.definition.Ties == schema.TiesDense:
		row.Rank = c.previous.Rank + 1
		row.BetterCount = c.rowCount
	default:
		row.Rank = c.rowCount + 1
		row.BetterCount = c.rowCount
	}
	c.previous = *row
	c.rowCount++
}

func sortRows(rows []store.RankedRow) {
	slices.SortFunc(rows, func(a, b store.RankedRow) int {
		if a.Score != b.Score {
			return cmp.Compare(a.Score, b.Score)
		}
		return cmp.Compare(a.Member, b.Member)
	})
}

// mergedBoard is a boardReader in memory, for a run of periods.
type mergedBoard struct {
	definition *schema.View
	rows       []store.RankedRow // in order of rank
}

// mergePeriods reads and ranks a group's boards in a run of whole periods.
func mergePeriods(ctx context.Context, qc *query.Context, run calendar.Window, group string) (*mergedBoard, error) {
	windows := qc.FetchWindows(run, group, wholeboard.MaxMergedBoards)
	if len(windows) > wholeboard.MaxMergedBoards {
		return nil, usage.Errorf("more than %d %ss in the range have data: shorten it, or use a longer period",
			wholeboard.MaxMergedBoards, run.Period)
	}
	var boards []store.Board
	for _, window := range windows {
		if !qc.NoteIfExpired(window) {
			boards = append(boards, engine.IdentifyBoard(window, group))
		}
	}
	rows, err := wholeboard.Merge(ctx, qc.View, boards)
	if err != nil {
		return nil, err
	}
	if len(boards) > 0 {
		if err := qc.CheckBoardKept(ctx, boards[0]); err != nil {
			return nil, err
		}
	}
	sortRows(rows)
	counter := rankCounter{definition: qc.Definition}
	for i := range rows {
		counter.assignRank(&rows[i])
	}
	return &mergedBoard{definition: qc.Definition, rows: rows}, nil
}

func (b *mergedBoard) newPage(rows []store.RankedRow) store.RankedPage {
	return store.RankedPage{Total: int64(len(b.rows)), Rows: rows}
}

func (b *mergedBoard) getMember(row store.RankedRow) string {
	return scoreset.DecodeRow(b.definition, row.Scored).Member
}

func (b *mergedBoard) ReadPage(_ context.Context, offset, limit int) (store.RankedPage, error) {
	return b.newPage(query.GetPage(b.rows, offset, limit)), nil
}

func (b *mergedBoard) ReadRange(_ context.Context, low, high int64, offset, limit int) (store.RankedPage, error) {
	rows := b.rows[sort.Search(len(b.rows), func(i int) bool { return b.rows[i].Score >= low }):]
	rows = rows[:sort.Search(len(rows), func(i int) bool { return rows[i].Score > high })]
	return b.newPage(query.GetPage(rows, offset, limit)), nil
}

func (b *mergedBoard) ReadAround(ctx context.Context, member string, limit int) (store.RankedPage, error) {
	index := slices.IndexFunc(b.rows, func(row store.RankedRow) bool { return b.getMember(row) == member })
	if index < 0 {
		return b.newPage(nil), nil
	}
	return b.ReadPage(ctx, max(0, min(index-limit/2, len(b.rows)-limit)), limit)
}

func (b *mergedBoard) ReadMembers(_ context.Context, members []string) (store.RankedPage, error) {
	isRequested := make(map[string]bool, len(members))
	for _, member := range members {
		isRequested[member] = true
	}
	var rows []store.RankedRow
	for _, row := range b.rows {
		if isRequested[b.getMember(row)] {
			rows = append(rows, row)
		}
	}
	return b.newPage(rows), nil
}
