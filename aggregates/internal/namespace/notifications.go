package namespace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
)

const defaultNotificationLimit = 20

// NotificationSummary is the fields of a notification that hold no text from events.
// The list of recent notifications stores only these, so a forget has nothing to erase from it.
type NotificationSummary struct {
	ID        string          `json:"id"`
	Rule      string          `json:"rule"`
	Trigger   string          `json:"trigger"`
	View      string          `json:"view"`
	Time      time.Time       `json:"time"`
	Period    string          `json:"period,omitempty"`
	Label     string          `json:"label,omitempty"`
	Threshold json.RawMessage `json:"threshold,omitempty"`
}

// NotificationList is the result of Notifications, newest first.
type NotificationList struct {
	query.Meta
	Total   int64                 `json:"total"`
	Entries []NotificationSummary `json:"entries"`
}

// RecordNotifications adds the summary of each of bodies, which are notifications in JSON, to the list of recent ones.
// Recording a notification again changes nothing.
func RecordNotifications(ctx context.Context, db *store.Store, bodies []json.RawMessage) error {
	entries := make([]store.Scored, len(bodies))
	for i, body := range bodies {
		var summary NotificationSummary
		if err := json.Unmarshal(body, &summary); err != nil {
			return fmt.Errorf("decoding a notification: %w", err)
		}
		encoded, err := json.Marshal(summary)
		if err != nil {
			return fmt.Errorf("encoding the summary of notification %s: %w", summary.ID, err)
		}
		entries[i] = store.Scored{Member: string(encoded), Score: summary.Time.UnixMicro()}
	}
	return db.AddRecentNotifications(ctx, entries)
}

// ReadNotifications lists the newest notifications that a worker has stored, of the query's view or of all.
func ReadNotifications(ctx context.Context, source query.Source, q query.Query) (*NotificationList, error) {
	s, err := readSnapshot(ctx, source, q)
	if err != nil {
		return nil, err
	}
	key := source.Store.RecentNotifications()
	summaries := []NotificationSummary{}
	s.reads.Range(key, 0, store.MaxRecentNotifications, true, func(entry store.Scored) {
		var summary NotificationSummary
		if err := json.Unmarshal([]byte(entry.Member), &summary); err != nil {
			s.reads.Fail(fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, key, err))
		}
		if q.View == "" || q.View == summary.View {
			summaries = append(summaries, summary)
		}
	})
	if err := s.reads.Fetch(); err != nil {
		return nil, err
	}
	page := query.GetPage(summaries, q.Offset, cmp.Or(q.Limit, defaultNotificationLimit))
	return &NotificationList{Meta: s.newMeta(), Total: int64(len(summaries)), Entries: page}, nil
}
