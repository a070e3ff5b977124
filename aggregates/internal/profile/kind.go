// Package profile is the kind that keeps each member's latest value of some fields. A board is a hash with one
// entry for each member and field, so that one field changes without the others. An entry is a stamp and JSON.
package profile

import (
	"fmt"
	"strconv"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// entryBytes is about the size of a stored entry.
const entryBytes = 64

// Kind implements engine.Kind.
type Kind struct{}

var traits = engine.Traits{Name: schema.KindProfile, Parts: []store.Part{store.Cells}, HoldsMembers: true}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	return &writer{fields: view.Definition.Fields, slots: columns.Layout().Slots(view.Definition.Fields)}, nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, memberCount int64) (int64, string) {
	fieldCount := int64(len(definition.Fields))
	rule := fmt.Sprintf("about 100 bytes for each of a member's %d fields", fieldCount)
	return 300*boardCount + 100*memberCount*fieldCount, rule
}

func formatEntryName(fieldIndex int, member string) string {
	return strconv.Itoa(fieldIndex) + ":" + member
}

func parseEntry(encoded string) (stamp int64, valueJSON string, err error) {
	if len(encoded) <= scoreset.StampBytes {
		return 0, "", fmt.Errorf("expected more than %d bytes, got %d", scoreset.StampBytes, len(encoded))
	}
	return scoreset.ParseStamp(encoded), encoded[scoreset.StampBytes:], nil
}
