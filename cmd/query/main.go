// Command query reads Tallyline's views, on the command line or over HTTP. It
// needs only Redis.
package main

import (
	"context"
	"errors"
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

func main() {
	cobra.EnableCommandSorting = false // help keeps related reads together
	cli.Main(newRootCommand())
}

// The headings of the commands in help.
const (
	viewGroup      = "view"
	namespaceGroup = "namespace"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "query",
		Short: "Read leaderboards, presence, counts and the other views",
		Long: `Read the views that the worker keeps in Redis.

A result is a table on a terminal and tab-separated rows in a pipe; --json and
--csv choose another format. Notes and errors go to stderr.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 no such member.`,
		Example: `  query views
  query top points --period day --watch
  query distinct visitors --from 2026-03-01 --to 2026-04-01 --step day
  query serve`,
	}
	root.AddGroup(
		&cobra.Group{ID: viewGroup, Title: "Read a view:"},
		&cobra.Group{ID: namespaceGroup, Title: "Read the namespace:"},
	)
	location := cli.AddLocation(root)
	for _, verb := range verbs.All {
		root.AddCommand(newReadCommand(verb, location))
	}
	root.AddCommand(newServeCommand(location))
	return root
}

// connection is an open connection to the views.
type connection struct {
	reader *aggregates.Reader
	// isIdle reports whether the servers are embedded, the namespace has no worker, and every command that published
	// events exited cleanly.
	isIdle func() bool
}

// withConnection connects, calls use and disconnects.
func withConnection(
	ctx context.Context, location *cli.Location, stderr io.Writer, use func(connection) error,
) (err error) {
	namespace, err := location.Namespace()
	if err != nil {
		return err
	}
	redis, err := location.OpenRedis(ctx, cli.NewLogger(stderr).Level(zerolog.WarnLevel))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Close()) }()
	directory := location.GetDataDirectory()
	return use(connection{
		reader: aggregates.NewReader(redis.Client, namespace),
		isIdle: func() bool { return redis.Embedded && directory.IsIdle(namespace) },
	})
}
