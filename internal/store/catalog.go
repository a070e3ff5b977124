package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// ErrNewerFormat means that the data was stored by a later release.
var ErrNewerFormat = errors.New("the data in Redis has a newer format than this program knows: upgrade it")

// catalogHeadBytes is the length of the prefix by which ReadCatalog recognizes the catalog that it last read.
const catalogHeadBytes = 96

// Catalog lists a namespace's views. Workers run what it says, not what their
// own files say, so workers with different files never write different things.
type Catalog struct {
	Format   int   `json:"format"`
	Revision int64 `json:"revision"`
	// WriteID is unique to each stored value, and within its first catalogHeadBytes. Revision restarts after a wipe.
	WriteID string   `json:"write_id,omitempty"`
	Configs []string `json:"configs"` // digests of the configurations applied, latest last
	Views   []*Entry `json:"views"`
	// Retain is source.retain of the latest configuration.
	Retain time.Duration `json:"retain,omitempty"`
	// Zones holds the generations' zone rules once, by digest. UpdateCatalog sets it.
	Zones map[string][]byte `json:"zones,omitempty"`
	// Retired holds the keyspaces to delete, with the time each was last in use.
	Retired map[string]int64 `json:"retired,omitempty"`
}

// Entry is one view in the catalog.
type Entry struct {
	Current *Generation `json:"current"`        // answers queries
	Next    *Generation `json:"next,omitempty"` // replaces it once it has caught up
}

// Generation is one build of a view, with all that decides its results.
type Generation struct {
	ID       string        `json:"id"`
	View     schema.View   `json:"view"`
	Events   schema.Events `json:"events"`
	Streams  []string      `json:"streams"`
	IngestID string        `json:"intake"`            // shared by generations that read events alike
	Filling  bool          `json:"filling,omitempty"` // reads history separately from the live views
	Created  int64         `json:"created"`           // microseconds
	Parked   bool          `json:"parked,omitempty"`  // it or its stream is left out of the configuration
	Blocked  string        `json:"blocked,omitempty"` // why it cannot be built
	Corrupt  bool          `json:"corrupt,omitempty"` // it is blocked by a corrupt key
	Forced   bool          `json:"forced,omitempty"`  // `worker rebuild` asked for it, so it goes live even if empty

	// ZoneRules is the TZif data of View.Timezone, and ZoneDigest identifies it. Both are empty for UTC.
	ZoneRules  []byte `json:"-"`
	ZoneDigest string `json:"zone,omitempty"`
	// EventZoneRules and EventZoneDigest are the same for Events.Timezone.
	EventZoneRules  []byte `json:"-"`
	EventZoneDigest string `json:"event_zone,omitempty"`
}

// NewLayout is events.NewLayout with the generation's stored rules for events.Timezone.
func (g *Generation) NewLayout(events schema.Events) (layout *event.Layout, err error) {
	layout = events.NewLayout()
	if g.EventZoneDigest != "" {
		layout.Settings.Zone, err = zonerules.Decode(events.Timezone, g.EventZoneDigest, g.EventZoneRules)
	}
	return layout, err
}

// IsRunning reports whether workers keep the generation current.
func (g *Generation) IsRunning() bool { return !g.Parked && g.Blocked == "" }

// KeyspaceName identifies the generation's keys.
func (g *Generation) KeyspaceName() string { return g.View.Name + "." + g.ID }

// Name returns the view's name.
func (e *Entry) Name() string { return e.Current.View.Name }

// Generations returns the current generation, and the next if there is one.
func (e *Entry) Generations() []*Generation {
	if e.Next == nil {
		return []*Generation{e.Current}
	}
	return []*Generation{e.Current, e.Next}
}

// FindView returns a view's entry, or nil.
func (c *Catalog) FindView(name string) *Entry {
	if i := slices.IndexFunc(c.Views, func(e *Entry) bool { return e.Name() == name }); i >= 0 {
		return c.Views[i]
	}
	return nil
}

// ListRunning returns the generations that workers keep current.
func (c *Catalog) ListRunning() []*Generation {
	return slices.DeleteFunc(c.ListGenerations(), func(g *Generation) bool { return !g.IsRunning() })
}

// ListGenerations returns the generations of all views.
func (c *Catalog) ListGenerations() []*Generation {
	var generations []*Generation
	for _, entry := range c.Views {
		generations = append(generations, entry.Generations()...)
	}
	return generations
}

// ListStreams returns the streams that the running generations read, in order.
func (c *Catalog) ListStreams() []string {
	var streams []string
	for _, g := range c.ListRunning() {
		streams = append(streams, g.Streams...)
	}
	slices.Sort(streams)
	return slices.Compact(streams)
}

// ReusesRetiredKeyspace reports whether a generation reads a stream whose old ingest
// keyspace is yet to be deleted. Nothing may read that stream until it is gone.
func (c *Catalog) ReusesRetiredKeyspace(g *Generation, stream string) bool {
	return c.Retired[g.getIngestName(ingestRole, stream)] != 0 || c.Retired[g.getIngestName(ledgerRole, stream)] != 0
}

