package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/schema/event"
)

// The types of a report.
type (
	// CommandReport is what a command changed: in each of Views, and in the Ingest list of rejected events.
	CommandReport = writer.CommandReport
	// ViewChange is what a command changed in one view, and what a forget may have left there.
	ViewChange = writer.ViewChange
	// Effect counts the changes.
	Effect = writer.Effect
)

// Command is a stored ban, unban, forget, set or retraction, for ReadReport.
type Command struct{ body *writer.Command }

// Ban hides member from one leaderboard or, if view is empty, from all. The member's events are still counted.
func (c *Client) Ban(ctx context.Context, member, view string) (*Command, error) {
	return c.sendCommand(ctx, &writer.Command{Op: writer.OpBan, Member: member, View: view})
}

// Unban shows member again, with all that it has scored meanwhile.
func (c *Client) Unban(ctx context.Context, member, view string) (*Command, error) {
	return c.sendCommand(ctx, &writer.Command{Op: writer.OpUnban, Member: member, View: view})
}

// Forget erases member from one exact view or, if view is empty, from all. An event, a group or a composite member
// belongs to the member if a view's only member field, or one of fields, has the member as its value.
func (c *Client) Forget(ctx context.Context, member, view string, fields ...string) (*Command, error) {
	command, err := writer.NewForget(c.config, member, view, fields)
	if err != nil {
		return nil, err
	}
	return c.sendCommand(ctx, command)
}

// Set corrects the score of query.Member on the board that query selects. Later events count on top of score.
func (c *Client) Set(ctx context.Context, query aggregates.Query, score string) (*Command, error) {
	if _, _, err := c.openCatalog(ctx); err != nil {
		return nil, err
	}
	correction, err := writer.PlanCorrection(ctx, c.redis, c.config.Namespace, query, score)
	if err != nil {
		return nil, err
	}
	return c.sendCommand(ctx, correction)
}

// ReadReport returns what command has changed so far. After Wait, no running view is pending.
func (c *Client) ReadReport(ctx context.Context, command *Command) (*CommandReport, error) {
	return writer.ReadCommandReport(ctx, c.db, command.body)
}

// sendCommand validates command, and appends it to the control stream.
func (c *Client) sendCommand(ctx context.Context, command *writer.Command) (*Command, error) {
	if !command.IsValid() || len(command.Member) > event.MaxMemberBytes {
		return nil, fmt.Errorf("%w: a member has 1 to %d bytes", aggregates.ErrUsage, event.MaxMemberBytes)
	}
	stored, controlLog, err := c.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	if command.View != "" {
		entry, err := catalog.GetEntry(stored, command.View)
		if err != nil {
			return nil, err
		}
		if err := writer.ValidateCommand(command, entry.Current); err != nil {
			return nil, err
		}
	}
	return c.appendCommand(ctx, stored, controlLog, command)
}

func (c *Client) appendCommand(
	ctx context.Context, stored *store.Catalog, controlLog *control.Log, command *writer.Command,
) (*Command, error) {
	for _, entry := range stored.Views {
		if entry.Current.Parked && writer.CommandAppliesTo(command, entry.Current) {
			c.log.Warn().Msgf("%s is parked, so it does not change until it resumes; `worker drop` deletes it",
				entry.Name())
		}
	}
	defer c.db.NotifyWorkers(ctx)
	streams := slices.Concat(stored.ListStreams(), c.config.Streams())
	if err := controlLog.AppendCommand(ctx, command, streams); err != nil {
		return nil, err
	}
	return &Command{body: command}, nil
}
