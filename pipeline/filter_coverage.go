package pipeline

import (
	"context"

	"github.com/tallyline/tallyline/internal/store"
)

// ReadFilterCoverage returns, for each stream with a ledger, the estimated share of new ids that the ledger's Bloom
// filters recognize as new without a read from Redis. A stream with several ledgers has the lowest of their values.
func (w *Worker) ReadFilterCoverage(ctx context.Context) (map[string]float64, error) {
	snapshot, err := w.db.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	coverageByStream := map[string]float64{}
	isRead := map[store.Keyspace]bool{}
	reads := w.db.NewReads(ctx)
	for _, generation := range snapshot.Catalog.ListRunning() {
		for _, stream := range generation.Streams {
			keyspace := w.db.GetLedgerKeyspace(generation, stream)
			if generation.Events.ID == nil || isRead[keyspace] {
				continue
			}
			isRead[keyspace] = true
			coverageByStream[stream] = 1
			reads.State(keyspace, func(state store.State) {
				coverage := float64(state.GetNumber(store.FilterCoverage)) / store.FullFilterCoverage
				coverageByStream[stream] = min(coverageByStream[stream], coverage)
			})
		}
	}
	return coverageByStream, reads.Fetch()
}
