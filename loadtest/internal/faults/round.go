package faults

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// round is one run on new servers. Wiping Redis replays the whole stream,
// so a long fault run is many rounds.
type round struct {
	options         runOptions
	index           int
	seed            uint64 // of the run
	firstFaultIndex int

	history           []string     // the names of the faults so far
	afterCommitCount  int          // faults that came after new commits
	commits           atomic.Int64 // times that the views were seen to advance
	maxCommitted      atomic.Int64 // the most events that were seen committed
	maxDecided        atomic.Int64 // the most events that were seen to have an outcome
	acceptedCount     int64
	notificationCount int

	faultDuration, checkDuration, wipeDuration time.Duration
}

func (ro *round) execute(ctx context.Context, programDir string, run faultRun) error {
	spec := workload.Backlog(ro.seed+uint64(ro.index), ro.options.events, ro.options.users).Hostile()
	spec.Headers = true
	spec.Zipf = 1.1
	spec.Streams = run.streams
	spec.PerMessage = min(200, max(1, ro.options.events/(50*(ro.options.faults+1))))
	if run.streams <= 1 {
		spec.Commands = ro.options.faults
	}
	spec.Retractions = 1 + ro.options.faults/20
	config := newRoundConfig(max(run.streams, ro.index%2), ro.options.users).selectViewSet(ro.index, ro.options.viewSets)
	return testenv.WithEnv(ctx, programDir, func(env *testenv.Env) error {
		d := &deployment{env: env, workers: &workerPool{env: env}, config: config}
		faults, err := run.prepare(ctx, d)
		if err != nil {
			return err
		}
		if err := d.workers.startWorkers(ctx, run.workers); err != nil {
			return err
		}
		start := time.Now()
		if err := ro.publishWithFaults(ctx, d, spec, faults); err != nil {
			return d.workers.addLogs(err)
		}
		ro.faultDuration = time.Since(start)
		return d.workers.addLogs(ro.verify(ctx, d, spec))
	}, append(slices.Clone(run.servers), testenv.Configured(config.formatYAML()))...)
}

// verify compares the views with the oracle, and again after they have been rebuilt from the streams alone.
func (ro *round) verify(ctx context.Context, d *deployment, spec workload.Spec) error {
	start := time.Now()
	for _, node := range d.env.RedisNodes { // no fault needs a snapshot any more
		if err := node.Client.ConfigSet(ctx, "save", "").Err(); err != nil {
			return err
		}
	}
	if err := d.workers.waitUntilSettled(ctx); err != nil {
		return err
	}
	model, err := buildOracle(ctx, d.env, spec)
	if err != nil {
		return err
	}
	ro.acceptedCount = model.Events().Accepted
	if err := scenario.Check(ctx, d.env, model); err != nil {
		return err
	}
	ro.checkDuration = time.Since(start)
	if err := checkAfterWipe(ctx, d, model); err != nil {
		return fmt.Errorf("after the wipe: %w", err)
	}
	// The stream has all that the faults and the wipe made the workers store.
	ro.notificationCount, err = scenario.CheckNotifications(ctx, d.env, model)
	if err != nil {
		return err
	}
	ro.wipeDuration = time.Since(start) - ro.checkDuration
	return nil
}

// checkAfterWipe stops the workers first, so that none restores the catalog from its memory.
// They start again with another zone table than the one that the views began with.
func checkAfterWipe(ctx context.Context, d *deployment, model *oracle.Oracle) error {
	if err := installOtherZoneTable(d.env); err != nil {
		return err
	}
	if err := d.workers.restartAll(ctx, func() error { return d.env.WipeRedis(ctx) }); err != nil {
		return err
	}
	if err := d.workers.waitUntilSettled(ctx); err != nil {
		return err
	}
	return scenario.Check(ctx, d.env, model)
}

