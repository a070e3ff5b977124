// Package kinds is the registry of the kinds of view.
package kinds

import (
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/counter"
	"github.com/tallyline/tallyline/aggregates/internal/distinct"
	"github.com/tallyline/tallyline/aggregates/internal/due"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/presence"
	"github.com/tallyline/tallyline/aggregates/internal/profile"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/recent"
	"github.com/tallyline/tallyline/aggregates/internal/seen"
	"github.com/tallyline/tallyline/aggregates/internal/set"
	"github.com/tallyline/tallyline/internal/store"
)

// All lists the kinds. A new kind needs one line here.
var All = []engine.Kind{
	leaderboard.Kind{},
	counter.Kind{},
	presence.Kind{},
	distinct.Kind{},
	recent.Kind{},
	set.Kind{},
	seen.Kind{},
	profile.Kind{},
	due.Kind{},
}

// Find returns the kind with name. A stored view can have an unknown kind only if a later release wrote it.
func Find(name string) (engine.Kind, error) {
	for _, kind := range All {
		if kind.Describe().Name == name {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("%w (it has a view of kind %q)", store.ErrNewerFormat, name)
}

// OpenView returns the view of a generation.
func OpenView(db *store.Store, generation *store.Generation) (*engine.View, error) {
	kind, err := Find(generation.View.Kind)
	if err != nil {
		return nil, err
	}
	return engine.NewView(db, generation, kind)
}

// NewSource returns the source of queries for the views in db.
func NewSource(db *store.Store) query.Source { return query.Source{Store: db, OpenView: OpenView} }
