package consumer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
)

const (
	// During a backlog a writer commits every maxFlushInterval. After a fault it starts from minFlushInterval and
	// doubles that at each commit, so that a series of faults cannot stop all progress.
	minFlushInterval = 250 * time.Millisecond
	maxFlushInterval = 8 * time.Second
	// maxCommitDelay bounds the pause after a commit, which is twice the commit's duration.
	// Without it, a low and steady event rate would keep a core busy with tiny commits.
	maxCommitDelay = 3 * time.Millisecond
	// maxContendedCommitDelay bounds the pause of a fast writer that leaves the cores to a slow one.
	maxContendedCommitDelay = 60 * time.Millisecond
	// barrierPollInterval is how often a writer at a command checks whether the other streams have reached it.
	barrierPollInterval = 20 * time.Millisecond
	// maxSharedBarrierWait is how long such a writer may delay the other views of its reader.
	maxSharedBarrierWait = 500 * time.Millisecond
)

// errBarrierTimeout means that a writer must wait at its command in a reader that the other views do not share.
var errBarrierTimeout = errors.New("another stream has not reached the command")

type viewWriterOptions struct {
	stream        string
	writerName    string // names the holder of the keyspace's write lock
	keyspace      store.Keyspace
	sink          sink
	rules         *writer.Rules // nil unless the keyspace is a view
	flushInterval time.Duration // the first one
	stopSession   func()
	isView        bool
	// delaysOtherViews reports whether the reader has a view that is not at a command.
	delaysOtherViews func() bool
}

// viewWriter aggregates one stream into one keyspace. It fills a new accumulator while it commits the previous
// one, so the larger its lag, the more events share each write. The fanOut calls addBatch,
// getLoad, requestFlush and requestFinalFlush. Its own goroutine runs runCommitLoop.
type viewWriter struct {
	options              viewWriterOptions
	released             wakeup.Signal
	getMaxCommitDuration func() time.Duration // among the writers of the reader
	flushSignal          wakeup.Signal
	lastCommitDuration   atomic.Int64
	needsRolling         bool // as of the last transaction; only runCommitLoop uses it

	mu              sync.Mutex
	progress        *source.Progress
	accumulator     accumulator
	openedAt        time.Time // when accumulator was created
	flushInterval   time.Duration
	committingBytes int // the size of the accumulator that is being committed
	flushRequested  bool
	inputClosed     bool
	abandoned       bool             // see abandonSession
	command         *control.Command // follows the accumulator's events; the fanOut pauses until it is nil
}

// pendingCommit is an accumulator that takes no more events, with the range of the stream that it covers.
type pendingCommit struct {
	accumulator accumulator
	progress    *source.Progress
	command     *control.Command
	isFinal     bool
}

func newViewWriter(
	stored *store.Checkpoint, options viewWriterOptions,
	released wakeup.Signal, getMaxCommitDuration func() time.Duration,
) *viewWriter {
	return &viewWriter{
		options:              options,
		released:             released,
		getMaxCommitDuration: getMaxCommitDuration,
		flushSignal:          wakeup.NewSignal(),
		progress:             source.NewProgress(options.stream, stored),
		accumulator:          options.sink.newAccumulator(),
		openedAt:             time.Now(),
		flushInterval:        options.flushInterval,
	}
}

// addBatch aggregates the events of b that are after the writer's position, and requests a commit if one is due.
func (w *viewWriter) addBatch(b *batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.abandoned {
		return nil
	}
	events, err := w.progress.Advance(&b.content)
	if err != nil {
		return err
	}
	w.accumulator.Add(events)
	if b.command != nil && b.command.GetID() > w.progress.GetEnd().Command &&
		w.options.sink.needsCommand(&b.command.Body) {
		w.command = b.command
	} else {
		w.progress.SkipCommands(b.content.End.Command)
	}
	if w.isFlushDueLocked(&b.content) {
		w.requestFlushLocked()
	}
	return nil
}

