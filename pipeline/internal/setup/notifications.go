package setup

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/schema"
)

// The bounds of a new notification stream. A worker does not undo an operator's change to them.
const (
	notificationMaxAge      = 30 * 24 * time.Hour
	notificationsPerRule    = 1_000_000
	notificationStreamBytes = 256 << 20 // only if the account requires max_bytes, which NATS reserves in advance
)

// GetNotificationStreamName returns the name of the stream that stores the namespace's notifications.
func GetNotificationStreamName(namespace string) string { return namespace + "_notifications" }

// GetNotificationSubject returns the subject of a rule's notifications. rule may be a wildcard.
func GetNotificationSubject(namespace, rule string) string {
	return namespace + ".notifications." + rule
}

// PrepareNotificationStream creates the namespace's notification stream if it is absent.
func PrepareNotificationStream(ctx context.Context, js jetstream.JetStream, config *schema.Config) error {
	desired := jetstream.StreamConfig{
		Name:              GetNotificationStreamName(config.Namespace),
		Description:       "Tallyline's notifications",
		Subjects:          []string{GetNotificationSubject(config.Namespace, "*")},
		MaxAge:            notificationMaxAge,
		MaxMsgsPerSubject: notificationsPerRule,
	}
	return ensureInternalStream(ctx, js, config, desired, notificationStreamBytes)
}
