package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tallyline/tallyline/internal/store"
)

// StartRetractionRebuilds gives a next generation to each view that has counted events which were retracted since.
// A view that has one waits for its promotion, so the retractions that arrive meanwhile share one further rebuild.
func StartRetractionRebuilds(ctx context.Context, db *store.Store, stored *store.Catalog) error {
	var outdatedIDs []string
	reads := db.NewReads(ctx)
	for _, entry := range stored.Views {
		if current := entry.Current; entry.Next == nil && current.IsRunning() && current.Events.ID != nil {
			reads.State(db.GetViewKeyspace(current), func(state store.State) {
				if state.HasPendingRetraction() {
					outdatedIDs = append(outdatedIDs, current.ID)
				}
			})
		}
	}
	// A view's session reports its corrupt state, and the reads then skip that view.
	if err := reads.Fetch(); err != nil && !store.IsCorrupt(err) {
		return err
	}
	if outdatedIDs == nil {
		return nil
	}
	return db.UpdateCatalog(ctx, func(catalog *store.Catalog) error {
		for _, entry := range catalog.Views {
			if entry.Next == nil && entry.Current.IsRunning() && slices.Contains(outdatedIDs, entry.Current.ID) {
				next := *entry.Current
				next.ID = NewID()
				next.Created = time.Now().UnixMicro()
				next.Filling = true
				next.Forced = true // the retraction may remove every event
				entry.Next = &next
			}
		}
		return nil
	})
}
