// Package namespace holds the reads that span views: the list of views, the status, bans and rejected events.
package namespace

import (
	"context"
	"errors"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
)

// snapshot is the state of every keyspace in a namespace.
type snapshot struct {
	catalog   *store.Catalog
	now       int64
	reads     *store.Reads
	keyspaces []*keyspaceState
}

// keyspaceState is one generation of a view, or one stream's ingest statistics.
type keyspaceState struct {
	keyspace store.Keyspace
	state    store.State
	streams  []string
	viewName string // empty for ingest statistics
	// For ingest statistics, entry and generation are those of a view that the stream feeds.
	entry      *store.Entry
	generation *store.Generation
	isNext     bool // queries do not read it yet
}

func (k *keyspaceState) isRunning() bool { return k.generation.IsRunning() }

// isLive reports whether the keyspace is meant to be current now.
func (k *keyspaceState) isLive() bool { return k.isRunning() && !k.isNext && !k.generation.Filling }

// isSelected reports whether queries read the keyspace, and viewName is its view or empty.
func (k *keyspaceState) isSelected(viewName string) bool {
	return !k.isNext && (viewName == "" || viewName == k.viewName)
}

func (k *keyspaceState) getAsOf() int64 { return k.state.GetAsOf(k.streams) }

// isRollingSince reports whether the keyspace has yet to remove a step that left a rolling window before since.
func (k *keyspaceState) isRollingSince(since int64) bool {
	return k.viewName != "" &&
		engine.HasExpiredSteps(&k.generation.View, k.state, min(since, k.state.GetWatermark(k.streams)))
}

func readSnapshot(ctx context.Context, source query.Source, q query.Query) (*snapshot, error) {
	stored, err := source.ReadCatalog(ctx, q)
	if err != nil {
		return nil, err
	}
	s := &snapshot{catalog: stored.Catalog, now: stored.Now, reads: source.Store.NewReads(ctx)}
	for _, entry := range s.catalog.Views {
		for _, generation := range entry.Generations() {
			s.keyspaces = append(s.keyspaces, &keyspaceState{
				keyspace:   source.Store.GetViewKeyspace(generation),
				streams:    generation.Streams,
				viewName:   entry.Name(),
				entry:      entry,
				generation: generation,
				isNext:     generation == entry.Next,
			})
		}
	}
	s.addIngestKeyspaces(source.Store)
	for _, k := range s.keyspaces {
		if !k.generation.Corrupt || k.viewName == "" {
			s.reads.State(k.keyspace, func(state store.State) { k.state = state })
			continue
		}
		k.state, err = k.keyspace.ReadState(ctx)
		if err != nil && !store.IsCorrupt(err) {
			return nil, err
		}
	}
	return s, s.reads.Fetch()
}

// addIngestKeyspaces adds the ingest statistics of the live views, or else of the running ones, or else of the first.
func (s *snapshot) addIngestKeyspaces(db *store.Store) {
	if len(s.keyspaces) == 0 {
		return
	}
	liveIndex := slices.IndexFunc(s.keyspaces, (*keyspaceState).isLive)
	runningIndex := slices.IndexFunc(s.keyspaces, (*keyspaceState).isRunning)
	view := s.keyspaces[max(0, liveIndex, runningIndex)]
	for _, stream := range view.streams {
		s.keyspaces = append(s.keyspaces, &keyspaceState{
			keyspace:   db.GetIngestKeyspace(view.generation, stream),
			streams:    []string{stream},
			entry:      view.entry,
			generation: view.generation,
		})
	}
}

// getMinimum returns the lowest getValue of the live keyspaces, or else of the running ones, or else 0.
func (s *snapshot) getMinimum(getValue func(*keyspaceState) int64) int64 {
	for _, isIncluded := range []func(*keyspaceState) bool{(*keyspaceState).isLive, (*keyspaceState).isRunning} {
		var values []int64
		for _, k := range s.keyspaces {
			if isIncluded(k) {
				values = append(values, getValue(k))
			}
		}
		if values != nil {
			return slices.Min(values)
		}
	}
	return 0
}

func (s *snapshot) newMeta() query.Meta {
	var meta query.Meta
	query.SetAsOf(&meta, s.getMinimum((*keyspaceState).getAsOf), s.now)
	return meta
}

// IsCaughtUp reports whether every view has all that was published before since, by Redis's clock.
func IsCaughtUp(ctx context.Context, source query.Source, since int64) (bool, error) {
	s, err := readSnapshot(ctx, source, query.Query{})
	if errors.Is(err, query.ErrNoView) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	isBehind := func(k *keyspaceState) bool {
		awaitsRebuild := k.state.HasPendingRetraction() && k.entry.Next == nil
		return k.isRunning() && (!k.isLive() || k.getAsOf() < since || k.isRollingSince(since) || awaitsRebuild)
	}
	return !slices.ContainsFunc(s.keyspaces, isBehind), nil
}
