package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/pipeline"
)

const (
	workerPollInterval = 100 * time.Millisecond
	// A wait is reported after slowWaitThreshold, and then once in each slowWaitReportInterval.
	slowWaitThreshold      = 3 * time.Second
	slowWaitReportInterval = 30 * time.Second
)

var errNoWorker = errors.New("no worker is running")

func (s *session) newReader() *aggregates.Reader {
	return aggregates.NewReader(s.deployment.Redis, s.deployment.Config.Namespace)
}

// newWorker also holds the Go heap to the configured memory, unless GOMEMLIMIT
// has set a limit.
func (s *session) newWorker() *pipeline.Worker {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for what the runtime does not count, such as the program's code.
		debug.SetMemoryLimit(s.deployment.Config.Memory / 10 * 9)
		cli.PadHeap(s.deployment.Config.Memory / 16)
	}
	return pipeline.NewWorker(s.deployment)
}

// runWorker calls run, which runs a worker. If that fails or the process is killed, the data directory keeps its
// uncounted marker, and `query status --wait` waits for the next worker.
func (s *session) runWorker(ctx context.Context, run func(context.Context) error) error {
	if !s.servers.redisEmbedded {
		return run(ctx)
	}
	if err := s.directory.MarkUncounted(s.deployment.Config.Namespace); err != nil {
		return err
	}
	if err := run(ctx); err != nil {
		return err
	}
	return s.directory.MarkCounted(s.deployment.Config.Namespace)
}

// needsLocalWorker reports whether the views are in the data directory and no `worker run` has this namespace.
// Events are then counted only by a local worker, which is one that runs inside a short command.
func (s *session) needsLocalWorker() bool {
	return s.servers.redisEmbedded && !s.directory.HasWorker(s.deployment.Config.Namespace)
}

// claimLocalWorker takes the lock that allows one local worker in each namespace, which is faster than moving leases
// between several. It returns nil if another command holds the lock.
func (s *session) claimLocalWorker() (*flock.Flock, error) {
	lock, _, err := s.directory.Claim("catch-up." + s.deployment.Config.Namespace)
	return lock, err
}

// catchUp returns once the views show everything published so far. It waits for a worker, or runs a local one.
func (s *session) catchUp(ctx context.Context) error {
	defer s.reportSlowWait(ctx, "the views to catch up")()
	var lock *flock.Flock
	var lockErr error
	err := s.waitForViews(ctx, func() bool {
		if s.needsLocalWorker() {
			lock, lockErr = s.claimLocalWorker()
		}
		return lock != nil || lockErr != nil
	})
	if lock == nil {
		return cmp.Or(lockErr, err)
	}
	defer lock.Close()
	return s.runWorker(ctx, s.newWorker().RunUntilCaughtUp)
}

// catchUpIfPossible is catchUp, but returns errNoWorker instead of waiting for a worker to be started.
func (s *session) catchUpIfPossible(ctx context.Context) error {
	if s.servers.redisEmbedded {
		return s.catchUp(ctx)
	}
	defer s.reportSlowWait(ctx, "the views to catch up")()
	return s.waitForViews(ctx, func() bool {
		status, err := s.newReader().Status(ctx, aggregates.Query{})
		return errors.Is(err, aggregates.ErrNoView) || (err == nil && status.Workers == 0)
	})
}

// waitForViews waits for the views to catch up. It polls hasNoWorker, and returns errNoWorker once that returns true.
func (s *session) waitForViews(ctx context.Context, hasNoWorker func() bool) error {
	if hasNoWorker() {
		return errNoWorker
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var poller sync.WaitGroup
	defer poller.Wait()
	defer cancel(nil)
	poller.Go(func() {
		for embedded.Sleep(ctx, workerPollInterval) == nil {
			if hasNoWorker() {
				cancel(errNoWorker)
				return
			}
		}
	})
	if err := s.newReader().Wait(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// countAfter calls send, and then counts what it stored, even if it failed. For a file this is faster than
// countDuring: a worker that keeps up with the sender commits small batches, which multiplies the writes to Redis.
func (s *session) countAfter(ctx context.Context, send func() error) error {
	if err := s.directory.MarkUncounted(s.deployment.Config.Namespace); err != nil {
		return err
	}
	sendErr := send()
	if ctx.Err() != nil {
		return cmp.Or(sendErr, ctx.Err())
	}
	return errors.Join(sendErr, s.catchUp(ctx))
}

// countDuring calls send while a local worker counts what it stores, and then waits for the views to catch up.
// It waits after a failure of send too, because no other process would count the events that were stored.
func (s *session) countDuring(ctx context.Context, send func() error) error {
	lock, err := s.claimLocalWorker()
	if err != nil {
		return err
	}
	if lock == nil {
		return s.countAfter(ctx, send)
	}
	defer lock.Close()
	var sendErr error
	countErr := s.runWorker(ctx, func(ctx context.Context) error {
		workerCtx, stopWorker := context.WithCancelCause(ctx)
		var worker sync.WaitGroup
		defer worker.Wait()
		defer stopWorker(nil)
		worker.Go(func() { stopWorker(s.newWorker().Run(workerCtx)) })

		sendErr = send()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		defer s.reportSlowWait(workerCtx, "the views to catch up")()
		if err := s.newReader().Wait(workerCtx); err != nil {
			return cmp.Or(context.Cause(workerCtx), err)
		}
		return nil
	})
	return errors.Join(sendErr, countErr)
}

// reportSlowWait logs what the command is waiting for, with the namespace's status, until stop is called.
func (s *session) reportSlowWait(ctx context.Context, awaited string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for delay := slowWaitThreshold; embedded.Sleep(ctx, delay) == nil; delay = slowWaitReportInterval {
			statusCtx, cancelStatus := context.WithTimeout(ctx, time.Second)
			status, err := s.newReader().Status(statusCtx, aggregates.Query{})
			cancelStatus()
			entry := s.deployment.Log.Warn().Str("namespace", s.deployment.Config.Namespace).Err(err)
			if err == nil {
				entry = entry.Int("workers", status.Workers).Any("lag_messages", status.LagMessages).
					Strs("warnings", status.Warnings)
			}
			if ctx.Err() == nil {
				entry.Msg("waiting for " + awaited)
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}
