package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/natspublish"
)

// ErrCannotResume means that the stream no longer shows what an interrupted import stored.
var ErrCannotResume = errors.New("the interrupted import cannot be resumed")

var errCheckpointDeleted = errors.New("the import's checkpoint was deleted")

// transfer sends the events of one checkpoint exactly once, however often it is interrupted and however many
// processes run it concurrently.
//
// Before each message it saves the checkpoint by compare-and-set. So at most one message is in doubt, and that lies
// after the saved sequence, where the next transfer scans for it. Two transfers that send it at the same moment give
// it the same message id, and the stream stores one.
type transfer struct {
	target *natspublish.Target
	store  *checkpointStore

	saved    checkpointEntry
	progress checkpoint // saved, or one message further
	stale    bool       // a reply was lost or another process has advanced, so both must be read again
}

// run sends the events from t.progress.Stored on, and saves the finished checkpoint.
func (t *transfer) run(ctx context.Context, source *eventSource) error {
	start := t.progress.Stored
	batches := make(chan natspublish.Batch)
	freeBuffers := make(chan []byte, 2)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for batch := range batches {
			if err := t.sendBatch(groupCtx, batch); err != nil {
				return err
			}
			select {
			case freeBuffers <- batch.Lines[:0]:
			default:
			}
		}
		return nil
	})

	batch := natspublish.Batch{First: start}
	flush := func() error {
		select {
		case batches <- batch:
		case <-groupCtx.Done():
			return context.Cause(groupCtx)
		}
		batch = natspublish.Batch{First: batch.End()}
		select {
		case batch.Lines = <-freeBuffers:
		default:
		}
		return nil
	}
	withheld, readErr := source.readFrom(start, func(event []byte) error {
		if !t.target.Fits(&batch, event) {
			if err := flush(); err != nil {
				return err
			}
		}
		batch.Add(event)
		return nil
	})
	if readErr == nil {
		readErr = flush()
	}
	close(batches)
	if err := cmp.Or(group.Wait(), readErr); err != nil {
		return err
	}
	return t.repeatUntil(ctx, func() bool { return t.saved.isFinished() }, func(ctx context.Context) error {
		t.progress.Withheld = withheld && !t.progress.isFinished()
		t.progress.Stored = t.progress.Count
		err := t.save(ctx)
		if err != nil && t.progress.Withheld {
			t.progress.Stored-- // reload compares it with what the stream holds
		}
		return err
	})
}

func (t *transfer) sendBatch(ctx context.Context, batch natspublish.Batch) error {
	isStored := func() bool { return t.progress.Stored >= batch.End() }
	return t.repeatUntil(ctx, isStored, func(ctx context.Context) error {
		if err := t.save(ctx); err != nil {
			return err
		}
		batch = batch.SliceFrom(t.progress.Stored)
		return t.sendMessage(ctx, batch)
	})
}

// repeatUntil calls operation until isDone returns true. After any failure it reloads the progress first.
func (t *transfer) repeatUntil(ctx context.Context, isDone func() bool, operation func(context.Context) error) error {
	for !isDone() {
		err := t.target.Retry(ctx, func(ctx context.Context) (err error) {
			if t.stale {
				err = t.reload(ctx)
			} else {
				err = operation(ctx)
			}
			t.stale = err != nil
			return err
		})
		if err != nil && !errors.Is(err, errConflict) {
			return err
		}
	}
	return nil
}

func (t *transfer) save(ctx context.Context) error {
	entry := t.saved
	entry.checkpoint = t.progress
	revision, err := t.store.save(ctx, entry)
	if err != nil {
		return err
	}
	entry.revision = revision
	t.saved = entry
	return nil
}

func (t *transfer) sendMessage(ctx context.Context, batch natspublish.Batch) error {
	body, end := batch.NextMessage()
	ack, err := t.target.Send(ctx, &nats.Msg{Subject: t.target.Subject, Data: body, Header: nats.Header{
		jetstream.MsgIDHeader: {t.progress.nextMessageID()},
		endHeader:             {strconv.FormatInt(end, 10)},
	}})
	if err != nil {
		return err
	}
	if ack.Duplicate { // the stored message may hold more or fewer events than this one
		return errConflict
	}
	t.progress.Stored = end
	t.progress.Sequence = ack.Sequence
	return nil
}

func (t *transfer) reload(ctx context.Context) error {
	entry, err := t.store.load(ctx, t.saved.key)
	switch {
	case err != nil:
		return err
	case entry.revision == 0:
		return errCheckpointDeleted
	case entry.Attempt != t.progress.Attempt:
		return errors.New("another import has restarted this file with --again")
	}
	progress, err := recoverProgress(ctx, t.target, entry.checkpoint)
	if err != nil {
		return err
	}
	if progress.Stored < t.progress.Stored {
		return fmt.Errorf("%w: NATS lost messages that it had acknowledged", ErrCannotResume)
	}
	t.saved = entry
	t.progress = progress
	return nil
}
