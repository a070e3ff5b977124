// Package seen is the kind that keeps a Bloom filter of members. A board
// is a hash of the filter's pages, by number, and the field usageField.
package seen

import (
	"encoding/json"
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/sketches"
)

const usageField = "usage"

// Kind implements engine.Kind and engine.BoundedKind.
type Kind struct{}

var traits = engine.Traits{Name: schema.KindSeen, Parts: []store.Part{store.Cells}}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, _ *engine.Columns) (engine.Writer, error) {
	return writer{filter: newFilter(view.Definition)}, nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, _ int64) (int64, string) {
	filter := newFilter(definition)
	size := int64(filter.Pages) * int64(filter.PageBytes()+64)
	return size * max(1, boardCount), fmt.Sprintf("%d bytes for each group, once its pages are in use", size)
}

// GetFullness implements engine.BoundedKind. It reports on the fullest group.
func (Kind) GetFullness(definition *schema.View, state store.State) (float64, string) {
	additions := state.GetNumber(store.MostAdditions)
	return float64(additions) / float64(definition.Capacity), getCapacityWarning(definition, additions)
}

// getCapacityWarning returns "" unless additions exceeds the view's capacity.
func getCapacityWarning(definition *schema.View, additions int64) string {
	if additions <= definition.Capacity {
		return ""
	}
	return fmt.Sprintf("%s has had %d additions, past its capacity of %d, "+
		"so its false-positive rate is above the %g%% configured: raise capacity",
		definition.Name, additions, definition.Capacity, definition.FalsePositiveRate*100)
}

func newFilter(definition *schema.View) sketches.PagedFilter {
	return sketches.NewPagedFilter(definition.Capacity, definition.FalsePositiveRate)
}

func readUsage(reads *store.Reads, key string, usage *sketches.Usage) {
	reads.Field(key, usageField, func(encoded string) error { return json.Unmarshal([]byte(encoded), usage) })
}