func (c *Catalog) listKeyspaces() map[string]bool {
	names := map[string]bool{}
	for _, entry := range c.Views {
		for _, g := range entry.Generations() {
			names[g.KeyspaceName()] = true
			for _, stream := range g.Streams {
				names[g.getIngestName(ingestRole, stream)] = true
				names[g.getIngestName(ledgerRole, stream)] = true
			}
		}
	}
	return names
}

// Snapshot is the catalog at a moment. Its Catalog is shared: do not change it.
type Snapshot struct {
	Catalog *Catalog
	Now     int64 // Redis's clock, in microseconds
	raw     string
}

// ReadCatalog reads the catalog. With none stored, it is empty and has revision 0.
func (s *Store) ReadCatalog(ctx context.Context) (Snapshot, error) {
	last, knownHead := s.parsed.Load(), ""
	if last != nil && last.Catalog.WriteID != "" {
		knownHead = last.raw[:min(len(last.raw), catalogHeadBytes)]
	}
	reply, err := catalogReadScript.RunRO(ctx, s.client, []string{s.catalogKey()}, knownHead).StringSlice()
	if err != nil {
		return Snapshot{}, err
	}
	seconds, _ := strconv.ParseInt(reply[0], 10, 64)
	micros, _ := strconv.ParseInt(reply[1], 10, 64)
	now := seconds*1e6 + micros
	if last != nil && (len(reply) == 2 || last.raw == reply[2]) {
		return Snapshot{Catalog: last.Catalog, Now: now, raw: last.raw}, nil
	}
	snapshot := Snapshot{Now: now, raw: reply[2]}
	snapshot.Catalog, err = parseCatalog(snapshot.raw)
	if err == nil {
		s.parsed.Store(&snapshot)
	}
	return snapshot, err
}

func parseCatalog(raw string) (*Catalog, error) {
	catalog := &Catalog{Format: schema.FormatVersion, Retired: map[string]int64{}}
	if raw == "" {
		return catalog, nil
	}
	var version struct{ Format int }
	if json.Unmarshal([]byte(raw), &version) == nil && version.Format > schema.FormatVersion {
		return nil, fmt.Errorf("%w (format %d; this is %d)", ErrNewerFormat, version.Format, schema.FormatVersion)
	}
	err := jsonv2.Unmarshal([]byte(raw), catalog, json.DefaultOptionsV1(),
		json.ReportErrorsWithLegacySemantics(false), jsonv2.RejectUnknownMembers(true))
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return nil, fmt.Errorf("%w (%w)", ErrNewerFormat, err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the catalog of views: %w", err)
	}
	for _, g := range catalog.ListGenerations() {
		g.ZoneRules = catalog.Zones[g.ZoneDigest]
		g.EventZoneRules = catalog.Zones[g.EventZoneDigest]
	}
	return catalog, nil
}

func (c *Catalog) collectZones() map[string][]byte {
	zones := map[string][]byte{}
	for _, g := range c.ListGenerations() {
		zones[g.ZoneDigest] = g.ZoneRules
		zones[g.EventZoneDigest] = g.EventZoneRules
	}
	delete(zones, "")
	return zones
}

// CloneCatalog returns a copy of the catalog to change.
func (s Snapshot) CloneCatalog() (*Catalog, error) { return parseCatalog(s.raw) }

// UpdateCatalog changes the catalog atomically; change may run more than once.
// Keyspaces that the catalog no longer names are retired.
func (s *Store) UpdateCatalog(ctx context.Context, change func(*Catalog) error) error {
	for {
		before, err := s.ReadCatalog(ctx)
		if err != nil {
			return err
		}
		after, err := before.CloneCatalog()
		if err != nil {
			return err
		}
		after.Format = schema.FormatVersion // which stops the workers of an earlier release
		if err := change(after); err != nil {
			return err
		}
		after.Zones = after.collectZones()
		inUse := after.listKeyspaces()
		for name := range before.Catalog.listKeyspaces() {
			if !inUse[name] {
				after.Retired[name] = before.Now
			}
		}
		if encoded, _ := json.Marshal(after); string(encoded) == before.raw {
			return nil
		}
		after.Revision++
		after.WriteID = rand.Text()
		if swapped, err := s.swapCatalog(ctx, before.raw, after); err != nil || swapped {
			return err
		}
	}
}

// RestoreCatalog stores a catalog if there is none.
func (s *Store) RestoreCatalog(ctx context.Context, catalog *Catalog) error {
	_, err := s.swapCatalog(ctx, "", catalog)
	return err
}

func (s *Store) swapCatalog(ctx context.Context, expected string, catalog *Catalog) (bool, error) {
	encoded, err := json.Marshal(catalog)
	if err != nil {
		return false, err
	}
	swapped, err := catalogSwapScript.Run(ctx, s.client, []string{s.catalogKey()}, expected, encoded).Bool()
	if swapped {
		s.NotifyWorkers(ctx)
	}
	return swapped, err
}
