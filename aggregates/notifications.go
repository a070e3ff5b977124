package aggregates

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/internal/namespace"
)

type (
	// NotificationList is the result of Notifications.
	NotificationList = namespace.NotificationList
	// NotificationSummary is one row of a NotificationList.
	NotificationSummary = namespace.NotificationSummary
)

// Notifications lists the newest notifications, without their members and groups. With a view, it lists only its own.
func (r *Reader) Notifications(ctx context.Context, q Query) (*NotificationList, error) {
	return namespace.ReadNotifications(ctx, r.source, q)
}
