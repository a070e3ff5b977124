package consumer

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
)

// minCachedCommitEvents is the commit size from which a view caches scores.
// A view with smaller commits keeps up without the cache, and its memory stays constant.
const minCachedCommitEvents = 20_000

const (
	// Below minParallelWork events times writers, starting goroutines costs more than it saves.
	minParallelWork = 2000
	// maxDictionaryShare is the part of the budget at which the dictionary of names starts again.
	maxDictionaryShare = 0.4
)

// fanOut looks up the names in each batch once, and then adds the batch to all the
// viewWriters of a reader in parallel. It keeps their memory within a budget.
type fanOut struct {
	columns     *writer.Columns
	budgetBytes int
	tuning      *Tuning
	writers     []*viewWriter
	cacheBudget writer.CacheBudget // what the dictionary and the accumulators leave of budgetBytes
	released    wakeup.Signal      // a writer has freed memory or applied a command
	// onCaughtUp, if set, is called after each batch that reaches a recent high watermark and has no command.
	onCaughtUp func()
}

func newFanOut(columns *writer.Columns, budgetBytes int, tuning *Tuning) *fanOut {
	return &fanOut{
		columns:     columns,
		budgetBytes: budgetBytes,
		tuning:      tuning,
		cacheBudget: writer.CacheBudget{MinEventCount: minCachedCommitEvents},
		released:    wakeup.NewSignal(),
	}
}

// addWriter must be called before start.
func (f *fanOut) addWriter(stored *store.Checkpoint, options viewWriterOptions) {
	f.writers = append(f.writers, newViewWriter(stored, options, f.released, f.getMaxCommitDuration))
}

// start runs the aggregation and each writer's commit loop in group. They end after in is closed and all of its
// batches are committed. release is called with each batch once no writer reads it any more.
func (f *fanOut) start(ctx context.Context, group *errgroup.Group, in <-chan *batch, release func(*batch)) {
	group.Go(func() error { return f.aggregateBatches(ctx, in, release) })
	for _, w := range f.writers {
		group.Go(func() error { return w.runCommitLoop(ctx) })
	}
}

func (f *fanOut) aggregateBatches(ctx context.Context, in <-chan *batch, release func(*batch)) error {
	for b := range in {
		b.decoded.Wait()
		f.columns.Load(b.content.Data.Events)
		if err := f.addToWriters(b); err != nil {
			return err
		}
		if f.onCaughtUp != nil && b.isCaughtUp() {
			f.onCaughtUp()
		}
		release(b)
		if err := f.waitForWriters(ctx); err != nil {
			return err
		}
	}
	for _, w := range f.writers {
		w.requestFinalFlush()
	}
	return nil
}

// addToWriters returns once every writer has added b. The calling goroutine
// takes writers too, so it never waits for one that has not been scheduled.
func (f *fanOut) addToWriters(b *batch) error {
	errs := make([]error, len(f.writers))
	var takenCount atomic.Int32
	var pending sync.WaitGroup
	pending.Add(len(f.writers))
	addToRemainingWriters := func() {
		for index := takenCount.Add(1) - 1; int(index) < len(f.writers); index = takenCount.Add(1) - 1 {
			errs[index] = f.writers[index].addBatch(b)
			pending.Done()
		}
	}
	if len(b.content.Data.Events)*len(f.writers) >= minParallelWork {
		for range min(len(f.writers), runtime.GOMAXPROCS(0)) - 1 {
			go addToRemainingWriters()
		}
	}
	addToRemainingWriters()
	pending.Wait()
	return cmp.Or(errs...)
}

// waitForWriters blocks while the memory in use exceeds the budget, or a writer has a command to apply.
// It resets a dictionary that is too large, after the accumulators that refer to it have been committed.
func (f *fanOut) waitForWriters(ctx context.Context) error {
	for {
		budgetBytes := f.tuning.scaleBudget(f.budgetBytes)
		accumulatorBytes, anyCommand := f.getLoad()
		dictionaryIsFull := f.columns.Bytes() > min(int(maxDictionaryShare*float64(budgetBytes)), writer.MaxDictionaryBytes)
		if dictionaryIsFull && accumulatorBytes == 0 {
			f.columns.ResetDictionary()
		}
		freeBytes := budgetBytes - f.columns.Bytes() - accumulatorBytes
		f.cacheBudget.SetLimit(freeBytes) // a cache past it is cleared by its next commit
		if accumulatorBytes > 0 && (dictionaryIsFull || freeBytes < f.cacheBudget.GetUsedBytes()) {
			for _, w := range f.writers {
				w.requestFlush()
			}
		} else if !anyCommand {
			return nil
		}
		select {
		case <-f.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// getLoad returns the memory that commits would free, and whether any writer has a command to apply.
func (f *fanOut) getLoad() (usedBytes int, anyCommand bool) {
	for _, w := range f.writers {
		writerBytes, hasCommand := w.getLoad()
		usedBytes += writerBytes
		anyCommand = anyCommand || hasCommand
	}
	return usedBytes, anyCommand
}

// needsCommand reports whether one of the writers applies command at its barrier.
func (f *fanOut) needsCommand(command *writer.Command) bool {
	return slices.ContainsFunc(f.writers, func(w *viewWriter) bool { return w.options.sink.needsCommand(command) })
}

// hasViewWithoutCommand reports whether a pause for a command delays a view that has none to apply.
func (f *fanOut) hasViewWithoutCommand() bool {
	return slices.ContainsFunc(f.writers, func(w *viewWriter) bool {
		_, hasCommand := w.getLoad()
		return w.options.isView && !hasCommand
	})
}

// getMaxCommitDuration returns the longest of the writers' latest commits.
func (f *fanOut) getMaxCommitDuration() time.Duration {
	var longest time.Duration
	for _, w := range f.writers {
		longest = max(longest, w.getLastCommitDuration())
	}
	return longest
}
