package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/schema/event"
)

// SyncRecords makes the generations of after agree with the control stream on what decides their results and is not
// in the configuration: their time zones' rules, and the IngestID that names their ledger's start offset.
// after is a changed copy of before, and is about to be stored.
func SyncRecords(ctx context.Context, controlLog *control.Log, before, after *store.Catalog) error {
	oldGenerations := before.ListGenerations()
	for _, generation := range after.ListGenerations() {
		hasSameZones := func(old *store.Generation) bool {
			return old.ID == generation.ID &&
				old.ZoneDigest == generation.ZoneDigest && old.EventZoneDigest == generation.EventZoneDigest
		}
		if slices.ContainsFunc(oldGenerations, hasSameZones) {
			continue
		}
		if err := syncZoneRules(ctx, controlLog, generation); err != nil {
			return err
		}
	}
	return syncIngestIDs(ctx, controlLog, after, before.Revision == 0)
}

// syncZoneRules replaces the host's rules in generation with those recorded for its view.
func syncZoneRules(ctx context.Context, controlLog *control.Log, generation *store.Generation) error {
	syncZone := func(zone string, rules *[]byte, digest *string) error {
		if *rules == nil {
			return nil
		}
		recorded, err := controlLog.GetOrCreateZoneRules(ctx, generation.View.Name, zone, *rules)
		*rules = recorded
		*digest = DigestJSON(recorded)
		return err
	}
	if err := syncZone(generation.View.Timezone, &generation.ZoneRules, &generation.ZoneDigest); err != nil {
		return err
	}
	return syncZone(generation.Events.Timezone, &generation.EventZoneRules, &generation.EventZoneDigest)
}

// encodeHostZone returns the rules of the named zone in this host's tzdata, and their digest. Both are empty for UTC.
func encodeHostZone(name string) (rules []byte, digest string) {
	zone, err := event.LoadZone(name)
	if err != nil || zone == time.UTC { // opening the view reports err
		return nil, ""
	}
	rules = zonerules.Encode(zone)
	return rules, DigestJSON(rules)
}

// syncIngestIDs records the IngestID of each ledger. If isNewCatalog, Redis may have lost an earlier catalog,
// so the ledgers take the recorded IDs instead.
func syncIngestIDs(ctx context.Context, controlLog *control.Log, catalog *store.Catalog, isNewCatalog bool) error {
	idsByDigest := map[string]string{}
	for _, generation := range catalog.ListGenerations() {
		if generation.Events.ID == nil {
			continue
		}
		digest := DigestIngest(generation.Events)
		var err error
		switch {
		case idsByDigest[digest] != "":
		case isNewCatalog:
			idsByDigest[digest], err = controlLog.GetOrCreateIngestID(ctx, digest, generation.IngestID)
		default:
			idsByDigest[digest] = generation.IngestID
			err = controlLog.RecordIngestID(ctx, digest, generation.IngestID)
		}
		if err != nil {
			return err
		}
		if isNewCatalog {
			generation.IngestID = idsByDigest[digest]
		}
	}
	return nil
}

// DeleteRecords deletes what the control stream holds for dropped, which remaining no longer has.
func DeleteRecords(ctx context.Context, controlLog *control.Log, dropped *store.Entry, remaining *store.Catalog) error {
	for _, generation := range dropped.Generations() {
		sharesLedger := func(other *store.Generation) bool { return other.IngestID == generation.IngestID }
		if slices.ContainsFunc(remaining.ListGenerations(), sharesLedger) {
			continue
		}
		if err := controlLog.DeleteIngestID(ctx, DigestIngest(generation.Events)); err != nil {
			return err
		}
	}
	if err := controlLog.DeleteZoneRules(ctx, dropped.Name()); err != nil {
		return err
	}
	return controlLog.DeleteStartOffsets(ctx, dropped.Name())
}
