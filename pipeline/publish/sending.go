package publish

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallyline/tallyline/internal/natspublish"
)

func (p *Publisher) lock(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), p.ctx.Err()); err != nil {
		return cmp.Or(context.Cause(p.ctx), err)
	}
	select {
	case p.semaphore <- struct{}{}: // the fast path costs a third of the select below
		return nil
	default:
	}
	select {
	case p.semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Publisher) unlock() { <-p.semaphore }

func (p *Publisher) lockAndEnqueue(ctx context.Context, done chan struct{}) error {
	if err := p.lock(ctx); err != nil {
		return err
	}
	defer p.unlock()
	return p.enqueuePending(ctx, done)
}

// sendRequest is a batch for sendLoop, which closes done, if it is not nil, once the batch is stored.
type sendRequest struct {
	batch natspublish.Batch
	done  chan struct{}
}

// enqueuePending passes the pending batch to sendLoop. The caller must hold the lock.
func (p *Publisher) enqueuePending(ctx context.Context, done chan struct{}) error {
	select {
	case p.requests <- sendRequest{batch: p.pending, done: done}:
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
	p.resetPending()
	return nil
}

// enqueueIfIdle runs when the linger expires. While a message is in flight the pending batch keeps filling, so a
// slow disk gets fewer and larger messages.
func (p *Publisher) enqueueIfIdle() {
	if err := p.lock(p.ctx); err != nil {
		return
	}
	defer p.unlock()
	if p.pending.Count == 0 {
		return
	}
	select {
	case p.requests <- sendRequest{batch: p.pending}:
		p.resetPending()
	default:
		p.lingerTimer.Reset(max(p.linger, time.Millisecond))
	}
}

func (p *Publisher) resetPending() {
	p.pending = natspublish.Batch{First: p.pending.End()}
	select {
	case p.pending.Lines = <-p.freeBuffers:
	default:
	}
}

func (p *Publisher) sendLoop() {
	defer close(p.stopped)
	for {
		select {
		case <-p.ctx.Done():
			return
		case request := <-p.requests:
			if err := p.sendBatch(p.ctx, request.batch); err != nil {
				p.cancel(err)
				return
			}
			if request.done != nil {
				close(request.done)
			}
			select {
			case p.freeBuffers <- request.batch.Lines[:0]:
			default:
			}
		}
	}
}

// sendBatch relies on the stream to drop a retry that has the same message id.
func (p *Publisher) sendBatch(ctx context.Context, batch natspublish.Batch) error {
	for batch.Count > 0 {
		body, end := batch.NextMessage()
		header := nats.Header{nats.MsgIdHdr: {nuid.Next()}}
		err := p.target.Retry(ctx, func(ctx context.Context) error {
			_, err := p.target.Send(ctx, &nats.Msg{Subject: p.target.Subject, Header: header, Data: body})
			return err
		})
		if err != nil {
			return err
		}
		p.storedCount.Store(end)
		batch = batch.SliceFrom(end)
	}
	return nil
}
