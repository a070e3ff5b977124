package notify

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

// PrepareServers is setup.PrepareServers. If config has rules, it also creates the notification
// stream, and records the start time of each new rule, so that all events published afterwards are announced.
func PrepareServers(ctx context.Context, js jetstream.JetStream, db *store.Store, config *schema.Config) error {
	if !config.HasRules() || !js.Conn().IsConnected() {
		return setup.PrepareServers(ctx, js, db, config)
	}
	_, err := js.Stream(ctx, config.Streams()[0]) // setup.PrepareServers explains any other error
	hasNoHistory := errors.Is(err, jetstream.ErrStreamNotFound)
	if err := setup.PrepareServers(ctx, js, db, config); err != nil {
		return err
	}
	if err := setup.PrepareNotificationStream(ctx, js, config); err != nil {
		return err
	}
	stream, err := source.OpenStream(ctx, js, config.Streams()[0])
	if err != nil {
		return err
	}
	start := stream.ServerTime.UnixMicro()
	if hasNoHistory { // a publisher may have found the new stream already
		start = 0
	}
	controlLog, err := control.Open(ctx, js, config.Namespace)
	if err != nil {
		return err
	}
	_, err = controlLog.EnsureRuleStarts(ctx, start, config.Views...)
	return err
}
