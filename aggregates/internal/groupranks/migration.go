package groupranks

import (
	"encoding/json"
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
)

// Format 1 has no rankings. Commits build them from the directory of boards, so the stream is not needed.

const (
	// maxMigratedBoards is the most stored boards that one commit ranks.
	maxMigratedBoards = 20_000
	// migrationComplete is the value of store.GroupRanksCursor once every board has its rank.
	migrationComplete = "complete"
)

// migrationCursor is the last board that the migration has ranked. Its zero value precedes every board.
type migrationCursor struct {
	PeriodIndex int    `json:"period"` // in the view's periods
	Start       int64  `json:"start"`
	Entry       string `json:"entry"` // in the directory; empty before the period's first board
}

// isMigrated reports whether the rankings in a keyspace with state hold every board.
func isMigrated(state store.State) bool {
	return state.GetText(store.GroupRanksCursor) == migrationComplete || state.SumCount(engine.Applied.String()) == 0
}

// TakeUnrankedBoards returns the next stored boards that may have no rank, and moves the stored cursor past them.
// The caller must rank them in tx.
func TakeUnrankedBoards(tx *store.Tx, view *engine.View) ([]store.Board, error) {
	stored := tx.State.GetText(store.GroupRanksCursor)
	if stored == migrationComplete {
		return nil, nil
	}
	var cursor migrationCursor
	if stored != "" {
		if err := json.Unmarshal([]byte(stored), &cursor); err != nil {
			return nil, fmt.Errorf("%w: the state field %s: %w", store.ErrCorrupt, store.GroupRanksCursor, err)
		}
	}
	var boards []store.Board
	for remaining := maxMigratedBoards; cursor.PeriodIndex < len(view.Periods); {
		period := view.Periods[cursor.PeriodIndex]
		key := view.Keyspace.Boards(period)
		tx.Reads.Range(key, fetchNextRank(tx.Reads, key, cursor), remaining, false, func(entry store.Scored) {
			remaining--
			cursor.Start = entry.Score
			cursor.Entry = entry.Member
			if board := engine.ParseDirectoryEntry(period, entry); board.Group != "" {
				boards = append(boards, board)
			}
		})
		if err := tx.Reads.Fetch(); err != nil {
			return nil, err
		}
		if remaining == 0 {
			encoded, err := json.Marshal(cursor)
			tx.SetText(store.GroupRanksCursor, string(encoded))
			return boards, err
		}
		cursor = migrationCursor{PeriodIndex: cursor.PeriodIndex + 1}
	}
	tx.SetText(store.GroupRanksCursor, migrationComplete)
	return boards, nil
}

// fetchNextRank returns the rank in the directory at key that follows cursor.
// If the cursor's board has been deleted, that is the first rank of its window.
func fetchNextRank(reads *store.Reads, key string, cursor migrationCursor) int {
	if cursor.Entry == "" {
		return 0
	}
	var nextRank int64
	reads.Count(key, store.Lowest, cursor.Start-1, func(count int64) { nextRank = count })
	reads.Rank(key, cursor.Entry, func(rank int64) { nextRank = rank + 1 })
	_ = reads.Fetch() // the caller's Fetch returns the error
	return int(nextRank)
}
