package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// maxPromotionLag is the lag up to which a filling generation counts as caught up.
const maxPromotionLag = 2 * source.PollInterval

// appliedCounter is the checkpoint's counter of the events that a view applied.
const appliedCounter = "applied"

// PromoteGenerations makes the filling generations that have caught up live, in one update of the catalog.
func PromoteGenerations(ctx context.Context, db *store.Store, snapshot store.Snapshot, log zerolog.Logger) error {
	var caughtUpIDs, emptyIDs []string
	for _, generation := range snapshot.Catalog.ListRunning() {
		if !generation.Filling {
			continue
		}
		state, err := db.GetViewKeyspace(generation).ReadState(ctx)
		if err != nil {
			return err
		}
		if state.GetAsOf(generation.Streams) < snapshot.Now-maxPromotionLag.Microseconds() {
			continue
		}
		name := generation.View.Name
		isEmptying, err := wouldEmptyView(ctx, db, snapshot.Catalog.FindView(name).Current, generation, state)
		if err != nil {
			return err
		}
		if isEmptying {
			emptyIDs = append(emptyIDs, generation.ID)
			log.Warn().Str("view", name).Msg(describeEmptyRebuild(name))
			continue
		}
		current := snapshot.Catalog.FindView(name).Current
		if err := writer.CompareGenerations(ctx, db, current, generation, NewID()); err != nil {
			return err
		}
		caughtUpIDs = append(caughtUpIDs, generation.ID)
		log.Info().Str("view", name).Msg("caught up")
	}
	if caughtUpIDs == nil && emptyIDs == nil {
		return nil
	}
	return db.UpdateCatalog(ctx, func(catalog *store.Catalog) error {
		for _, entry := range catalog.Views {
			if entry.Next != nil && slices.Contains(emptyIDs, entry.Next.ID) {
				entry.Next.Blocked = describeEmptyRebuild(entry.Name())
			}
			if entry.Next != nil && slices.Contains(caughtUpIDs, entry.Next.ID) {
				entry.Current = entry.Next
				entry.Next = nil
			}
			if slices.Contains(caughtUpIDs, entry.Current.ID) {
				entry.Current.Filling = false
			}
		}
		return nil
	})
}

// wouldEmptyView reports whether next applied no event of the streams from which current applied some.
func wouldEmptyView(
	ctx context.Context, db *store.Store, current, next *store.Generation, nextState store.State,
) (bool, error) {
	isExempt := next == current || next.Forced || current.Corrupt || !isSubset(current.Streams, next.Streams)
	if isExempt || nextState.SumCount(appliedCounter) > 0 {
		return false, nil
	}
	state, err := db.GetViewKeyspace(current).ReadState(ctx)
	return state.SumCount(appliedCounter) > 0, err
}

func describeEmptyRebuild(view string) string {
	return fmt.Sprintf("%s stays as it was, as its new definition takes none of the events that the old one took. "+
		"Check its field names and `where`. To switch anyway: `worker rebuild %s`", view, view)
}

// BlockRebuild blocks generation if it is a view's next one, because after loss it would count fewer events than
// the current one. It then returns an error that only restarts the session. Otherwise it returns loss.
func BlockRebuild(ctx context.Context, db *store.Store, generation *store.Generation, loss *source.LossError) error {
	var cause error = loss
	err := db.UpdateCatalog(ctx, func(catalog *store.Catalog) error {
		entry := catalog.FindView(generation.View.Name)
		if entry != nil && entry.Next != nil && entry.Next.ID == generation.ID {
			entry.Next.Blocked = DescribeBlockedRebuild(generation.View.Name, loss)
			cause = errors.New(entry.Next.Blocked)
		}
		return nil
	})
	return cmp.Or(err, cause)
}

// DescribeBlockedRebuild says that loss prevents a rebuild of view, and names the remedy.
func DescribeBlockedRebuild(view string, loss *source.LossError) string {
	return fmt.Sprintf("%s stays as it was, as %s. To rebuild it from what is left: `worker rebuild %s --accept-gap`",
		view, loss.Describe(), view)
}

// ListKeyspaces returns the keyspaces that hold a checkpoint in stream for generations:
// those of the views, of their ingest statistics and of their ledgers.
func ListKeyspaces(db *store.Store, generations []*store.Generation, stream string) []store.Keyspace {
	var keyspaces []store.Keyspace
	listedIngestIDs := map[string]bool{}
	for _, generation := range generations {
		if !slices.Contains(generation.Streams, stream) {
			continue
		}
		keyspaces = append(keyspaces, db.GetViewKeyspace(generation))
		if listedIngestIDs[generation.IngestID] {
			continue
		}
		listedIngestIDs[generation.IngestID] = true
		keyspaces = append(keyspaces, db.GetIngestKeyspace(generation, stream))
		if generation.Events.ID != nil {
			keyspaces = append(keyspaces, db.GetLedgerKeyspace(generation, stream))
		}
	}
	return keyspaces
}
