package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/metrics"
	"github.com/tallyline/tallyline/internal/writeapi"
	"github.com/tallyline/tallyline/pipeline"
)

type runOptions struct {
	untilCaughtUp bool
	listen        string
	metricsAddr   string
	httpAddr      string
	tokens        writeapi.Tokens // set with httpAddr
}

func newRunCommand(a *app) *cobra.Command {
	var options runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Keep the views current",
		Long: `Keep the views current, until SIGINT or SIGTERM. A server that is down is waited for.

Several workers may run: they share the streams, and any left over stand by.

--http serves POST /v1/events and /v1/submit to clients that send $` + writeapi.WriteTokenVariable + `,
and POST /v1/admin/... to those that send $` + writeapi.AdminTokenVariable + `. It needs one or both.
/v1/openapi.json describes the API.`,
		Example: `  worker run
  worker run --until-caught-up
  worker run --http 127.0.0.1:8081
  worker run --nats nats://nats:4222 --redis redis://redis:6379 --metrics :9090`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.checkRunOptions(&options, cmd.Flags().Changed("listen")); err != nil {
				return err
			}
			err := a.run(cmd.Context(), options)
			if errors.Is(err, context.Canceled) && !options.untilCaughtUp {
				return nil // stopped while it was starting
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&options.untilCaughtUp, "until-caught-up", false,
		"exit once the views show all that the streams hold")
	cmd.Flags().StringVar(&options.listen, "listen", "127.0.0.1:4222", "`ADDR` of the embedded NATS")
	cmd.Flags().StringVar(&options.metricsAddr, "metrics", "", "serve /metrics, /livez and /readyz at `ADDR`")
	cmd.Flags().StringVar(&options.httpAddr, "http", "", "take events and admin commands over HTTP at `ADDR`")
	cmd.MarkFlagsMutuallyExclusive("http", "until-caught-up")
	return cmd
}

func (a *app) checkRunOptions(options *runOptions, listenGiven bool) error {
	for _, addr := range []string{options.listen, options.metricsAddr, options.httpAddr} {
		addr = cmp.Or(addr, options.listen)
		if _, err := net.ResolveTCPAddr("tcp", addr); err != nil || addr == "" {
			return cli.Usagef("%q is not an address to listen on: write HOST:PORT, such as 127.0.0.1:9090", addr)
		}
	}
	if options.httpAddr != "" {
		tokens, err := writeapi.ReadTokens()
		if err != nil {
			return err
		}
		options.tokens = tokens
	}
	selected, err := a.selectServers()
	if err == nil && listenGiven && !selected.natsEmbedded {
		return cli.Usagef("--listen moves the embedded NATS, but another NATS is named: leave one of them out")
	}
	if options.untilCaughtUp && !listenGiven {
		options.listen = "" // a short command like any other
	}
	return err
}

func (a *app) run(ctx context.Context, options runOptions) error {
	config, err := a.loadConfig()
	if err != nil {
		return err
	}
	// Served first, so that a worker that waits for a server is seen to be alive.
	monitor := metrics.New(cli.Version())
	if options.metricsAddr != "" {
		server, err := a.serveMetrics(options.metricsAddr, monitor)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	s, err := a.connect(ctx, config, options.listen)
	if err != nil {
		return err
	}
	defer s.Close()

	worker := s.newWorker()
	worker.OnCommit = func(c pipeline.Commit) { monitor.ObserveCommit(c.View, c.Events, c.Writes, c.Took) }
	monitor.Watch(metrics.Source{
		Ready: worker.Ready, Status: s.newReader().Status, FilterCoverage: worker.ReadFilterCoverage,
	})
	if options.untilCaughtUp {
		return s.runWorker(ctx, worker.RunUntilCaughtUp)
	}
	if options.httpAddr != "" {
		return s.runWorkerWithHTTP(ctx, worker, options)
	}
	return s.runWorker(ctx, worker.Run)
}

func (a *app) serveMetrics(addr string, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	a.log.Info().Str("url", "http://"+listener.Addr().String()+"/metrics").Msg("serving metrics")
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error().Err(err).Msg("no longer serving metrics")
		}
	}()
	return server, nil
}
