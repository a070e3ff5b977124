// Package counter is the kind that keeps one total. Its boards have one member, whose name is empty.
package counter

import (
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Kind implements engine.Kind, engine.IndexedKind and groupranks.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name:         schema.KindCounter,
	Parts:        []store.Part{store.Ranks, store.Remainders, store.Reached},
	GroupIndexes: []store.Part{store.Ranks},
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	readValues, err := scoreset.NewValueReader(view, columns)
	return scoreset.NewWriter(view, scoreset.Options{Combine: schema.CombineSum, Prepare: readValues}), err
}

// GetCap implements engine.CappedKind.
func (Kind) GetCap(definition *schema.View) *int64 { return definition.MaxTotal }

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, _ int64) (int64, string) {
	boardBytes := 320 + groupranks.EstimateBytes(definition, 1)
	return boardBytes * boardCount, fmt.Sprintf("about %d bytes for each period and group", boardBytes)
}
