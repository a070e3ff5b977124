// Package set is the kind that keeps exact members. Every score is zero, so Redis
// keeps the members in order of name, and they can be paged through without repeats.
package set

import (
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Kind implements engine.Kind, engine.IndexedKind and groupranks.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name:         schema.KindSet,
	Parts:        []store.Part{store.Ranks, store.Partial},
	GroupIndexes: []store.Part{store.Ranks},
	HoldsMembers: true,
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, _ *engine.Columns) (engine.Writer, error) {
	return scoreset.NewWriter(view, scoreset.Options{Combine: schema.CombineMax}), nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, memberCount int64) (int64, string) {
	bytes, rule := scoreset.EstimateSize(false, boardCount, memberCount)
	return bytes + groupranks.EstimateBytes(definition, boardCount), rule
}