// publishWithFaults sends the workload at an even pace, with the faults spread through
// it. A fault is not waited for: the next may come while it lasts.
func (ro *round) publishWithFaults(ctx context.Context, d *deployment, spec workload.Spec, faults []fault) error {
	tasks, ctx := errgroup.WithContext(ctx)
	monitorCtx, stopMonitor := context.WithCancel(ctx)
	tasks.Go(func() error { return ro.monitorProgress(monitorCtx, d.env, d.workers) })
	tasks.Go(func() error {
		defer stopMonitor()
		faultCount, messageCount := ro.options.faults, spec.MessageCount()
		due := time.Now()
		messageInterval := ro.options.interval * time.Duration(faultCount+1) / time.Duration(messageCount)
		var commitsBefore int64
		for m := range spec.Messages() {
			if err := d.publishMessage(ctx, m); err != nil {
				return err
			}
			for len(ro.history) < min(faultCount, (m.Number+1)*(faultCount+1)/messageCount) {
				ro.waitForCommit(ctx, commitsBefore)
				ro.injectFault(ctx, tasks, faults)
				// What the next poll finds may have been committed before the fault.
				_ = testenv.Sleep(ctx, pollInterval)
				commitsBefore = ro.commits.Load()
				due = time.Now().Add(-pollInterval)
			}
			if len(ro.history) == faultCount {
				stopMonitor()
			}
			due = due.Add(messageInterval)
			if err := testenv.Sleep(ctx, time.Until(due)); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

func (d *deployment) publishMessage(ctx context.Context, message workload.Message) error {
	d.publishLock.Lock()
	defer d.publishLock.Unlock()
	return scenario.PublishWithRetry(ctx, d.env, message)
}

// waitForCommit also waits while the workers are more than maxFaultLag faults' events behind the publisher.
// Otherwise a busy machine would count most events after the last fault.
func (ro *round) waitForCommit(ctx context.Context, commitsBefore int64) {
	minDecided := int64(ro.options.events / (ro.options.faults + 1) * (len(ro.history) + 1 - maxFaultLag))
	deadline := time.Now().Add(ro.options.commitTimeout)
	for ro.commits.Load() == commitsBefore || ro.maxDecided.Load() < minDecided {
		if time.Now().After(deadline) || testenv.Sleep(ctx, 10*time.Millisecond) != nil {
			break
		}
	}
	if ro.commits.Load() > commitsBefore {
		ro.afterCommitCount++
	}
}

func (ro *round) injectFault(ctx context.Context, tasks *errgroup.Group, faults []fault) {
	next, duration := selectFault(faults, ro.seed, ro.firstFaultIndex+len(ro.history))
	ro.history = append(ro.history, next.name)
	next.target.Lock()
	tasks.Go(func() error {
		defer next.target.Unlock()
		if err := next.inject(ctx, duration); err != nil {
			return fmt.Errorf("injecting %s: %w", next.name, err)
		}
		return nil
	})
}

const (
	pollInterval = 100 * time.Millisecond
	maxFaultLag  = 3
)

// monitorProgress records the workers' progress, and fails if one of them exits.
func (ro *round) monitorProgress(ctx context.Context, env *testenv.Env, workers *workerPool) error {
	var before int64
	for testenv.Sleep(ctx, pollInterval) == nil {
		if err := workers.checkRunning(); err != nil {
			return err
		}
		requestCtx, cancel := context.WithTimeout(ctx, 3*pollInterval)
		status, err := env.Reader.Status(requestCtx, aggregates.Query{})
		cancel()
		if err != nil {
			continue // Redis is down or wiped
		}
		work := status.Events.Accepted
		for _, view := range status.Views {
			work += view.Applied
		}
		if work > before {
			ro.commits.Add(1)
		}
		before = work
		events := status.Events
		ro.maxDecided.Store(max(ro.maxDecided.Load(),
			events.Accepted+events.Replay+events.Conflict+events.Full+events.Invalid))
		ro.maxCommitted.Store(max(ro.maxCommitted.Load(), status.Views[workload.CountsAll].Applied))
	}
	return nil
}
