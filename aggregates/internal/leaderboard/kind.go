// Package leaderboard is the kind that ranks members by a score.
package leaderboard

import (
	"fmt"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Kind implements engine.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name: schema.KindLeaderboard,
	Parts: []store.Part{
		store.Ranks, store.Cells, store.Remainders, store.Levels, store.LevelCounts, store.Partial, store.Reached,
	},
	HoldsMembers: true,
	RanksMembers: true,
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	readValues, err := scoreset.NewValueReader(view, columns)
	writer := scoreset.NewWriter(view, scoreset.Options{Combine: view.Definition.Combine, Prepare: readValues})
	if scoreset.HasRecords(view.Definition) {
		writer.EnableRecords(columns.Layout())
	}
	return writer, err
}

// GetCap implements engine.CappedKind.
func (Kind) GetCap(definition *schema.View) *int64 { return definition.MaxTotal }

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, memberCount int64) (int64, string) {
	if scoreset.HasRecords(definition) {
		memberBytes := estimateRecordBytes(definition)
		return 400*boardCount + memberBytes*memberCount, fmt.Sprintf("about %d bytes a member on each board", memberBytes)
	}
	if definition.Ties == schema.TiesDense {
		return 300*boardCount + 260*memberCount, "about 110 bytes a member on each board, and 150 for each different score"
	}
	return scoreset.EstimateSize(scoreset.IsStamped(definition.Combine, definition.Ties), boardCount, memberCount)
}

// estimateRecordBytes assumes short fields, and a member with events in a few steps or groups.
func estimateRecordBytes(definition *schema.View) int64 {
	memberBytes := 220 + 3*scoreset.GetTieLength(definition) + 20*len(definition.Fields)
	if definition.Rolling != nil {
		memberBytes += 120
	}
	if definition.Ties == schema.TiesDense {
		memberBytes += 150
	}
	return int64(memberBytes)
}
