package leaderboard

import (
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// EntryColumns lists the optional parts of an Entry.
type EntryColumns struct {
	HasEventCount bool
	Tiebreak      []string // the keys of Entry.Tiebreak, sorted
	Fields        []string // the keys of Entry.Fields, sorted
}

// ListColumns returns the optional parts that the entries of a group's boards can have.
func ListColumns(definition *schema.View, group string) EntryColumns {
	columns := EntryColumns{HasEventCount: scoreset.CountsEvents(definition)}
	for _, key := range definition.Tiebreak {
		columns.Tiebreak = append(columns.Tiebreak, key.Value)
	}
	slices.Sort(columns.Tiebreak)
	if isOverallSum := group == "" && definition.Overall == schema.CombineSum; !isOverallSum {
		columns.Fields = query.SortUnique(definition.Fields)
	}
	return columns
}

// newRankedBoard returns the reader of one of a view's boards.
func newRankedBoard(view *engine.View, board store.Board) store.RankedBoard {
	return store.RankedBoard{
		Keyspace:  view.Keyspace,
		Board:     board,
		Ties:      view.Definition.Ties,
		TieLength: scoreset.GetTieLength(view.Definition),
		WithCells: scoreset.HasDetails(view.Definition),
	}
}

// newEntry decodes a row of one of a view's boards.
func newEntry(view *engine.View, row store.RankedRow) (Entry, error) {
	decoded := scoreset.DecodeRow(view.Definition, row.Scored)
	entry := Entry{Rank: row.Rank, Member: decoded.Member, Score: view.ToDecimal(decoded.Units)}
	entry.Tiebreak = scoreset.FormatTie(view.Definition, decoded.Tie)
	if !scoreset.HasDetails(view.Definition) {
		return entry, nil
	}
	details, err := scoreset.NewCodec(view.Definition).DecodeDetails(row.Cell)
	if err != nil {
		return entry, fmt.Errorf("%w: view %q: the cell of %q: %w", store.ErrCorrupt, view.Definition.Name, entry.Member, err)
	}
	entry.EventCount = details.EventCount
	entry.Fields = details.Fields
	return entry, nil
}

func newEntries(view *engine.View, rows []store.RankedRow) (entries []Entry, err error) {
	entries = make([]Entry, len(rows))
	for i, row := range rows {
		entries[i], err = newEntry(view, row)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