// isFlushDueLocked makes a writer with no pending events commit only at high watermarks, so idle views are cheap.
func (w *viewWriter) isFlushDueLocked(latest *source.Batch) bool {
	return w.command != nil ||
		latest.HighWatermark != nil ||
		latest.AtEnd && w.accumulator.HasPendingEvents() ||
		w.accumulator.ShouldFlush() ||
		time.Since(w.openedAt) > w.flushInterval
}

func (w *viewWriter) requestFlushLocked() {
	w.flushRequested = true
	w.flushSignal.Notify()
}

// getLoad returns the memory that commits would free, and whether the writer has a command to apply.
func (w *viewWriter) getLoad() (usedBytes int, hasCommand bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return getReclaimableBytes(w.accumulator) + w.committingBytes, w.command != nil
}

func getReclaimableBytes(a accumulator) int {
	if a.EventCount() == 0 {
		return 0
	}
	return a.Bytes()
}

// requestFlush requests a commit to free memory, unless one is already freeing some.
func (w *viewWriter) requestFlush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.accumulator.EventCount() > 0 && w.committingBytes == 0 {
		w.requestFlushLocked()
	}
}

// requestFinalFlush requests a commit, after which runCommitLoop returns.
func (w *viewWriter) requestFinalFlush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inputClosed = true
	w.requestFlushLocked()
}

func (w *viewWriter) getLastCommitDuration() time.Duration {
	return time.Duration(w.lastCommitDuration.Load())
}

func (w *viewWriter) runCommitLoop(ctx context.Context) error {
	for {
		select {
		case <-w.flushSignal:
		case <-ctx.Done():
			return ctx.Err()
		}
		pending, isRequested := w.sealAccumulator()
		if !isRequested {
			continue
		}
		commit, err := w.commitEvents(ctx, pending)
		if errors.Is(err, writer.ErrSequentialModeRequired) {
			w.options.sink.enableSequentialMode()
			w.abandonSession()
			return nil
		}
		if err != nil {
			return w.options.keyspace.WrapCorruption(err)
		}
		w.lastCommitDuration.Store(int64(commit.Took))
		isAwaited := w.options.sink.reportCommit(commit)
		if pending.command != nil {
			err := w.commitCommand(ctx, pending.command, pending.progress.GetEnd())
			if errors.Is(err, errBarrierTimeout) {
				w.abandonSession()
				return nil
			}
			if err != nil {
				return w.options.keyspace.WrapCorruption(err)
			}
		}
		hasFollowUp := w.requestFollowUp(commit)
		if pending.isFinal && !hasFollowUp {
			return w.rollWindows(ctx)
		}
		w.finishCommit(pending.command)
		if err := w.rollWindows(ctx); err != nil {
			return err
		}
		if !isAwaited {
			time.Sleep(getCommitDelay(commit.Took, w.getMaxCommitDuration()))
		}
	}
}

// rollWindows removes the expired steps of rolling boards, in one transaction for each chunk of members.
// It stops between two chunks if a commit has been requested, and the next call continues.
func (w *viewWriter) rollWindows(ctx context.Context) error {
	for w.needsRolling {
		err := w.options.keyspace.Update(ctx, w.options.writerName, func(tx *store.Tx) error {
			err := w.options.sink.rollWindows(tx)
			w.needsRolling = w.options.sink.needsRolling(tx.State)
			return err
		})
		if err != nil {
			return w.options.keyspace.WrapCorruption(err)
		}
		if w.isFlushRequested() {
			break
		}
	}
	return nil
}

func (w *viewWriter) isFlushRequested() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flushRequested
}

// getCommitDelay returns the pause after a commit that took own, while the reader's slowest commit took slowest.
func getCommitDelay(own, slowest time.Duration) time.Duration {
	return max(min(maxCommitDelay, 2*own), min(maxContendedCommitDelay, slowest/2)-own)
}

