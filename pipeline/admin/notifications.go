package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/schema"
)

// readTimeout is how long ReadNotifications waits for a notification that the stream is known to hold.
const readTimeout = 10 * time.Second

// NotificationQuery selects notifications.
type NotificationQuery struct {
	Rules  []string // empty: every rule
	Follow bool     // also wait for later ones, until the context ends
}

// ReadNotifications calls handle with the JSON of each stored notification that query selects, oldest first.
// It consumes nothing: every call starts at the oldest notification that the stream holds.
func (c *Client) ReadNotifications(ctx context.Context, query NotificationQuery, handle func([]byte) error) error {
	subjects, err := c.listRuleSubjects(query.Rules)
	if err != nil {
		return err
	}
	stream := setup.GetNotificationStreamName(c.config.Namespace)
	consumer, err := c.js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{FilterSubjects: subjects})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return usage.Errorf("there is no stream %s: add a rule to notifications in the configuration", stream)
	}
	if err != nil {
		return err
	}
	pendingCount := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	var options []jetstream.NextOpt
	if !query.Follow {
		options = append(options, jetstream.NextMaxWait(readTimeout))
	}
	for query.Follow || pendingCount > 0 {
		message, err := messages.Next(options...)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("reading the stream %s: %w", stream, err)
		}
		metadata, err := message.Metadata()
		if err != nil {
			return err
		}
		pendingCount = min(pendingCount-1, metadata.NumPending)
		if err := handle(message.Data()); err != nil {
			return err
		}
	}
	return nil
}

// listRuleSubjects returns the subject of each of the named rules, which must be in the configuration.
func (c *Client) listRuleSubjects(rules []string) ([]string, error) {
	var subjects []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(rules))) {
		hasRule := func(view schema.View) bool {
			return slices.ContainsFunc(view.Rules, func(rule schema.Rule) bool { return rule.Name == name })
		}
		if !slices.ContainsFunc(c.config.Views, hasRule) {
			return nil, usage.Errorf("%q is not a rule in the configuration's notifications", name)
		}
		subjects = append(subjects, setup.GetNotificationSubject(c.config.Namespace, name))
	}
	return subjects, nil
}
