package main

import (
	"cmp"
	"context"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/pipeline/publish"
)

// finalFlushTimeout is how long an interrupted pipe may take to send the events that it has read.
const finalFlushTimeout = 10 * time.Second

// sendPipe sends an input that can be read only once, and returns messages that say what it did.
func (p *publishRun) sendPipe(ctx context.Context, file *records.File) ([]string, error) {
	options := publish.Options{Domain: p.session.deployment.Config.Source.Domain}
	publisher, err := publish.New(ctx, p.session.deployment.NATS, p.target.Subject, options)
	if err != nil {
		return nil, err
	}
	readErr := file.Each(func(event []byte) error { return publisher.Publish(ctx, event) })
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), finalFlushTimeout)
		defer cancel()
	}
	if err := cmp.Or(publisher.Close(ctx), readErr); err != nil {
		return []string{"stopped after " + formatEventCount(publisher.Stored())}, err
	}
	return []string{"published " + formatEventCount(publisher.Stored())}, nil
}
