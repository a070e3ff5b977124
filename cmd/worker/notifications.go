package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/pipeline/admin"
)

func newNotificationsCommand(a *app) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "notifications [RULE...]",
		Short: "Print the stored notifications",
		Long: `Print the stored notifications of all rules, or of the named ones, as JSON Lines, oldest first.

Printing consumes nothing, so each run starts at the oldest notification that the stream holds.`,
		Example: `  worker notifications
  worker notifications --follow rewards`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.runInSession(func(ctx context.Context, s *session, rules []string) ([]string, error) {
		query := admin.NotificationQuery{Rules: rules, Follow: follow}
		err := newAdminClient(s).ReadNotifications(ctx, query, func(body []byte) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), safetext.JSON(string(body)))
			return err
		})
		if follow && ctx.Err() != nil {
			return nil, nil
		}
		return nil, err
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new notifications, until stopped")
	return cmd
}
