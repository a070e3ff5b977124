package httpapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/internal/reading/verbs"
)

const (
	eventStream = "text/event-stream"
	// keepAliveInterval is well below the minute after which proxies commonly close an idle connection, and
	// below the 12 s of silence after which the dashboard reports the server as offline.
	keepAliveInterval  = 5 * time.Second
	maxConcurrentPolls = 8
	// An event of up to smallEventBytes needs no buffer budget, so stalled clients of large results cannot delay it.
	smallEventBytes = 32 << 10
)

// Change is an event of /v1/watch. It holds a result or a failure.
type Change struct {
	Read    int          `json:"read"` // the index of the read parameter
	Result  verbs.Result `json:"answer,omitempty"`
	Failure *Failure     `json:"failure,omitempty"`
}

// eventFormat returns the name and the data of the server-sent event for a change.
type eventFormat func(Change) (name string, data any)

func formatIndexedEvent(change Change) (string, any) { return "message", change }

func formatPlainEvent(change Change) (string, any) {
	if change.Failure != nil {
		return "failure", change.Failure // EventSource reserves the name "error"
	}
	return "message", change.Result
}

// streamer serves reads as server-sent events in bounded memory. A decoded result exists only while its watch holds
// one of pollSlots, and an encoded event that is not small is retained only while its watch holds that many bytes of
// bufferBudget.
type streamer struct {
	access         access
	maxResultBytes int
	shutdown       <-chan struct{}

	watchSlots   *semaphore.Weighted
	pollSlots    *semaphore.Weighted
	bufferBudget *semaphore.Weighted
}

func newStreamer(access access, limits limits, shutdown <-chan struct{}) *streamer {
	return &streamer{
		access:         access,
		maxResultBytes: limits.maxResultBytes,
		shutdown:       shutdown,
		watchSlots:     semaphore.NewWeighted(MaxWatches),
		pollSlots:      semaphore.NewWeighted(maxConcurrentPolls),
		bufferBudget:   semaphore.NewWeighted(limits.maxBufferedBytes),
	}
}

// serveOne streams one read. It returns a permanent error instead, so that EventSource does not reconnect.
func (s *streamer) serveOne(w http.ResponseWriter, r *http.Request, request verbs.Request) error {
	if !s.watchSlots.TryAcquire(1) {
		return errTooManyWatches
	}
	defer s.watchSlots.Release(1)
	if err := s.validateRequest(r.Context(), request); err != nil {
		return err
	}
	s.stream(w, r, []verbs.Request{request}, formatPlainEvent)
	return nil
}

// validateRequest executes request once, and returns its error if that is permanent.
func (s *streamer) validateRequest(ctx context.Context, request verbs.Request) error {
	release, err := s.acquirePollSlot(ctx, request)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, verbs.ReadTimeout)
	defer cancel()
	if _, err := s.access.execute(ctx, request); verbs.IsPermanentError(err) {
		return err
	}
	return nil
}

// serveMany streams several reads, each event with the index of its request.
func (s *streamer) serveMany(w http.ResponseWriter, r *http.Request, requests []verbs.Request) error {
	if !s.watchSlots.TryAcquire(int64(len(requests))) {
		return errTooManyWatches
	}
	defer s.watchSlots.Release(int64(len(requests)))
	s.stream(w, r, requests, formatIndexedEvent)
	return nil
}

// stream sends each result at once and again whenever it changes, until the client disconnects, a write times out
// or the server shuts down.
func (s *streamer) stream(w http.ResponseWriter, r *http.Request, requests []verbs.Request, format eventFormat) {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // otherwise nginx buffers the events
	if r.Method == http.MethodHead {
		return
	}

	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out := &eventWriter{response: w, onError: cancel, lock: make(chan struct{}, 1)}
	out.write([]byte("retry: 1000\n\n"))
	for i, request := range requests {
		watcher := newWatcher(s, out, format, i, request)
		watchers.Go(func() { watcher.run(ctx) })
	}

	keepAlive := time.Tick(keepAliveInterval)
	for {
		select {
		case <-keepAlive:
			out.write([]byte(": waiting\n\n"))
		case <-ctx.Done():
			return
		case <-s.shutdown:
			return
		}
	}
}

// acquirePollSlot takes no slot for a request that waits for the views, which would hold it for seconds.
func (s *streamer) acquirePollSlot(ctx context.Context, request verbs.Request) (release func(), err error) {
	if request.Wait {
		return func() {}, nil
	}
	return func() { s.pollSlots.Release(1) }, s.pollSlots.Acquire(ctx, 1)
}

// eventWriter serializes the writes of a stream's watchers.
type eventWriter struct {
	response http.ResponseWriter
	onError  func()
	lock     chan struct{} // a channel, because synctest's clock does not advance while a sync.Mutex blocks
}

// write writes and flushes chunks. writeTimeout includes the wait for other writes, so it bounds how long the caller
// retains them.
func (e *eventWriter) write(chunks ...[]byte) {
	deadline := time.Now().Add(writeTimeout)
	e.lock <- struct{}{}
	defer func() { <-e.lock }()
	if err := writeChunks(e.response, deadline, chunks); err != nil {
		e.onError()
	}
}

func writeChunks(w http.ResponseWriter, deadline time.Time, chunks [][]byte) error {
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(deadline); err != nil {
		return err
	}
	for _, chunk := range chunks {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return controller.Flush()
}
