package leaderboard

import (
	"encoding/json"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// Summarize implements trigger.Summarizer.
func (Kind) Summarize(tx *store.Tx, view *engine.View, board store.Board, rowCount int, summary *outbox.Summary) {
	page, err := newRankedBoard(view, board).ReadPage(tx.Context(), 0, rowCount)
	tx.Reads.Fail(err)
	entries, err := newEntries(view, page.Rows)
	tx.Reads.Fail(err)
	if page.Total > 0 {
		summary.Total = &event.Decimal{Units: page.Total}
	}
	for _, entry := range entries {
		encoded, err := json.Marshal(entry)
		tx.Reads.Fail(err)
		summary.Entries = append(summary.Entries, encoded)
	}
}
