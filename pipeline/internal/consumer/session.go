// Package consumer takes the events of one stream to the views in Redis, each exactly once:
//
//	batcher → decoders → ledger stage → fanOut → one viewWriter for each view
//
// A Session runs one or more readers, and each reader is one such chain.
package consumer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
)

// shutdownTimeout is how long a stopping session may continue to commit.
// The next session reads the remaining events again, or finishes the commit from its journal.
const shutdownTimeout = 2 * time.Second

// Assignment is one stream that a worker reads, with the generations that it reads the stream for.
type Assignment struct {
	Stream      string
	Generations []*store.Generation
	AllStreams  []string // of the namespace; a command has a barrier offset in each
	MemoryBytes int64
}

// Commit describes one commit of a view, for metrics.
type Commit struct {
	View           string
	Events, Writes int
	Took           time.Duration
}

// Dependencies is what the sessions of one worker share.
type Dependencies struct {
	WorkerID  string
	JetStream jetstream.JetStream
	Store     *store.Store
	Log       zerolog.Logger
	Tuning    *Tuning
	// OnCommit is called after each commit of a view, from many goroutines. It reports whether a client is
	// waiting for a commit, in which case the next one is not delayed.
	OnCommit func(Commit) (isAwaited bool)
}

// Session is one attempt to keep the views of one stream current. It starts from the stored checkpoints, and at
// the first error it ends and discards all that it holds in memory. That one rule handles a crash, a lost reply,
// a concurrent writer and a Redis that lost data.
type Session struct {
	deps       Dependencies
	controlLog *control.Log
	assignment Assignment
	slowStart  bool
	refresh    wakeup.Signal
}

// NewSession returns a session that has not started. With slowStart its first commits are small, so that it
// makes progress even if faults keep ending it.
func NewSession(deps Dependencies, controlLog *control.Log, assignment Assignment, slowStart bool) *Session {
	return &Session{
		deps:       deps,
		controlLog: controlLog,
		assignment: assignment,
		slowStart:  slowStart,
		refresh:    wakeup.NewSignal(),
	}
}

// RefreshHighWatermark makes the session fetch the stream's high watermark now. It does not block.
func (s *Session) RefreshHighWatermark() { s.refresh.Notify() }

// Run reads the stream until ctx ends, commits what it has read, and returns nil. It also stops in that way
// when a view must be aggregated again in sequential mode, or moves to another reader. Unless ctx has ended, the
// caller starts a new session.
func (s *Session) Run(ctx context.Context) error {
	stopCtx, stop := context.WithCancel(ctx)
	defer stop()
	err := s.runReaders(stopCtx, stop)
	if stopCtx.Err() != nil {
		return nil // any error is a result of the stop, or the next session meets it again
	}
	return err
}

func (s *Session) runReaders(stopCtx context.Context, stop func()) error {
	commitCtx, abortCommits := context.WithCancel(context.WithoutCancel(stopCtx))
	defer abortCommits()
	unregisterAbort := context.AfterFunc(stopCtx, func() { time.AfterFunc(shutdownTimeout, abortCommits) })
	defer unregisterAbort()

	progress, err := readCommandProgress(stopCtx, s.deps.Store, s.assignment)
	if err != nil {
		return err
	}
	commands, stream, err := s.controlLog.LoadCommandsAndStream(
		stopCtx, progress.passedID, s.assignment.Stream, s.assignment.AllStreams)
	if err != nil {
		return err
	}
	if _, loss := control.FindUnreachableCommand(commands, stream); loss != nil {
		return loss
	}
	plans := planReaders(s.assignment.Generations, progress.awaitedIDs)
	readers, err := s.buildReaders(stopCtx, stream, plans, commands, stop)
	if err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(commitCtx)
	readCtx, stopReading := withStop(groupCtx, stopCtx)
	defer stopReading()
	for _, r := range readers {
		group.Go(func() error { return r.run(groupCtx, readCtx) })
	}
	// High watermarks make idle writers commit too, which is how they detect that Redis lost data.
	monitor := source.NewMonitor(s.deps.JetStream, s.deps.Store, stream)
	group.Go(func() error {
		return monitor.Run(readCtx, s.refresh, func(watermark *source.HighWatermark) {
			for _, r := range readers {
				r.setHighWatermark(watermark)
			}
		})
	})
	return group.Wait()
}

func (s *Session) buildReaders(
	ctx context.Context, stream *source.Stream, plans []*readerPlan, pendingCommands []*control.Command, stop func(),
) ([]*reader, error) {
	snapshot, err := s.deps.Store.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	strictStream := *stream
	stream.AllowDeletes = allowsDeletes(snapshot.Catalog)
	builder := &readerBuilder{
		deps:       s.deps,
		controlLog: s.controlLog,
		stream:     stream,
		allStreams: s.assignment.AllStreams,
		// All sessions of a worker use one name for a stream, so a new one need not wait for the old one's lock.
		writerName:      s.deps.WorkerID + "/" + stream.Name,
		flushInterval:   maxFlushInterval,
		stopSession:     stop,
		pendingCommands: pendingCommands,
	}
	if s.slowStart {
		builder.flushInterval = minFlushInterval
	}
	var readers []*reader
	for _, plan := range plans {
		builder.stream = stream
		if hasRebuild(snapshot.Catalog, plan) { // it must not replace a view with fewer events unasked
			builder.stream = &strictStream
		}
		r, err := builder.buildReader(ctx, plan, s.assignment.MemoryBytes/int64(len(plans)))
		if err != nil {
			return nil, err
		}
		r.stream = stream
		r.subjects = plan.events.Subjects
		readers = append(readers, r)
	}
	return readers, nil
}

// allowsDeletes reports whether a view has source.allow_deletes. It then holds for all, as they share the stream.
func allowsDeletes(catalog *store.Catalog) bool {
	return slices.ContainsFunc(catalog.Views, func(entry *store.Entry) bool {
		latest := cmp.Or(entry.Next, entry.Current)
		return !latest.Parked && latest.Events.AllowDeletes
	})
}

// hasRebuild reports whether one of the plan's generations is to replace a view's current one.
func hasRebuild(catalog *store.Catalog, plan *readerPlan) bool {
	return slices.ContainsFunc(plan.generations, func(generation *store.Generation) bool {
		entry := catalog.FindView(generation.View.Name)
		return entry != nil && entry.Next != nil && entry.Next.ID == generation.ID
	})
}

// withStop returns a child of parent that is also cancelled when stopCtx ends.
func withStop(parent, stopCtx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	unregister := context.AfterFunc(stopCtx, cancel)
	return ctx, func() {
		unregister()
		cancel()
	}
}
