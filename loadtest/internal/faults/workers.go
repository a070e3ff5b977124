package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// leaseExpiryDelay is long enough for an unresponsive worker to be replaced.
const leaseExpiryDelay = 3500 * time.Millisecond

// workerPool is a deployment's workers.
type workerPool struct {
	env *testenv.Env

	mu      sync.Mutex
	workers []*testenv.Process // the longest running first: streams are assigned in that order
	paused  map[*testenv.Process]int
}

// startWorkers starts workers one after the other, so that their start order is known.
func (pool *workerPool) startWorkers(ctx context.Context, count int) error {
	pool.paused = map[*testenv.Process]int{}
	for range count {
		worker, err := scenario.StartWorker(ctx, pool.env)
		if err != nil {
			return err
		}
		pool.workers = append(pool.workers, worker)
		if err := pool.waitForLeases(ctx); err != nil {
			return err
		}
	}
	return nil
}

// waitForLeases returns once every worker has a lease, and no other does.
func (pool *workerPool) waitForLeases(ctx context.Context) error {
	return testenv.WaitUntil(ctx, "the workers' leases", func() error {
		status, err := pool.env.Reader.Status(ctx, aggregates.Query{})
		if err == nil && status.Workers != len(pool.workers) {
			return errors.Join(fmt.Errorf("%d of %d have one", status.Workers, len(pool.workers)), pool.checkRunning())
		}
		return err
	})
}

// getLeaseHolder is the worker that has the first stream, or is next in line for it. The caller holds mu.
func (pool *workerPool) getLeaseHolder() *testenv.Process {
	index := slices.IndexFunc(pool.workers, func(p *testenv.Process) bool { return pool.paused[p] == 0 })
	return pool.workers[max(0, index)]
}

// replaceHolder ends the lease holder in the given way, and starts it again as the newest worker.
func (pool *workerPool) replaceHolder(end func(*testenv.Process) error) error {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	holder := pool.getLeaseHolder()
	if err := holder.CheckRunning(); err != nil {
		return err
	}
	if err := end(holder); err != nil {
		return err
	}
	pool.workers = append(slices.DeleteFunc(pool.workers, func(p *testenv.Process) bool { return p == holder }), holder)
	return holder.Start()
}

func (pool *workerPool) killHolder(context.Context, time.Duration) error {
	return pool.replaceHolder(func(holder *testenv.Process) error {
		holder.Kill()
		return nil
	})
}

// pauseHolder stops the lease holder until another has taken over, so that it
// resumes with a lost lease and uncommitted aggregates.
func (pool *workerPool) pauseHolder(ctx context.Context, duration time.Duration) error {
	pool.mu.Lock()
	holder := pool.getLeaseHolder()
	pool.paused[holder]++
	holder.Signal(syscall.SIGSTOP)
	pool.mu.Unlock()

	err := testenv.Sleep(ctx, leaseExpiryDelay+duration)

	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.paused[holder]--
	holder.Signal(syscall.SIGCONT)
	return err
}

// checkRunning returns an error if a worker has exited by itself: no injected fault should cause that.
func (pool *workerPool) checkRunning() (err error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, worker := range pool.workers {
		err = errors.Join(err, worker.CheckRunning())
	}
	return err
}

// stopWorker ends a worker with SIGTERM, even if it is paused. The caller holds mu.
func stopWorker(ctx context.Context, worker *testenv.Process) error {
	if err := worker.CheckRunning(); err != nil {
		return err
	}
	worker.Signal(syscall.SIGCONT)
	_ = worker.Stop(ctx) // a worker that has just started has no signal handler yet
	return context.Cause(ctx)
}

// restartHolder is one step of a rolling restart.
func (pool *workerPool) restartHolder(ctx context.Context) error {
	return pool.replaceHolder(func(holder *testenv.Process) error { return stopWorker(ctx, holder) })
}

// restartAll stops every worker, calls whileStopped, and starts them again.
func (pool *workerPool) restartAll(ctx context.Context, whileStopped func() error) error {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, worker := range pool.workers {
		if err := stopWorker(ctx, worker); err != nil {
			return err
		}
	}
	if err := whileStopped(); err != nil {
		return err
	}
	for _, worker := range pool.workers {
		if err := worker.Start(); err != nil {
			return err
		}
	}
	return nil
}

// waitUntilSettled returns once the environment's configuration has been applied and every view has caught up.
func (pool *workerPool) waitUntilSettled(ctx context.Context) error {
	client := admin.New(admin.Options(pool.env.Deployment()))
	err := testenv.RetryRequest(ctx, "the configuration to be applied", func(ctx context.Context) error {
		changes, err := client.Plan(ctx)
		isPending := func(change admin.Change) bool { return change.Action != admin.ActionKeep }
		if index := slices.IndexFunc(changes, isPending); index >= 0 {
			return errors.Join(fmt.Errorf("the plan has %+v", changes[index]), pool.checkRunning())
		}
		return err
	})
	if err != nil {
		return err
	}
	return scenario.WaitUntilCaughtUp(ctx, pool.env, pool.workers...)
}

// addLogs adds the end of each worker's log to err, unless err is nil.
func (pool *workerPool) addLogs(err error) error {
	if err == nil {
		return nil
	}
	for _, worker := range pool.workers {
		err = fmt.Errorf("%w\nthe log of %s ends:\n%s", err, worker.Name, worker.LogTail())
	}
	return err
}
