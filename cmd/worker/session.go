package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/servers/connect"
	"github.com/tallyline/tallyline/internal/servers/connect/natsconn"
	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/internal/servers/embedded/natshost"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

// session is a deployment with open connections to its servers.
type session struct {
	deployment pipeline.Deployment
	servers    servers
	directory  embedded.DataDirectory
	closers    []func()
}

// Close closes the connections, and stops the servers that this process runs.
func (s *session) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// openSession connects a short command to both servers, and prepares the streams.
func (a *app) openSession(ctx context.Context, config *schema.Config) (*session, error) {
	defer time.AfterFunc(slowWaitThreshold, func() {
		a.log.Warn().Msg("waiting for NATS and Redis to answer; an embedded server loads its data first")
	}).Stop()
	s, err := a.connect(ctx, config, "")
	if err != nil {
		return nil, err
	}
	if err := s.retryAfterReconnect(ctx, func() error { return s.deployment.Prepare(ctx) }); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// retryAfterReconnect repeats a step that failed while the embedded NATS was moving to another process.
func (s *session) retryAfterReconnect(ctx context.Context, step func() error) error {
	conn := s.deployment.NATS
	for {
		reconnects := conn.Stats().Reconnects
		err := step()
		if err == nil || !s.servers.natsEmbedded || conn.IsConnected() && conn.Stats().Reconnects == reconnects {
			return err
		}
		if err := embedded.Sleep(ctx, workerPollInterval); err != nil {
			return err
		}
	}
}

// connect opens both servers. Only a long-running worker passes listen, the address of an embedded NATS, and
// only then does it wait for a server that is down.
func (a *app) connect(ctx context.Context, config *schema.Config, listen string) (*session, error) {
	selected, err := a.selectServers()
	if err != nil {
		return nil, err
	}
	s := &session{deployment: pipeline.Deployment{Config: config, Log: a.log}, servers: selected}
	s.directory = a.location.GetDataDirectory()
	steps := []func() error{
		func() error { return s.openDataDirectory(listen != "") },
		func() error { return s.openRedis(ctx, a.location) },
		func() error { return s.openNATS(ctx, listen) },
	}
	for _, step := range steps {
		err := step()
		for listen != "" && errors.Is(err, connect.ErrUnreachable) {
			a.log.Warn().Err(err).Msg("waiting for a server")
			err = embedded.Sleep(ctx, time.Second)
			if err == nil {
				err = step()
			}
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *session) openDataDirectory(asWorker bool) error {
	if !s.servers.anyEmbedded() {
		return nil
	}
	if s.servers.redisEmbedded && s.directory.Check() != nil {
		if _, err := embedded.RedisProgram(); err != nil {
			return err // before anything is created
		}
	}
	if err := s.directory.Create(); err != nil || !asWorker {
		return err
	}
	unregister, err := s.directory.RegisterWorker(s.deployment.Config.Namespace)
	if err == nil {
		s.closers = append(s.closers, func() { _ = unregister() })
	}
	return err
}

func (s *session) openRedis(ctx context.Context, location *cli.Location) error {
	redis, err := location.OpenRedis(ctx, s.deployment.Log)
	if err != nil {
		return err
	}
	s.deployment.Redis = redis.Client
	s.closers = append(s.closers, func() { _ = redis.Close() })
	if redis.Embedded {
		return redis.Client.Ping(ctx).Err() // starts it, and waits for its data
	}
	return nil
}

// rewriteRedisFiles removes deleted data from the embedded Redis's files, and returns once that is done. It reports
// false, and does nothing, if Redis is not embedded.
func (s *session) rewriteRedisFiles(ctx context.Context) (rewritten bool, err error) {
	if !s.servers.redisEmbedded {
		return false, nil
	}
	defer s.reportSlowWait(ctx, "the embedded Redis to rewrite its files")()
	// A forget does not reach the generations that a rebuild or a retraction has just replaced.
	if err := newAdminClient(s).DeleteReplacedViews(ctx); err != nil {
		return false, err
	}
	err = embedded.RewriteRedisFiles(ctx, s.directory, s.deployment.Redis)
	return err == nil, err
}

func (s *session) openNATS(ctx context.Context, listen string) error {
	if s.servers.natsEmbedded {
		host, err := natshost.Open(ctx, s.directory, listen, s.deployment.Log)
		if err == nil {
			s.deployment.NATS = host.Conn
			s.closers = append(s.closers, host.Close)
		}
		return err
	}
	conn, err := natsconn.Connect(s.servers.natsURL, s.servers.natsContext, s.deployment.Log)
	if err == nil {
		s.deployment.NATS = conn
		s.closers = append(s.closers, conn.Close)
	}
	return err
}
