package importer

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// FindTarget returns the target of subject, or a usage error unless it is in a stream that the views of config read.
func FindTarget(
	ctx context.Context, js jetstream.JetStream, config *schema.Config, subject string,
) (*natspublish.Target, error) {
	target, err := natspublish.FindTarget(ctx, js, subject, 0)
	if errors.Is(err, natspublish.ErrSubject) {
		return nil, usage.Classify(usage.Err, err)
	}
	if err != nil {
		return nil, err
	}
	if streams := config.Streams(); !slices.Contains(streams, target.Stream) {
		return nil, usage.Errorf("the subject %s goes to the stream %s, but the views read %v: name one of their subjects",
			subject, target.Stream, streams)
	}
	return target, nil
}
