package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/notify"
	"github.com/tallyline/tallyline/pipeline/internal/submit"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
)

const (
	// A lease only prevents duplicate work: two workers on one stream still count each event once.
	leaseDuration       = 3 * time.Second
	leaseReleaseTimeout = time.Second
	tickInterval        = 500 * time.Millisecond
	catchUpPollInterval = 20 * time.Millisecond
	// maxConfigDelay is the longest that a configuration is deferred, unless a worker with a newer one is alive.
	maxConfigDelay = leaseDuration + catalog.RollbackGracePeriod + tickInterval
)

var errStarting = errors.New("the worker is starting")

// Worker keeps a deployment's views current. Any number may run: they share
// the streams evenly, and those left over stand by.
type Worker struct {
	// OnCommit, if set before Run, is called after each commit of a view, from many goroutines.
	OnCommit func(Commit)

	deployment          Deployment
	id                  string // sorts by start time, and contains the configuration's digest
	db                  *store.Store
	js                  jetstream.JetStream
	failoverGracePeriod time.Duration
	submitServer        *submit.Server
	relay               *notify.Relay
	readinessError      atomic.Pointer[error]

	// Only the goroutine of Run uses the rest.
	controlLog       *control.Log // nil until the servers are prepared
	synchronizer     *catalog.Synchronizer
	supervisor       *supervisor
	maintenance      *maintenance
	reporter         *warningReporter
	subjectInspector *subjectInspector
	tickFailures     failureRun
	relayFailures    failureRun
	hasPrunedRules   bool  // the start times of the rules that the configuration lacks are deleted
	corruption       error // from a session, until its view is paused
}

// NewWorker returns a worker that has not started.
func NewWorker(d Deployment) *Worker {
	db := store.New(d.Redis, d.Config.Namespace)
	js := d.newJetStream()
	tuning := &consumer.Tuning{}
	id := fmt.Sprintf("%016x.%s.%s", time.Now().UnixMicro(), catalog.DigestConfig(d.Config), catalog.NewID())
	w := &Worker{
		deployment:          d,
		id:                  id,
		db:                  db,
		js:                  js,
		failoverGracePeriod: defaultFailoverGracePeriod,
		submitServer:        newSubmitServer(d, db),
		relay:               notify.NewRelay(js, db, d.Config),
		synchronizer:        catalog.NewSynchronizer(db, js, d.Config, d.Log),
		maintenance:         newMaintenance(db, js, d.Config, tuning, d.Log),
		reporter:            &warningReporter{db: db, workerID: id},
		subjectInspector:    &subjectInspector{client: admin.New(admin.Options(d)), db: db},
	}
	deps := consumer.Dependencies{
		WorkerID:  id,
		JetStream: js,
		Store:     db,
		Log:       d.Log,
		Tuning:    tuning,
		OnCommit:  w.handleCommit,
	}
	newSession := func(assignment consumer.Assignment, slowStart bool) session {
		return consumer.NewSession(deps, w.controlLog, assignment, slowStart)
	}
	w.supervisor = newSupervisor(newSession, w.newRetryPolicy, tuning, d.Log)
	w.readinessError.Store(&errStarting)
	return w
}

// Ready returns nil while the worker reaches both servers, as a standby too, and no fault stops a stream or a view.
func (w *Worker) Ready() error {
	if !w.deployment.NATS.IsConnected() {
		return addRemedy(nats.ErrDisconnected)
	}
	return *w.readinessError.Load()
}

// Run works until ctx ends, and then returns nil. It retries through any outage,
// and returns an error only if an operator must act.
func (w *Worker) Run(ctx context.Context) error {
	return w.runLoop(ctx, tickInterval, func() bool { return false })
}

