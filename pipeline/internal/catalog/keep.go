package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// maxCountedBoards bounds the boards that DescribeKeepChange reads for one period.
const maxCountedBoards = 100_000

// getKeptFrom returns the time before which the keep of before has deleted periods that after would keep, or 0.
func getKeptFrom(before, after *schema.View, now int64) int64 {
	var keptFrom int64
	for period, oldKeep := range before.Keep {
		if newKeep, expires := after.Keep[period]; !expires || newKeep > oldKeep {
			keptFrom = max(keptFrom, now-oldKeep.Microseconds())
		}
	}
	return keptFrom
}

// recordLongerKeeps sets store.KeptFrom in each generation whose keep is longer in after than in before.
func recordLongerKeeps(ctx context.Context, db *store.Store, before store.Snapshot, after *store.Catalog) error {
	oldViews := map[string]*schema.View{}
	for _, generation := range before.Catalog.ListGenerations() {
		oldViews[generation.ID] = &generation.View
	}
	for _, generation := range after.ListGenerations() {
		oldView, existed := oldViews[generation.ID]
		if !existed {
			continue
		}
		keptFrom := getKeptFrom(oldView, &generation.View, before.Now)
		if keptFrom == 0 {
			continue
		}
		err := db.GetViewKeyspace(generation).AllowOOM().Update(ctx, NewID(), func(tx *store.Tx) error {
			tx.SetNumber(store.KeptFrom, max(keptFrom, tx.State.GetNumber(store.KeptFrom)))
			return nil
		})
		if err != nil && !store.IsCorrupt(err) { // a session pauses a corrupt view
			return err
		}
	}
	return nil
}

// DescribeKeepChange returns one clause for each effect of changing a generation's keep from before to after.
func DescribeKeepChange(
	ctx context.Context, db *store.Store, before, after *store.Generation, now int64,
) ([]string, error) {
	var effects []string
	for _, period := range after.View.Periods {
		newKeep, expires := after.View.Keep[period]
		if oldKeep, expired := before.View.Keep[period]; !expires || expired && oldKeep <= newKeep {
			continue
		}
		starts, err := writer.ListExpiredStarts(ctx, db, after, period, now, maxCountedBoards)
		if err != nil {
			return nil, err
		}
		effects = append(effects, describeDeletion(period, starts))
	}
	if keptFrom := getKeptFrom(&before.View, &after.View, now); keptFrom != 0 {
		effects = append(effects, fmt.Sprintf(
			"keep is longer: answers carry complete_from %s until `worker rebuild %s` refills the view",
			time.UnixMicro(keptFrom).UTC().Format(time.DateOnly), after.View.Name))
	}
	return effects, nil
}

func describeDeletion(period schema.Period, boardStarts []time.Time) string {
	if len(boardStarts) == 0 {
		return fmt.Sprintf("keep is shorter for each %s, and deletes nothing yet", period)
	}
	qualifier := ""
	if len(boardStarts) == maxCountedBoards {
		qualifier = "at least "
	}
	starts := slices.CompactFunc(boardStarts, time.Time.Equal)
	return fmt.Sprintf("keep is shorter, and deletes the data of %s%s, from %s to %s",
		qualifier, english.Plural(len(starts), period.String(), ""),
		starts[0].Format(time.DateOnly), starts[len(starts)-1].Format(time.DateOnly))
}
