package set

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
)

// Export calls emit with each page of a whole set, in order of name, and with one empty page for an empty set.
// The pages have no Count. A member never changes its position, so none is repeated or missed.
func Export(ctx context.Context, source query.Source, q query.Query, emit func(MemberList) error) error {
	var selected *query.Context
	var board store.Board
	var cursor memberCursor
	list, err := query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *MemberList) (err error) {
		selected = qc
		board, err = qc.SelectBoard()
		if err != nil {
			return err
		}
		list.Complete = true
		cursor.key = openBoard(qc, board, &list.Complete)
		cursor.readPage(qc.Reads)
		if qc.Reads.FetchMemberCount(cursor.key) == 0 {
			qc.NoteLatestPeriod(board.Period, board.Group)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for {
		list.Members = append([]string{}, cursor.unread...)
		if err := emit(*list); err != nil {
			return err
		}
		cursor.unread = nil
		cursor.readPage(selected.Reads)
		if err := selected.Reads.Fetch(); err != nil {
			return err
		}
		if len(cursor.unread) == 0 {
			return selected.CheckBoardKept(ctx, board)
		}
	}
}
