package writer

import (
	"context"
	"encoding/json"

	"github.com/tallyline/tallyline/aggregates/internal/namespace"
	"github.com/tallyline/tallyline/internal/store"
)

// RecordNotifications makes aggregates.Reader.Notifications list bodies, which are notifications in JSON.
func RecordNotifications(ctx context.Context, db *store.Store, bodies []json.RawMessage) error {
	return namespace.RecordNotifications(ctx, db, bodies)
}
