// Package publish sends events to Tallyline. A Publisher packs them into large messages, keeps their order, and
// retries without storing any twice.
//
// It is optional: any NATS client can publish JSON to the events subject.
package publish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallyline/tallyline/internal/natspublish"
)

// Errors that a caller can test for with errors.Is.
var (
	// ErrSubject means that the subject is malformed, or that no stream stores it.
	ErrSubject = natspublish.ErrSubject
	// ErrFull means that the stream, the account or the server's disk has reached its limit.
	ErrFull = natspublish.ErrFull
	// ErrTooLarge means that one event exceeds MaxEventBytes. The Publisher remains usable.
	ErrTooLarge = errors.New("the event is too large")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the publisher is closed")
)

// Options configure a Publisher. The zero value suits most programs.
type Options struct {
	// Linger is how long an event waits for others to share its message. The default is 5 ms.
	Linger time.Duration
	// RetryFor is how long one message is retried. The default is one minute. It is capped at half of the stream's
	// duplicate window, after which a retry could be stored twice.
	RetryFor time.Duration
	// Domain is the JetStream domain of the stream. The default is that of the connected server.
	Domain string
}

// Publisher sends events in the order in which it receives them. One message is in flight while the next fills.
// It is safe for concurrent use.
//
// Once a message fails permanently, the Publisher sends nothing more, and every call returns that error. Stored
// then returns the number of events that were acknowledged.
type Publisher struct {
	target      *natspublish.Target
	linger      time.Duration
	storedCount atomic.Int64

	semaphore   chan struct{} // guards pending and lingerTimer; unlike a mutex, it can be waited for with a context
	pending     natspublish.Batch
	lingerTimer *time.Timer

	requests    chan sendRequest
	freeBuffers chan []byte
	ctx         context.Context // its cause says why the Publisher stopped
	cancel      context.CancelCauseFunc
	stopped     chan struct{} // closed when sendLoop has returned
}

// New returns a Publisher to a subject that a stream stores, such as "tally.events". The caller must Close it, and
// still owns conn.
func New(ctx context.Context, conn *nats.Conn, subject string, options Options) (*Publisher, error) {
	target, err := natspublish.FindTarget(ctx, natspublish.NewJetStream(conn, options.Domain), subject, options.RetryFor)
	if err != nil {
		return nil, err
	}
	p := &Publisher{
		target:      target,
		linger:      cmp.Or(options.Linger, 5*time.Millisecond),
		semaphore:   make(chan struct{}, 1),
		requests:    make(chan sendRequest),
		freeBuffers: make(chan []byte, 2),
		stopped:     make(chan struct{}),
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.lingerTimer = time.AfterFunc(time.Hour, p.enqueueIfIdle)
	p.lingerTimer.Stop()
	go p.sendLoop()
	return p, nil
}

// Publish copies one JSON object into the next message. It waits only when
// NATS is slower than the caller. The event is safe once Flush or Close returns nil.
//
// It does not validate the event. The worker does, and `query rejected` lists an invalid one.
func (p *Publisher) Publish(ctx context.Context, event []byte) error {
	event, err := compactToOneLine(event)
	if err != nil {
		return err
	}
	if len(event) > p.target.MaxEventBytes {
		return fmt.Errorf("%w: %d bytes, and NATS takes %d: shorten it, or raise the server's max_payload",
			ErrTooLarge, len(event), p.target.MaxEventBytes)
	}
	if err := p.lock(ctx); err != nil {
		return err
	}
	defer p.unlock()
	if !p.target.Fits(&p.pending, event) {
		if err := p.enqueuePending(ctx, nil); err != nil {
			return err
		}
	}
	if p.pending.Count == 0 {
		p.lingerTimer.Reset(p.linger)
	}
	p.pending.Add(event)
	return nil
}

func compactToOneLine(event []byte) ([]byte, error) {
	event = bytes.Trim(event, " \t\r\n")
	if len(event) == 0 {
		return nil, errors.New("the event is empty")
	}
	if bytes.IndexByte(event, '\n') < 0 {
		return event, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, event); err != nil {
		return nil, fmt.Errorf("the event is not one JSON value: %w", err)
	}
	return compact.Bytes(), nil
}

// Flush returns once the stream has stored every event published before the call.
func (p *Publisher) Flush(ctx context.Context) error {
	done := make(chan struct{})
	if err := p.lockAndEnqueue(ctx, done); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-p.stopped:
		return context.Cause(p.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close flushes, and ends the Publisher even if that fails. Call it after the
// last Publish has returned. Calling it again returns ErrClosed.
func (p *Publisher) Close(ctx context.Context) error {
	err := p.Flush(ctx)
	p.stop()
	return err
}

func (p *Publisher) stop() {
	p.cancel(ErrClosed)
	<-p.stopped
}

// Stored returns the number n of events that the stream has acknowledged, which are the first n. After a failure,
// one more message may have been stored without an acknowledgement.
func (p *Publisher) Stored() int64 { return p.storedCount.Load() }

// MaxEventBytes is the size of the largest event that Publish takes.
func (p *Publisher) MaxEventBytes() int { return p.target.MaxEventBytes }
