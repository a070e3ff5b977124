package main

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/writeapi"
	"github.com/tallyline/tallyline/pipeline"
)

// runWorkerWithHTTP runs worker and the write API until ctx ends or either fails.
// The API stops first, so that the worker can answer the requests that are in progress.
func (s *session) runWorkerWithHTTP(ctx context.Context, worker *pipeline.Worker, options runOptions) error {
	listener, err := net.Listen("tcp", options.httpAddr)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	d := s.deployment
	d.Log.Info().Str("url", "http://"+listener.Addr().String()+"/v1/").Msg("serving the write API")
	js := natspublish.NewJetStream(d.NATS, d.Config.Source.Domain)
	backend := writeapi.Backend{
		Events:            ingress.NewPublisher(js, d.Config, d.PublishSubject),
		Submit:            worker.Submit,
		Admin:             newAdminClient(s),
		Reader:            s.newReader(),
		RewriteRedisFiles: s.rewriteRedisFiles,
	}
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	group, serverCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stopWorker()
		return writeapi.Serve(serverCtx, listener, options.tokens, backend, cli.Version())
	})
	group.Go(func() error { return s.runWorker(workerCtx, worker.Run) })
	return group.Wait()
}
