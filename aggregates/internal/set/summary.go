package set

import (
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// Summarize implements trigger.Summarizer.
func (Kind) Summarize(tx *store.Tx, view *engine.View, board store.Board, _ int, summary *outbox.Summary) {
	tx.Reads.MemberCount(view.Keyspace.Key(board, store.Ranks), func(count int64) {
		if count > 0 {
			summary.Total = &event.Decimal{Units: count}
		}
	})
}
