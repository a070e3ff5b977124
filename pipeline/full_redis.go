package pipeline

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// expiredDataCollector frees memory in a full Redis, where the commits that normally delete expired data fail.
type expiredDataCollector struct {
	db         *store.Store
	js         jetstream.JetStream
	controlLog *control.Log
}

// deleteExpired tries every keyspace, and returns the errors of those that failed.
func (c expiredDataCollector) deleteExpired(ctx context.Context, snapshot store.Snapshot) error {
	var errs []error
	recordError := func(err error) {
		// A parked view's stream may be gone, and a session may have moved a checkpoint.
		if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, store.ErrConflict) {
			errs = append(errs, err)
		}
	}
	isVisited := map[store.Keyspace]bool{}
	for _, generation := range snapshot.Catalog.ListGenerations() {
		if !generation.Corrupt {
			recordError(c.deleteExpiredBoards(ctx, generation, snapshot.Now))
		}
		for _, stream := range generation.Streams {
			keyspace := c.db.GetLedgerKeyspace(generation, stream)
			if generation.Events.ID != nil && !isVisited[keyspace] {
				isVisited[keyspace] = true
				recordError(c.deleteExpiredIDs(ctx, generation, stream))
			}
		}
	}
	return errors.Join(errs...)
}

func (c expiredDataCollector) deleteExpiredBoards(
	ctx context.Context, generation *store.Generation, redisTime int64,
) error {
	expiryTime, err := c.readExpiryTime(ctx, generation, redisTime)
	if err != nil {
		return err
	}
	return writer.DeleteExpired(ctx, c.db, generation, expiryTime, catalog.NewID())
}

// readExpiryTime returns the latest time by which generation's data can expire with no effect on any result.
// That is the earlier of redisTime and the streams' time, except that stored data decides
// the unread events of a view with a limit, which therefore goes by the first of those.
func (c expiredDataCollector) readExpiryTime(
	ctx context.Context, generation *store.Generation, redisTime int64,
) (int64, error) {
	state, err := c.db.GetViewKeyspace(generation).ReadState(ctx)
	if err != nil {
		return 0, err
	}
	expiryTime := redisTime
	for _, name := range generation.Streams {
		stream, err := source.OpenStream(ctx, c.js, name)
		if err != nil {
			return 0, err
		}
		sequence := stream.LastSequence
		if generation.View.HasLimit() {
			sequence = state.GetSequence(name)
		}
		watermark, err := stream.FetchWatermarkAfter(ctx, sequence)
		if err != nil {
			return 0, err
		}
		expiryTime = min(expiryTime, max(watermark, state.GetWatermark([]string{name})))
	}
	return expiryTime, nil
}

// deleteExpiredIDs keeps the ids that the ledger's first unread message could still repeat.
func (c expiredDataCollector) deleteExpiredIDs(ctx context.Context, generation *store.Generation, name string) error {
	keyspace := c.db.GetLedgerKeyspace(generation, name)
	options := ledger.Options{Keyspace: keyspace, Stream: name, WriterName: catalog.NewID()}
	state, err := keyspace.ReadState(ctx)
	checkpoint := state.Checkpoints[name]
	if err != nil || checkpoint == nil {
		return err
	}
	stream, err := source.OpenStream(ctx, c.js, name)
	if err != nil {
		return err
	}
	settings, err := c.controlLog.ReadLedgerSettings(ctx, catalog.DigestIngest(generation.Events), stream)
	if err != nil || settings == nil {
		return err
	}
	watermark, err := stream.FetchWatermarkAfter(ctx, checkpoint.Sequence)
	if err != nil {
		return err
	}
	return ledger.DeleteExpired(ctx, options, settings, checkpoint.Position, watermark)
}
