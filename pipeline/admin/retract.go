package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// ErrNotRetractable matches the error of a Retract that is refused because a view cannot be computed again exactly.
var ErrNotRetractable = errors.New("the events cannot be retracted")

// Retract makes the views what they would be without the events that have one of ids, of those stored so far.
// If events.id has several fields, an id is their values joined by slashes, like a composite member.
//
// The workers rebuild each view from the streams, and queries read the old one until then.
// The ledger keeps the ids, so a retry of a retracted event is still a replay.
func (c *Client) Retract(ctx context.Context, ids ...string) (*Command, error) {
	command, err := writer.NewRetraction(c.config, ids)
	if err != nil {
		return nil, err
	}
	stored, controlLog, err := c.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range stored.Views {
		if entry.Current.IsRunning() {
			if err := c.checkRetractable(ctx, controlLog, entry); err != nil {
				return nil, err
			}
		}
	}
	return c.appendCommand(ctx, stored, controlLog, command)
}

// checkRetractable returns ErrNotRetractable unless a rebuild of the view would differ only by the retracted events.
func (c *Client) checkRetractable(ctx context.Context, controlLog *control.Log, entry *store.Entry) error {
	if entry.Next != nil && entry.Next.Blocked != "" {
		return newRetractionError("%s", entry.Next.Blocked)
	}
	if !slices.Equal(entry.Current.Events.ID, c.config.Events.ID) {
		return newRetractionError("%s was counted with another events.id than %v; let a worker rebuild it first",
			entry.Name(), c.config.Events.ID)
	}
	for _, streamName := range entry.Current.Streams {
		stream, err := source.OpenStream(ctx, c.js, streamName)
		if err != nil {
			return err
		}
		loss, err := controlLog.FindHistoryLoss(ctx, entry.Name(), stream)
		if err != nil {
			return err
		}
		if loss != nil {
			return newRetractionError("a retraction computes the views again, and %s. "+
				"Correct a score with `worker set`, or give up those events with `worker rebuild %s --accept-gap`",
				loss.Describe(), entry.Name())
		}
	}
	return nil
}

func newRetractionError(format string, args ...any) error {
	return usage.Classify(ErrNotRetractable, fmt.Errorf("nothing was retracted: "+format, args...))
}
