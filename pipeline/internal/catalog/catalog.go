// Package catalog decides which generations of which views the workers run: it applies a configuration to the
// stored catalog, restores the catalog when Redis loses it, and promotes the generations that have caught up.
package catalog

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// maxConfigHistory bounds store.Catalog.Configs.
const maxConfigHistory = 32

// The values of Change.Action.
const (
	ActionKeep    = "keep"
	ActionAdd     = "add"
	ActionRebuild = "rebuild"
	ActionResume  = "resume"
	ActionPark    = "park"
	ActionBlocked = "blocked"

	actionBlockResume = "hold back"
)

// Change is what applying a configuration does to one view.
type Change struct{ View, Action, Detail string }

// ApplyConfig changes catalog to match config. It parks the views that config lacks, and deletes none.
func ApplyConfig(catalog *store.Catalog, config *schema.Config) []Change {
	hasLiveView := slices.ContainsFunc(catalog.ListRunning(), func(g *store.Generation) bool { return !g.Filling })
	for _, entry := range catalog.Views {
		if !entry.Current.Corrupt {
			entry.Current.Blocked = "" // blockUnsafeResumes checks the view again
		}
	}
	var changes []Change
	var entries []*store.Entry
	for _, view := range config.Views {
		desired := NewGeneration(catalog, config, view)
		entry := catalog.FindView(view.Name)
		change := Change{View: view.Name, Action: ActionAdd, Detail: "new: it fills from the stream's history"}
		if entry == nil {
			desired.Filling = hasLiveView
			entry = &store.Entry{Current: desired}
			catalog.Views = append(catalog.Views, entry)
		} else {
			change.Action, change.Detail = updateEntry(entry, desired)
		}
		entries = append(entries, entry)
		changes = append(changes, change)
	}
	for _, entry := range catalog.Views {
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
			changes = append(changes, parkEntry(entry))
		}
	}
	catalog.Views = entries
	catalog.Retain = config.Source.Retain
	recordConfig(catalog, DigestConfig(config))
	return changes
}

func parkEntry(entry *store.Entry) Change {
	entry.Current.Parked = true
	unblockGeneration(entry.Current)
	entry.Next = nil
	detail := fmt.Sprintf("not in the file: its data stays until `worker drop %s`", entry.Name())
	return Change{View: entry.Name(), Action: ActionPark, Detail: detail}
}

// recordConfig makes configDigest the latest entry of the catalog's history.
func recordConfig(catalog *store.Catalog, configDigest string) {
	history := slices.DeleteFunc(catalog.Configs, func(other string) bool { return other == configDigest })
	history = append(history, configDigest)
	catalog.Configs = history[max(0, len(history)-maxConfigHistory):]
}

func updateEntry(entry *store.Entry, desired *store.Generation) (action, detail string) {
	if entry.Next != nil {
		if isCompatible(entry.Next, desired) {
			copySettings(entry.Next, desired)
		} else {
			entry.Next = nil
		}
	}
	current := entry.Current
	if !isCompatible(current, desired) {
		// The old generation runs only while the configuration has all of its streams.
		current.Parked = current.Parked || !isSubset(current.Streams, desired.Streams)
		if entry.Next == nil {
			entry.Next = desired
		}
		if entry.Next.Blocked != "" {
			return ActionBlocked, entry.Next.Blocked
		}
		return ActionRebuild,
			"changed: a new generation fills from the stream, and queries switch once it has caught up"
	}
	copySettings(current, desired)
	switch {
	case entry.Next != nil && entry.Next.Blocked != "":
		return ActionBlocked, entry.Next.Blocked
	case entry.Next != nil:
		return ActionRebuild, "a rebuild is under way"
	case current.Parked:
		unblockGeneration(current)
		current.Parked = false
		current.Filling = true
		return ActionResume, "back in the file: it goes on from where it stopped, if the stream still holds all since"
	default:
		return ActionKeep, "goes on as it is"
	}
}

// isCompatible reports whether existing can take the settings of desired without a rebuild.
func isCompatible(existing, desired *store.Generation) bool {
	return digestResults(existing) == digestResults(desired) && isSubset(existing.Streams, desired.Streams)
}

func copySettings(to, from *store.Generation) {
	if to.EventZoneDigest == "" || to.Events.Timezone != from.Events.Timezone {
		to.EventZoneRules = from.EventZoneRules
		to.EventZoneDigest = from.EventZoneDigest
	}
	to.View = from.View
	to.Events = from.Events
	to.Streams = from.Streams
	if to.ZoneDigest == "" { // format 1 stored no rules
		to.ZoneRules = from.ZoneRules
		to.ZoneDigest = from.ZoneDigest
	}
}

func unblockGeneration(generation *store.Generation) {
	generation.Blocked = ""
	generation.Corrupt = false
}

func isSubset(subset, superset []string) bool {
	return !slices.ContainsFunc(subset, func(element string) bool { return !slices.Contains(superset, element) })
}

// NewGeneration returns a generation of view that has yet to fill. It shares the ledger and the ingest statistics
// of any generation in catalog that gives events the same outcomes.
func NewGeneration(catalog *store.Catalog, config *schema.Config, view schema.View) *store.Generation {
	generation := &store.Generation{
		ID:       NewID(),
		View:     view,
		Events:   config.Events.For(view),
		Streams:  slices.Sorted(slices.Values(config.Streams())),
		IngestID: NewID(),
		Filling:  true,
		Created:  time.Now().UnixMicro(),
	}
	generation.ZoneRules, generation.ZoneDigest = encodeHostZone(view.Timezone)
	generation.EventZoneRules, generation.EventZoneDigest = encodeHostZone(config.Events.Timezone)
	ingestDigest := DigestIngest(generation.Events)
	for _, entry := range catalog.Views {
		for _, other := range entry.Generations() {
			if DigestIngest(other.Events) == ingestDigest {
				generation.IngestID = other.IngestID
			}
		}
	}
	return generation
}

// NewID returns 8 random characters that are safe in a key and in a subject.
func NewID() string { return strings.ToLower(rand.Text()[:8]) }

// GetEntry returns the named view's entry, or an error that matches aggregates.ErrNoView.
func GetEntry(catalog *store.Catalog, view string) (*store.Entry, error) {
	if entry := catalog.FindView(view); entry != nil {
		return entry, nil
	}
	return nil, fmt.Errorf("%w: %q; `query views` lists them", aggregates.ErrNoView, view)
}
