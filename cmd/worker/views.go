package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/schema"
)

func newRebuildCommand(a *app) *cobra.Command {
	var acceptGap bool
	cmd := &cobra.Command{
		Use:   "rebuild VIEW",
		Short: "Recompute a view from the stream",
		Long: `Recompute a view from the stream. Queries read the old view until the new one has caught up.

If the stream no longer holds all that the old view counted, the old one stays unless you pass --accept-gap.`,
		Example: `  worker rebuild points
  worker rebuild points --accept-gap`,
		Args:              requireArgs("VIEW"),
		ValidArgsFunction: a.completeViewFirst,
		RunE: a.runAndWait(func(ctx context.Context, s *session, args []string) (string, error) {
			return "Rebuilt " + args[0] + ".", newAdminClient(s).Rebuild(ctx, args[0], acceptGap)
		}),
	}
	cmd.Flags().BoolVar(&acceptGap, "accept-gap", false,
		"give up what the stream no longer holds; answers then carry complete_from")
	return cmd
}

func newDropCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "drop VIEW",
		Short: "Delete a view's data",
		Long: "Delete a view's data from Redis. " +
			"A view that is only left out of the configuration keeps its data until then.",
		Example:           "  worker drop old_points",
		Args:              requireArgs("VIEW"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.runAndReport(func(ctx context.Context, s *session, args []string) (string, error) {
			done := "Dropped " + args[0] + "."
			isDropped := func(view schema.View) bool { return view.Name == args[0] }
			if slices.ContainsFunc(s.deployment.Config.Views, isDropped) {
				done += " It is still in the configuration, so the next worker to start builds it again."
			}
			return done, newAdminClient(s).Drop(ctx, args[0])
		}),
	}
}

func newAcceptGapCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "accept-gap",
		Short: "Go on after a stream lost events",
		Long: `Go on after a stream lost events that were not yet counted, which stops a worker.

The views keep their totals and continue past the hole. Their answers then carry complete_from.`,
		Example:           "  worker accept-gap && worker run",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.runAndWait(func(ctx context.Context, s *session, _ []string) (string, error) {
			gaps, err := newAdminClient(s).AcceptGap(ctx)
			if len(gaps) == 0 {
				return "There is no gap to accept.", err
			}
			return "Accepted: " + strings.Join(gaps, "; ") + ".", err
		}),
	}
}
