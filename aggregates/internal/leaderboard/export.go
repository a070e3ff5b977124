package leaderboard

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/wholeboard"
	"github.com/tallyline/tallyline/internal/extsort"
	"github.com/tallyline/tallyline/internal/store"
)

const exportPageLength = 1000

// Export calls emit with each page of a whole board, in order of rank, and with one empty page for an empty board.
// It reads the board before the first call, so a slow emit does not lengthen the time over which the scores are read.
func Export(ctx context.Context, source query.Source, q query.Query, emit func(query.Meta, []Entry) error) error {
	if hasRange(q) {
		return exportRange(ctx, source, q, emit)
	}
	var view *engine.View
	var sorter *extsort.Sorter
	meta, err := query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, _ *query.Meta) error {
		board, err := qc.SelectBoard()
		if err != nil {
			return err
		}
		view = qc.View
		sorter, err = wholeboard.Sort(ctx, view, board)
		if err != nil {
			return err
		}
		if qc.Reads.FetchMemberCount(qc.GetKey(board, store.Ranks)) == 0 {
			qc.NoteLatestPeriod(board.Period, board.Group)
		}
		return qc.CheckBoardKept(ctx, board)
	})
	if sorter != nil {
		defer sorter.Close()
	}
	if err != nil {
		return err
	}
	return emitRows(view, sorter, func(entries []Entry) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return emit(*meta, entries)
	})
}

// exportRange holds the whole merged board in memory, as every read of a range does.
func exportRange(ctx context.Context, source query.Source, q query.Query, emit func(query.Meta, []Entry) error) error {
	var view *engine.View
	var whole store.RankedPage
	meta, err := query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, _ *query.Meta) error {
		board, err := selectBoard(ctx, qc)
		if err != nil {
			return err
		}
		view = qc.View
		whole, err = board.reader.ReadPage(ctx, 0, wholeboard.MaxMergedMembers)
		return err
	})
	if err != nil {
		return err
	}
	for offset := 0; offset < max(1, len(whole.Rows)); offset += exportPageLength {
		entries, err := newEntries(view, query.GetPage(whole.Rows, offset, exportPageLength))
		if err != nil {
			return err
		}
		if err := emit(*meta, entries); err != nil {
			return err
		}
	}
	return nil
}

func emitRows(view *engine.View, sorter *extsort.Sorter, emit func([]Entry) error) error {
	counter := rankCounter{definition: view.Definition}
	entries := make([]Entry, 0, exportPageLength)
	for record, err := range sorter.Sorted() {
		if err != nil {
			return err
		}
		if len(entries) == exportPageLength {
			if err := emit(entries); err != nil {
				return err
			}
			entries = make([]Entry, 0, exportPageLength)
		}
		row := store.RankedRow{Scored: store.Scored{Member: record.Name, Score: record.Key}, Cell: record.Value}
		counter.assignRank(&row)
		entry, err := newEntry(view, row)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
	}
	return emit(entries)
}
