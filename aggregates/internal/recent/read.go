package recent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/query"
)

const defaultLimit = 100

// Event is one event of a recent view.
type Event struct {
	Time  time.Time       `json:"time"`
	Event json.RawMessage `json:"event"`
}

// EventList is the result of Recent, newest first.
type EventList struct {
	query.Meta
	Entries []Event `json:"entries"`
}

// ReadEvents returns the newest events, newest first.
func ReadEvents(ctx context.Context, source query.Source, q query.Query) (*EventList, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *EventList) error {
		board, err := qc.SelectBoard()
		if err != nil {
			return err
		}
		limit := qc.GetLimit(defaultLimit)
		if qc.Definition.Size > 0 {
			limit = max(0, min(limit, int(qc.Definition.Size)-q.Offset))
		}
		list.Entries = []Event{}
		entries, isCut := newStoredList(qc.Reads, qc.View.Keyspace, board).fetchPage(q.Offset, limit)
		for _, entry := range entries {
			if entry.Score <= getMaxExpiredTime(qc.Definition, qc.Now) {
				return nil
			}
			object := json.RawMessage(decodeEntry(qc.Definition, entry).Object)
			list.Entries = append(list.Entries, Event{Time: qc.View.Calendar.ToTime(entry.Score), Event: object})
		}
		if isCut {
			query.AddSizeNote(qc.Meta, q.Offset+len(entries))
		}
		return nil
	})
}
