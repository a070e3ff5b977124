package consumer

import (
	"maps"
	"slices"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// readerPlan lists the generations that share one reader. They have the same IngestID.
type readerPlan struct {
	generations []*store.Generation
	events      schema.Events // with the derived fields of all the generations
	// ownsIngest is set in the first plan with this IngestID. Its reader writes the ledger and the ingest
	// statistics, and the readers of later plans follow that ledger.
	ownsIngest bool
	// awaitedID is the command at which the generations wait for another stream, or 0.
	awaitedID int64
}

// planReaders separates the filling generations from the live ones, so that a backfill does not delay those. It also
// separates generations that decode events differently, and those that wait at a command, which awaitedIDs lists.
func planReaders(generations []*store.Generation, awaitedIDs map[string]int64) []*readerPlan {
	var plans []*readerPlan
	for _, isWaiting := range []bool{false, true} {
		for _, filling := range []bool{false, true} {
			for _, generation := range generations {
				if awaitedID := awaitedIDs[generation.ID]; generation.Filling == filling && (awaitedID > 0) == isWaiting {
					plans = addToPlans(plans, generation, awaitedID)
				}
			}
		}
	}
	return plans
}

func addToPlans(plans []*readerPlan, generation *store.Generation, awaitedID int64) []*readerPlan {
	ownsIngest := true
	for _, plan := range plans {
		first := plan.generations[0]
		if first.IngestID != generation.IngestID {
			continue
		}
		ownsIngest = false
		events, isCompatible := plan.mergeEvents(generation)
		if isCompatible && first.Filling == generation.Filling && plan.awaitedID == awaitedID {
			plan.events = events
			plan.generations = append(plan.generations, generation)
			return plans
		}
	}
	return append(plans, &readerPlan{
		generations: []*store.Generation{generation},
		events:      generation.Events,
		ownsIngest:  ownsIngest,
		awaitedID:   awaitedID,
	})
}

// mergeEvents returns the plan's settings with the derived fields of added.
// isCompatible is false if a time or a field name would then have another meaning for one of the views.
func (p *readerPlan) mergeEvents(added *store.Generation) (merged schema.Events, isCompatible bool) {
	merged = p.events
	if added.EventZoneDigest != p.generations[0].EventZoneDigest || added.Events.TimeFormat != merged.TimeFormat {
		return merged, false
	}
	merged.Derive = map[string]string{}
	maps.Copy(merged.Derive, p.events.Derive)
	maps.Copy(merged.Derive, added.Events.Derive)
	if len(merged.Derive) == 0 {
		return merged, true
	}
	changesMeaning := func(generation *store.Generation) bool {
		return !maps.Equal(merged.For(generation.View).Derive, generation.Events.Derive)
	}
	return merged, !changesMeaning(added) && !slices.ContainsFunc(p.generations, changesMeaning)
}
