package counter

import (
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
)

// Summarize implements trigger.Summarizer.
func (Kind) Summarize(tx *store.Tx, view *engine.View, board store.Board, _ int, summary *outbox.Summary) {
	tx.Reads.Score(view.Keyspace.Key(board, store.Ranks), "", func(units int64) {
		summary.Total = new(view.ToDecimal(units))
	})
}
