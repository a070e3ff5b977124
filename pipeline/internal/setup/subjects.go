package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// GetEventsSubject returns the subject of the namespace's own event stream.
func GetEventsSubject(namespace string) string { return namespace + ".events" }

// GetSubmitSubject returns the subject on which workers answer submit requests.
func GetSubmitSubject(namespace string) string { return namespace + ".submit" }

// GetControlStreamName returns the name of the namespace's control stream.
func GetControlStreamName(namespace string) string { return namespace + "_control" }

// GetControlPrefix returns the prefix of the control stream's subjects.
func GetControlPrefix(namespace string) string { return namespace + ".control." }

// ResolvePublishSubject returns the subject on which publish and submit send events.
func ResolvePublishSubject(ctx context.Context, js jetstream.JetStream, config *schema.Config) (string, error) {
	if config.Source.Subject != "" {
		return config.Source.Subject, nil
	}
	streamNames := config.Source.Streams
	defaultSubject := GetEventsSubject(config.Namespace)
	if len(streamNames) == 0 {
		return defaultSubject, nil
	}
	name, err := js.StreamNameBySubject(ctx, defaultSubject)
	if err == nil && slices.Contains(streamNames, name) {
		return defaultSubject, nil
	}
	stream, err := js.Stream(ctx, streamNames[0])
	if err != nil {
		return "", err
	}
	subjects := stream.CachedInfo().Config.Subjects
	if len(streamNames) == 1 && len(subjects) == 1 && !strings.ContainsAny(subjects[0], "*>") {
		return subjects[0], nil
	}
	return "", fmt.Errorf("%w: set source.subject to a subject that %s takes",
		usage.Err, strings.Join(streamNames, " or "))
}
