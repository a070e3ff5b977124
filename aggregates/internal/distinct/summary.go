package distinct

import (
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/sketches"
)

// Summarize implements trigger.Summarizer.
func (Kind) Summarize(tx *store.Tx, view *engine.View, board store.Board, _ int, summary *outbox.Summary) {
	precision := sketches.PrecisionFor(view.Definition.Tolerance)
	tx.Reads.Bytes(view.Keyspace.Key(board, store.Sketch), precision.Bytes(), func(encoded []byte) error {
		sketch := sketches.NewDistinct(precision)
		err := sketch.Merge(encoded)
		estimate, low, high := sketch.Estimate()
		*summary = outbox.Summary{IsApproximate: true, Estimate: &estimate, Low: &low, High: &high}
		return err
	})
}