// sealAccumulator swaps the accumulator for an empty one, if a flush was requested.
func (w *viewWriter) sealAccumulator() (pending pendingCommit, isRequested bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.flushRequested {
		return pending, false
	}
	if view, isView := w.accumulator.(*writer.Accumulator); isView && w.command != nil {
		view.SetNextCommand(&w.command.Body)
	}
	pending = pendingCommit{
		accumulator: w.accumulator,
		progress:    w.progress.Seal(),
		command:     w.command,
		isFinal:     w.inputClosed,
	}
	w.accumulator = w.options.sink.newAccumulator()
	w.openedAt = time.Now()
	w.committingBytes = getReclaimableBytes(pending.accumulator)
	w.flushRequested = false
	w.flushInterval = min(maxFlushInterval, 2*w.flushInterval)
	return pending, true
}

// commitEvents writes the accumulator and its checkpoint in one transaction.
func (w *viewWriter) commitEvents(ctx context.Context, pending pendingCommit) (Commit, error) {
	start := time.Now()
	writeCount := 0
	err := w.options.keyspace.Update(ctx, w.options.writerName, func(tx *store.Tx) error {
		if err := cmp.Or(w.options.sink.checkState(tx.State), w.options.rules.CheckState(tx.State)); err != nil {
			return err
		}
		err := pending.progress.Commit(tx, func(checkpoint *store.Checkpoint, newSecond bool) error {
			previousCounts := maps.Clone(checkpoint.Counts)
			err := pending.accumulator.Commit(tx, checkpoint, newSecond)
			checkpoint.UpdateRecentCounts(previousCounts, writer.WithoutID)
			return err
		})
		w.needsRolling = w.options.sink.needsRolling(tx.State)
		writeCount = tx.Writes.CountWrites()
		w.reduceCommittingBytes(tx.Writes.Bytes())
		return err
	})
	return Commit{Events: pending.accumulator.EventCount(), Writes: writeCount, Took: time.Since(start)}, err
}

// reduceCommittingBytes records that a commit now holds only its writes, so that reading goes on while Redis
// applies them.
func (w *viewWriter) reduceCommittingBytes(writeBytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committingBytes = min(w.committingBytes, writeBytes)
	w.released.Notify()
}

// commitCommand moves the checkpoint at position past command. In a view of several streams it waits until every
// stream's checkpoint has reached the command, and the writer that arrives last applies it.
func (w *viewWriter) commitCommand(ctx context.Context, command *control.Command, position store.Position) error {
	for start := time.Now(); ; {
		isApplied := false
		err := w.options.keyspace.Update(ctx, w.options.writerName, func(tx *store.Tx) error {
			checkpoint, err := tx.GetCheckpoint(w.options.stream, position)
			if err != nil {
				return err
			}
			checkpoint.CommandReached = command.GetID()
			isApplied, err = w.options.sink.applyCommand(tx, &command.Body)
			if isApplied {
				checkpoint.Command = command.GetID()
			}
			tx.SaveCheckpoint(w.options.stream, checkpoint)
			return err
		})
		if err != nil || isApplied {
			return err
		}
		if time.Since(start) > maxSharedBarrierWait && w.options.delaysOtherViews() {
			return errBarrierTimeout
		}
		time.Sleep(barrierPollInterval)
	}
}

// finishCommit releases the committed accumulator's memory and the applied command, which may be nil.
func (w *viewWriter) finishCommit(applied *control.Command) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committingBytes = 0
	if applied != nil {
		w.command = nil
		w.progress.SetCommittedCommand(applied.GetID())
	}
	w.released.Notify()
}

// abandonSession discards the writer's uncommitted events and stops the session, whose other writers commit
// theirs first. The next session continues from the writer's checkpoint.
func (w *viewWriter) abandonSession() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = true
	w.accumulator = w.options.sink.newAccumulator()
	w.committingBytes = 0
	w.command = nil
	w.options.stopSession()
	w.released.Notify()
}
