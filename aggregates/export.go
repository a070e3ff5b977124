package aggregates

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/set"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// Export is one page of the result of Reader.Export. The command and the HTTP API join the pages into one object.
type Export struct {
	Meta
	Complete *bool    `json:"complete,omitempty"` // of a set: false once max_members has rejected a member
	Entries  []Entry  `json:"entries,omitzero"`   // of a leaderboard
	Members  []string `json:"members,omitzero"`   // of a set
	Total    int64    `json:"total"`              // the rows up to the end of this page
	// Columns is what the entries of any page can hold.
	Columns EntryColumns `json:"-"`
}

// EntryColumns lists the optional parts of an Entry.
type EntryColumns = leaderboard.EntryColumns

var errStopped = errors.New("the caller has stopped the iteration")

// Export yields a whole board in order of rank, or a whole set in order of name, in at least one page and in constant
// memory. A member that is there throughout appears exactly once, with a score that it had during the call. After an
// error, the pages so far are incomplete. A large board is sorted in a temporary file. Only the merge
// for From and To is held in memory.
func (r *Reader) Export(ctx context.Context, q Query) iter.Seq2[*Export, error] {
	return func(yield func(*Export, error) bool) {
		var rowCount int64
		err := r.exportPages(ctx, q, func(page *Export) error {
			rowCount += int64(len(page.Entries) + len(page.Members))
			page.Total = rowCount
			if !yield(page, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func (r *Reader) exportPages(ctx context.Context, q Query, emit func(*Export) error) error {
	definition, err := r.readDefinition(ctx, q.View, query.AnyKind)
	switch {
	case err != nil:
		return err
	case q.Compare != "":
		return usage.Errorf("export takes no compare: export each period")
	case definition.Kind == schema.KindLeaderboard:
		return r.exportBoard(ctx, q, definition, emit)
	case definition.Kind != schema.KindSet:
		return usage.Errorf("%s is a %s view, and export reads a leaderboard or a set", q.View, definition.Kind)
	case q.With != "" || q.Last != "" || q.From != "" || q.To != "":
		return usage.Errorf("%s is a set, and with, last, from and to are for leaderboards", q.View)
	}
	return set.Export(ctx, r.source, q, func(list MemberList) error {
		return emit(&Export{Meta: list.Meta, Complete: &list.Complete, Members: list.Members})
	})
}

func (r *Reader) exportBoard(ctx context.Context, q Query, definition *schema.View, emit func(*Export) error) error {
	var profileFields []string
	if q.With != "" {
		profiles, err := r.readDefinition(ctx, q.With, schema.KindProfile)
		if err != nil {
			return err
		}
		profileFields = profiles.Fields
	}
	return leaderboard.Export(ctx, r.source, q, func(meta Meta, entries []Entry) error {
		if err := r.joinProfiles(ctx, q, entries); err != nil {
			return err
		}
		columns := leaderboard.ListColumns(definition, meta.Group)
		columns.Fields = query.SortUnique(slices.Concat(columns.Fields, profileFields))
		return emit(&Export{Meta: meta, Entries: entries, Columns: columns})
	})
}

func (r *Reader) readDefinition(ctx context.Context, view, kind string) (definition *schema.View, err error) {
	_, err = query.Execute(ctx, r.source, Query{View: view}, kind, func(qc *query.Context, _ *Meta) error {
		definition = qc.Definition
		return nil
	})
	return definition, err
}
