package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
)

// PauseCorruptViews blocks the generation in which cause occurred, and any whose state is corrupt,
// so that the other views continue. cause is a session's error for which store.IsCorrupt is true.
func PauseCorruptViews(ctx context.Context, db *store.Store, cause error) error {
	corruption, hasKeyspace := errors.AsType[*store.CorruptionError](cause)
	return db.UpdateCatalog(ctx, func(catalog *store.Catalog) error {
		for _, generation := range catalog.ListRunning() {
			keyspace := db.GetViewKeyspace(generation)
			_, err := keyspace.ReadState(ctx)
			switch {
			case hasKeyspace && corruption.IsIn(keyspace):
				pauseGeneration(catalog, generation, corruption)
			case store.IsCorrupt(err):
				pauseGeneration(catalog, generation, keyspace.WrapCorruption(err))
			case err != nil:
				return err
			}
		}
		return nil
	})
}

// pauseGeneration also parks a current generation, so that the next worker to start tries to resume it.
func pauseGeneration(catalog *store.Catalog, generation *store.Generation, cause error) {
	name := generation.View.Name
	generation.Corrupt = true
	generation.Parked = catalog.FindView(name).Current == generation
	generation.Blocked = fmt.Sprintf("%s is paused, as Redis has corrupt data %v. To replace it: `worker rebuild %s`",
		name, cause, name)
}
