// Package due is the kind that lists members by due time. A member's score is its latest due time.
// A cancel hides the member instead of deleting it, so that an older event cannot bring it back.
package due

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const defaultLimit = 100

// Kind implements engine.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name:         schema.KindDue,
	Parts:        []store.Part{store.Ranks, store.Cells, store.Partial},
	HoldsMembers: true,
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	definition := view.Definition
	cancel, err := definition.Cancel.Compile(columns.Layout())
	if err != nil {
		return nil, err
	}
	times := event.NewTimeParserInZone(view.Generation.Events.TimeFormat, view.Calendar.Zone)
	slot := columns.Layout().Slot(definition.At)
	readDueTimes := func(items []engine.Item) {
		for i := range items {
			it := &items[i]
			it.Ends = definition.Cancel != nil && cancel.Match(it.Event)
			if it.Ends {
				continue
			}
			dueTime, err := times.ParseValue(it.Event.Values[slot])
			it.Value.Units = dueTime
			if err != nil {
				it.Reject(engine.RejectField(definition.At, err))
			}
		}
	}
	options := scoreset.Options{Combine: schema.CombineLatest, Prepare: readDueTimes, Cancels: true}
	return scoreset.NewWriter(view, options), nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(_ *schema.View, boardCount, memberCount int64) (int64, string) {
	return scoreset.EstimateSize(true, boardCount, memberCount)
}

// DueMember is a member and its due time.
type DueMember struct { //nolint:revive // the name is also that of the public alias, and of the OpenAPI schema
	Member string    `json:"member"`
	At     time.Time `json:"at"`
}

// DueList is the result of Due, soonest first.
type DueList struct { //nolint:revive // as for DueMember
	query.Meta
	Total   int64       `json:"total"`
	Entries []DueMember `json:"entries"`
}

// ReadDue lists members by due time, soonest first: all, or those due before a time.
func ReadDue(ctx context.Context, source query.Source, q query.Query) (*DueList, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *DueList) error {
		board, err := qc.SelectBoard()
		if err != nil {
			return err
		}
		before := int64(calendar.MaxTimestamp)
		if q.Before != "" {
			before, err = qc.ParseTime(q.Before)
			if err != nil {
				return err
			}
		}
		key := qc.GetKey(board, store.Ranks)
		var rows []store.Scored
		qc.Reads.Count(key, store.Lowest, before-1, func(count int64) { list.Total = count })
		qc.Reads.Range(key, q.Offset, qc.GetLimit(defaultLimit), false, func(row store.Scored) {
			if row.Score < before {
				rows = append(rows, row)
			}
		})
		if err := qc.Reads.Fetch(); err != nil {
			return err
		}
		list.Entries = make([]DueMember, len(rows))
		for i, row := range rows {
			list.Entries[i] = DueMember{Member: row.Member, At: qc.View.Calendar.ToTime(row.Score)}
			if max(row.Score, -row.Score) >= event.MaxUnits { // past the year 2255, a score has lost its last digits
				scoreset.ReadExactValue(qc.Reads, qc.GetKey(board, store.Cells), row.Member, func(dueTime int64) {
					list.Entries[i].At = qc.View.Calendar.ToTime(dueTime)
				})
			}
		}
		return nil
	})
}
