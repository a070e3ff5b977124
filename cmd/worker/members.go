package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline/admin"
)

func newBanCommand(a *app) *cobra.Command {
	return a.newMemberCommand(&cobra.Command{
		Use:   "ban MEMBER",
		Short: "Hide a member from leaderboards",
		Long: "Hide a member from leaderboards, and from everyone else's rank. " +
			"Their events are still counted, so unban restores all.",
		Example: `  worker ban mallory
  worker ban mallory --view points`,
	}, (*admin.Client).Ban, describeBan)
}

func newUnbanCommand(a *app) *cobra.Command {
	return a.newMemberCommand(&cobra.Command{
		Use:     "unban MEMBER",
		Short:   "Show a banned member again",
		Example: "  worker unban mallory",
	}, (*admin.Client).Unban, describeUnban)
}

func newForgetCommand(a *app) *cobra.Command {
	var fields []string
	cmd := a.newMemberCommand(&cobra.Command{
		Use:   "forget MEMBER",
		Short: "Erase a member from every exact view",
		Long: `Erase a member from every exact view, for good. Events that arrive later count as usual.

The stream keeps the events' bytes until source.retain removes them, and sketches cannot take a member out.`,
		Example: `  worker forget alice
  worker forget alice --view activity --field author`,
	}, func(client *admin.Client, ctx context.Context, member, view string) (*admin.Command, error) {
		return client.Forget(ctx, member, view, fields...)
	}, reportForget)
	cmd.Flags().StringSliceVar(&fields, "field", nil,
		"`FIELD` that holds the member in recent events, groups and composite members, besides views' member fields")
	return cmd
}

// memberOperation has the signature of the method expression (*admin.Client).Ban.
type memberOperation func(client *admin.Client, ctx context.Context, member, view string) (*admin.Command, error)

// reportFunc returns the lines that say what a command about member changed.
type reportFunc func(ctx context.Context, s *session, member string, report *admin.CommandReport) ([]string, error)

// sendAndReport calls send, waits for the views, and returns the lines that say what the command changed.
func (s *session) sendAndReport(
	ctx context.Context, member string, send func(*admin.Client) (*admin.Command, error), describe reportFunc,
) ([]string, error) {
	client := newAdminClient(s)
	var command *admin.Command
	isVisible, err := s.storeAndWait(ctx, func() (err error) {
		command, err = send(client)
		return err
	})
	if err != nil {
		return nil, err
	}
	if !isVisible {
		return []string{fmt.Sprintf("Stored the command for %s. %s", member, noWorkerMessage)}, nil
	}
	report, err := client.ReadReport(ctx, command)
	if err != nil {
		return nil, fmt.Errorf("the command is applied, but its report cannot be read: %w", err)
	}
	return describe(ctx, s, member, report)
}

func (a *app) newMemberCommand(cmd *cobra.Command, operation memberOperation, describe reportFunc) *cobra.Command {
	view := cmd.Flags().String("view", "", "only in this `VIEW` (default: all)")
	_ = cmd.RegisterFlagCompletionFunc("view", a.completeViews) // fails only for an unknown flag
	cmd.Args = requireArgs("MEMBER")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("view") && *view == "" { // an unset shell variable must not mean every view
			return errors.New("--view is empty: name a view, or leave the flag out for all of them")
		}
		return nil
	}
	cmd.RunE = a.runInSession(func(ctx context.Context, s *session, args []string) ([]string, error) {
		send := func(client *admin.Client) (*admin.Command, error) { return operation(client, ctx, args[0], *view) }
		return s.sendAndReport(ctx, args[0], send, describe)
	})
	return cmd
}

func newSetCommand(a *app) *cobra.Command {
	var query aggregates.Query
	cmd := &cobra.Command{
		Use:   "set VIEW MEMBER SCORE",
		Short: "Correct a score on one board",
		Long: "Correct a score on one board, which the flags choose as they do for query. " +
			"Later events count on top of it.",
		Example: `  worker set points alice 1200
  worker set points alice -5 --period day --at 2026-03-09 --group eu`,
		Args:              requireArgs("VIEW", "MEMBER", "SCORE"),
		ValidArgsFunction: a.completeViewFirst,
		RunE: a.runInSession(func(ctx context.Context, s *session, args []string) ([]string, error) {
			query.View = args[0]
			query.Member = args[1]
			send := func(client *admin.Client) (*admin.Command, error) { return client.Set(ctx, query, args[2]) }
			return s.sendAndReport(ctx, query.Member, send, describeSet)
		}),
	}
	cmd.Flags().StringVar(&query.Period, "period", "", "`PERIOD` of the board (default: the view's first)")
	cmd.Flags().StringArrayVar(&query.At, "at", nil,
		"a period's name, any `TIME` in it, or \"previous\" (default: now)")
	cmd.Flags().StringVar(&query.Last, "last", "", "the rolling board of this `DURATION`, such as 24h")
	cmd.Flags().StringArrayVar(&query.Groups, "group", nil, "`GROUP`, in a view with by")
	return cmd
}

func newRetractCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "retract ID...",
		Short: "Remove events from every view, by their id",
		Long: `Make the views what they would be without the events that have these ids.

Each view is computed again from the stream, and queries read the old one until then. So name all the ids at once.
It needs events.id, and a stream that still holds all that the views counted.`,
		Example: `  worker retract order-1041 order-1187
  worker retract shop-eu/1041          with events.id: [shop, order]`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.runInSession(func(ctx context.Context, s *session, ids []string) ([]string, error) {
			send := func(client *admin.Client) (*admin.Command, error) { return client.Retract(ctx, ids...) }
			return s.sendAndReport(ctx, english.Plural(len(ids), "id", ""), send, describeRetraction)
		}),
	}
}
