package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

const serveHeapPadding = 32 << 20

func newServeCommand(location *cli.Location) *cobra.Command {
	options := httpapi.Options{Version: cli.Version()}
	var tokenFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard, and every read over HTTP",
		Long: `Serve the dashboard at /, and every read as GET /v1/VERB/VIEW with the JSON of
--json. /v1/openapi.json describes the API. Nothing can be changed through it.

Any address but a loopback one needs a token of at least 16 characters, from
$` + httpapi.TokenVariable + ` or --token-file. Clients send it as "Authorization: Bearer TOKEN".

--public lets anyone read a view without the token, within fixed limits, and
--cors lets the pages of an origin do so. Everything else still needs the token.
A server with --public and no token serves only the public views, on any address.`,
		Example: `  query serve
  curl 'http://127.0.0.1:8080/v1/top/points?limit=3'
  query serve --listen :8080 --token-file /run/secrets/tally
  query serve --listen :8080 --public points --cors https://game.example`,
		GroupID:           namespaceGroup,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := httpserve.ReadToken(httpapi.TokenVariable, tokenFile)
			if err != nil {
				return err
			}
			options.Token = token
			return withConnection(cmd.Context(), location, cmd.ErrOrStderr(), func(conn connection) error {
				server, err := httpapi.Listen(options)
				if err != nil {
					return err
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "Dashboard: %s\n", server.URL())
				noteMissingViews(cmd, conn.reader, options.PublicViews)
				cli.PadHeap(serveHeapPadding)
				return server.Serve(cmd.Context(), conn.reader)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	flags.StringVar(&tokenFile, "token-file", "", "read the token from this `FILE` (default: $"+httpapi.TokenVariable+")")
	flags.StringArrayVar(&options.PublicViews, "public", nil, "serve this `VIEW` without the token; repeatable")
	flags.StringArrayVar(&options.CORSOrigins, "cors", nil,
		"let pages from this `ORIGIN`, or * for all, read the public views; repeatable")
	// Fails only for an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("public", completeFrom(location, newViewLister(verbs.AnyKind)))
	return cmd
}

// noteMissingViews prints a note for each of names that is not a view. That is no error: a worker may add it later.
func noteMissingViews(cmd *cobra.Command, reader *aggregates.Reader, names []string) {
	if len(names) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), verbs.ReadTimeout)
	defer cancel()
	views, err := newViewLister(verbs.AnyKind)(ctx, reader, nil)
	if err != nil {
		fmt.Fprint(cmd.ErrOrStderr(), formatNote("cannot check --public: "+err.Error()))
		return
	}
	for _, name := range names {
		if !slices.Contains(views, name) {
			note := fmt.Sprintf("--public %s: there is no such view yet; the views are %s", name, strings.Join(views, ", "))
			fmt.Fprint(cmd.ErrOrStderr(), formatNote(note))
		}
	}
}