// RunUntilCaughtUp is Run, but returns once all that was published before the call is visible.
func (w *Worker) RunUntilCaughtUp(ctx context.Context) error {
	reader := aggregates.NewReader(w.deployment.Redis, w.deployment.Config.Namespace)
	var startTime int64 // by Redis's clock, in microseconds
	isCaughtUp := false
	err := w.runLoop(ctx, catchUpPollInterval, func() bool {
		now := w.synchronizer.GetSnapshot().Now
		if startTime == 0 {
			startTime = now
			w.db.NotifyWorkers(ctx) // another worker may own the streams
		}
		if w.synchronizer.IsConfigApplied() || now-startTime > maxConfigDelay.Microseconds() {
			isCaughtUp, _ = reader.IsCaughtUp(ctx, startTime) // the next tick gets the same error
		}
		return isCaughtUp
	})
	if err == nil && !isCaughtUp {
		return fmt.Errorf("stopped before the end of the stream: %w", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	if !w.synchronizer.IsConfigReplaced() {
		w.subjectInspector.inspectSubjects(ctx)
	}
	return w.relay.Flush(ctx)
}

// runLoop calls runTick at each interval, after each notification, and whenever a session ends.
// It returns when ctx ends, at a permanent error, or when isDone reports true after a successful tick.
func (w *Worker) runLoop(ctx context.Context, interval time.Duration, isDone func() bool) (err error) {
	defer func() { w.reporter.reportExit(ctx, err) }()
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	defer w.shutDown(ctx)

	notified := wakeup.NewSignal()
	background.Go(func() { forwardNotifications(ctx, w.db, notified) })
	background.Go(func() { w.submitServer.Run(ctx) })
	background.Go(func() { w.relay.Run(ctx) })
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	retry := w.newRetryPolicy(w.deployment.Log)
	for {
		tickErr := w.runTick(ctx, &background)
		if ctx.Err() != nil {
			return nil
		}
		w.reportHealth(ctx, tickErr)
		if tickErr != nil {
			w.synchronizer.ExtendGracePeriod()
		}
		if err := retry.classifyError(tickErr); err != nil {
			return err
		}
		if tickErr == nil && isDone() {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-notified:
			w.supervisor.refreshHighWatermarks()
		case result := <-w.supervisor.results:
			isDisconnected := result.err != nil && !w.deployment.NATS.IsConnected()
			if isDisconnected || errors.Is(result.err, jetstream.ErrStreamNotFound) {
				w.controlLog = nil // the next tick prepares the servers again
			}
			if store.IsCorrupt(result.err) {
				w.corruption = result.err
			}
			if err := w.supervisor.handleResult(result); err != nil {
				return err
			}
		}
	}
}

// runTick renews the lease, reads the catalog, and starts or stops sessions to match this worker's assignments.
func (w *Worker) runTick(ctx context.Context, background *sync.WaitGroup) error {
	if err := w.ensureServersPrepared(ctx); err != nil {
		return err
	}
	workerIDs, err := w.db.Heartbeat(ctx, w.id, leaseDuration)
	if err != nil {
		return err
	}
	isJoining := !w.synchronizer.IsConfigApplied() && w.synchronizer.GetSnapshot().Catalog == nil
	if isJoining && len(workerIDs) > 1 {
		w.db.NotifyWorkers(ctx) // so that the others release this worker's streams now
	}
	if w.corruption != nil {
		if err := catalog.PauseCorruptViews(ctx, w.db, w.corruption); err != nil {
			return err
		}
		w.corruption = nil
	}
	if err := w.synchronizer.Sync(ctx, w.controlLog, workerIDs); err != nil {
		return err
	}
	snapshot := w.synchronizer.GetSnapshot()
	w.submitServer.SetCatalog(snapshot.Catalog)
	if err := w.submitServer.Subscribe(ctx); err != nil {
		return err
	}
	if err := w.updateRelay(ctx, snapshot.Catalog, workerIDs[0] == w.id); err != nil {
		return err
	}
	w.supervisor.setAssignments(ctx, assignStreams(snapshot.Catalog, workerIDs, w.id, w.deployment.Config.Memory))
	isLeader := workerIDs[0] == w.id
	if isLeader && !w.synchronizer.IsConfigReplaced() {
		w.subjectInspector.startIfDue(ctx, background)
	}
	return w.maintenance.runTick(ctx, snapshot, background, maintenanceScope{
		isLeader:    isLeader,
		isRedisFull: slices.ContainsFunc(w.supervisor.listFaults(), redis.IsOOMError),
		controlLog:  w.controlLog,
	})
}

// reportHealth updates Ready and this worker's warnings in the status, after a tick that returned tickErr.
func (w *Worker) reportHealth(ctx context.Context, tickErr error) {
	w.tickFailures.recordResult(tickErr)
	faults := append(w.supervisor.listFaults(), w.listRelayFaults()...)
	var warnings []string
	for _, fault := range faults {
		warnings = append(warnings, fault.Error())
	}
	if err := w.tickFailures.getPersistentError(); err != nil {
		warnings = append(warnings, "a worker keeps failing: "+addRemedy(err).Error())
	}
	if w.synchronizer.IsConfigReplaced() {
		warnings = append(warnings, replacedConfigWarning)
	}
	if tickErr == nil {
		w.reporter.clearExitWarning(ctx)
		for _, entry := range w.synchronizer.GetSnapshot().Catalog.Views {
			if entry.Current.Corrupt { // the status reads this warning from the catalog
				faults = append(faults, errors.New(entry.Current.Blocked))
			}
		}
	}
	w.readinessError.Store(new(cmp.Or(addRemedy(tickErr), errors.Join(faults...))))
	w.reporter.reportWarnings(ctx, warnings)
}

// ensureServersPrepared fails while NATS is disconnected. The lease then expires, and another worker takes over.
func (w *Worker) ensureServersPrepared(ctx context.Context) error {
	conn := w.deployment.NATS
	if conn.IsClosed() {
		cause := errors.Join(nats.ErrConnectionClosed, conn.LastError())
		return fmt.Errorf("%w: the connection was closed: %w", ErrSetup, cause)
	}
	if !conn.IsConnected() {
		return nats.ErrDisconnected
	}
	if w.controlLog != nil {
		return nil
	}
	if err := w.deployment.Prepare(ctx); err != nil {
		return err
	}
	controlLog, err := control.Open(ctx, w.js, w.deployment.Config.Namespace)
	w.controlLog = controlLog
	return err
}

func (w *Worker) newRetryPolicy(log zerolog.Logger) *retryPolicy {
	isClustered := func() bool { return w.deployment.NATS.ConnectedClusterName() != "" }
	return &retryPolicy{log: log, failoverGracePeriod: w.failoverGracePeriod, isNATSClustered: isClustered}
}

func (w *Worker) handleCommit(commit Commit) (isAwaited bool) {
	if w.OnCommit != nil {
		w.OnCommit(commit)
	}
	return w.submitServer.NotifyCommit()
}

// shutDown commits what has been read, and releases the lease so that a standby takes over at once.
func (w *Worker) shutDown(ctx context.Context) {
	w.submitServer.Unsubscribe()
	w.supervisor.stopSessions()
	w.flushRelay(ctx)
	w.reporter.reportWarnings(ctx, nil)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseReleaseTimeout)
	defer cancel()
	if _, err := w.db.Heartbeat(ctx, w.id, 0); err == nil { // after an error the lease expires by itself
		w.db.NotifyWorkers(ctx)
	}
}

// forwardNotifications notifies signal after each store.Store.NotifyWorkers, until ctx ends.
func forwardNotifications(ctx context.Context, db *store.Store, signal wakeup.Signal) {
	subscription := db.SubscribeToNotifications(ctx)
	defer subscription.Close()
	// The subscription's confirmation counts as a notification, and replaces any that were sent before it.
	messages := subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(time.Minute))
	for {
		select {
		case <-ctx.Done():
			return
		case <-messages:
			signal.Notify()
		}
	}
}
