package writer

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/aggregates/internal/trigger"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// DeleteExpired deletes a bounded part of what has expired in generation at now, even if Redis is full.
// It does not move a checkpoint. lockOwner names the holder of the keyspace's write lock.
func DeleteExpired(
	ctx context.Context, db *store.Store, generation *store.Generation, now int64, lockOwner string,
) error {
	view, err := kinds.OpenView(db, generation)
	if err != nil {
		return err
	}
	now, err = trigger.LimitExpiryTime(ctx, view, now)
	if err != nil {
		return err
	}
	if err := rollWindows(ctx, db, view, now, lockOwner); err != nil {
		return err
	}
	// Taking the lock finishes a sealed journal, which uses more memory. So first check that some can be freed.
	reads := db.NewReads(ctx)
	expiredCount := len(view.FetchExpiredGroups(reads, now, 1))
	for _, period := range view.Periods {
		expiredCount += len(view.FetchExpiredBoards(reads, period, now, 1))
	}
	if err := reads.Fetch(); err != nil || expiredCount == 0 {
		return err
	}
	return view.Keyspace.AllowOOM().Update(ctx, lockOwner, func(tx *store.Tx) error {
		view.DeleteExpired(tx, now)
		return nil
	})
}

// rollWindows removes one chunk of the steps that have left the view's rolling windows at now, if there are any.
func rollWindows(ctx context.Context, db *store.Store, view *engine.View, now int64, lockOwner string) error {
	reads := db.NewReads(ctx)
	var expiredCount int64
	for _, period := range view.Definition.Rolling {
		lastStep := calendar.NewRolling(period).FindFirstStep(now) - 1
		reads.Count(view.Keyspace.Expiries(period), store.Lowest, lastStep, func(count int64) { expiredCount += count })
	}
	if err := reads.Fetch(); err != nil || expiredCount == 0 {
		return err
	}
	aggregator, err := engine.NewAggregator(view, NewColumns(view.Generation.Events.NewLayout()))
	if err != nil {
		return err
	}
	return view.Keyspace.AllowOOM().Update(ctx, lockOwner, func(tx *store.Tx) error {
		return aggregator.RollWindows(tx, now)
	})
}

// ListExpiredStarts returns the start of up to limit stored boards of period that have expired at now, oldest first.
func ListExpiredStarts(
	ctx context.Context, db *store.Store, generation *store.Generation, period schema.Period, now int64, limit int,
) ([]time.Time, error) {
	view, err := kinds.OpenView(db, generation)
	if err != nil {
		return nil, err
	}
	reads := db.NewReads(ctx)
	var starts []time.Time
	for _, board := range view.FetchExpiredBoards(reads, period, now, limit) {
		starts = append(starts, time.Unix(board.Start, 0).In(view.Calendar.Zone))
	}
	return starts, reads.Fetch()
}
