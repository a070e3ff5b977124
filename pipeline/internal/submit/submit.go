// Package submit answers requests on <namespace>.submit. It publishes each request's event like any other, and
// replies with the event's outcome once the views have committed it, whichever worker writes them.
package submit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/receipt"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	maxPendingCount  = 4096 // requests without a reply
	resultTimeout    = 30 * time.Second
	rankTimeout      = 5 * time.Second
	subscribeTimeout = 3 * time.Second
	pollInterval     = 2 * time.Millisecond // for commits by other workers
)

var (
	errNotCounted = usage.Classify(context.DeadlineExceeded,
		errors.New("the event is stored, and not yet counted; ask again with the same id"))
	errStarting = errors.New("the worker is starting; nothing was stored")
	errStopping = errors.New("the worker is stopping; ask again with the same id")
)

// Receipt answers a request on <namespace>.submit.
type Receipt = receipt.Receipt

// submission is one request, from its arrival until its reply.
type submission struct {
	reply      func(Receipt, error)
	rankViews  []string // the leaderboards whose ranks the receipt must have
	stream     string
	message    event.Message
	deadline   time.Time
	isAnswered bool
	// hasTimestamp means that message.Stored is the stream's timestamp, and no longer an estimate.
	hasTimestamp bool
}

// Server handles one worker's submit requests.
type Server struct {
	js        jetstream.JetStream
	db        *store.Store
	publisher *ingress.Publisher
	reader    *aggregates.Reader

	catalog      atomic.Pointer[store.Catalog]
	subscription *nats.Subscription // nil until Subscribe has succeeded
	published    chan *submission
	committed    wakeup.Signal
	pendingSlots chan struct{} // a semaphore with one element for each request that has no reply
}

// NewServer returns a server that takes no requests until SetCatalog and Subscribe have been called.
func NewServer(
	js jetstream.JetStream, db *store.Store, publisher *ingress.Publisher, reader *aggregates.Reader,
) *Server {
	return &Server{
		js:           js,
		db:           db,
		publisher:    publisher,
		reader:       reader,
		published:    make(chan *submission, maxPendingCount),
		committed:    wakeup.NewSignal(),
		pendingSlots: make(chan struct{}, maxPendingCount),
	}
}

// SetCatalog sets the catalog whose views decide the receipts.
func (s *Server) SetCatalog(catalog *store.Catalog) { s.catalog.Store(catalog) }

// Subscribe starts to take requests, unless it has done so before.
// Subscribe and Unsubscribe must be called from the same goroutine.
func (s *Server) Subscribe(ctx context.Context) error {
	if s.subscription != nil {
		return nil
	}
	conn := s.js.Conn()
	handler := func(request *nats.Msg) {
		s.submitEvent(ctx, request.Data, request.Header, func(result Receipt, err error) {
			sendReceipt(request, result, err)
		})
	}
	subscription, err := conn.QueueSubscribe(setup.GetSubmitSubject(s.db.Namespace()), "workers", handler)
	if err != nil {
		return err
	}
	s.subscription = subscription
	return conn.FlushTimeout(subscribeTimeout) // NATS must have the subscription before the worker is ready
}

// Unsubscribe stops taking requests.
func (s *Server) Unsubscribe() {
	if s.subscription != nil {
		_ = s.subscription.Unsubscribe() // fails only if the connection is closed
	}
}

// NotifyCommit makes Run look for results now, and reports whether any request is waiting for one.
func (s *Server) NotifyCommit() (isAwaited bool) {
	if len(s.pendingSlots) == 0 {
		return false
	}
	s.committed.Notify()
	return true
}

func sendReceipt(request *nats.Msg, result Receipt, err error) {
	if err != nil {
		result.Error = err.Error()
	}
	if result.Views == nil {
		result.Views = map[string]*receipt.LimitDecision{}
	}
	data, _ := json.Marshal(result) // a receipt is plain data
	_ = request.Respond(data)       // a client that gets no reply retries
}

// Submit handles a request that did not arrive over NATS. Run must be running.
func (s *Server) Submit(ctx context.Context, data []byte, header map[string][]string) (Receipt, error) {
	type response struct {
		result Receipt
		err    error
	}
	responses := make(chan response, 1)
	s.submitEvent(ctx, data, header, func(result Receipt, err error) { responses <- response{result, err} })
	select {
	case response := <-responses:
		return response.result, response.err
	case <-ctx.Done():
		return Receipt{}, context.Cause(ctx)
	}
}

// submitEvent publishes data in the background, and calls reply once. It does not block.
func (s *Server) submitEvent(ctx context.Context, data []byte, header map[string][]string, reply func(Receipt, error)) {
	select {
	case s.pendingSlots <- struct{}{}:
	default:
		reply(Receipt{}, fmt.Errorf("%w; this one was not stored", ingress.ErrBusy))
		return
	}
	sub := &submission{reply: reply, deadline: time.Now().Add(resultTimeout)}
	go func() {
		if err := s.publishEvent(ctx, sub, data, header); err != nil {
			s.answerSubmission(sub, Receipt{}, err)
			return
		}
		s.published <- sub
	}()
}

func (s *Server) answerSubmission(sub *submission, result Receipt, err error) {
	sub.isAnswered = true
	sub.reply(result, err)
	<-s.pendingSlots
}

// answerWithRanks reads the ranks in the background, so that they do not delay other requests.
func (s *Server) answerWithRanks(ctx context.Context, sub *submission, result Receipt, queries []aggregates.Query) {
	if sub.rankViews == nil {
		s.answerSubmission(sub, result, nil)
		return
	}
	sub.isAnswered = true
	go func() {
		ctx, cancel := context.WithTimeout(ctx, rankTimeout)
		defer cancel()
		var err error
		result.Ranks, err = readRanks(ctx, s.reader, queries)
		sub.reply(result, err)
		<-s.pendingSlots
	}()
}

// publishEvent validates a request, stores its event, and sets the fields of sub that describe both.
func (s *Server) publishEvent(ctx context.Context, sub *submission, data []byte, header map[string][]string) error {
	catalog := s.catalog.Load()
	if catalog == nil {
		return errStarting
	}
	if eventCount := event.CountEvents(data); eventCount != 1 {
		return usage.Errorf("submit takes one event, not %d; nothing was stored", eventCount)
	}
	rankViews, err := parseRankViews(header, catalog)
	if err != nil {
		return err
	}
	stored, err := s.publisher.Publish(ctx, data, header)
	if err != nil {
		return err
	}
	sub.rankViews = rankViews
	sub.stream = stored.Stream
	sub.message = stored.Message
	sub.hasTimestamp = stored.HasTimestamp
	return nil
}

// Run answers the published submissions until ctx ends.
func (s *Server) Run(ctx context.Context) {
	var pending []*submission
	var results *resultReader
	var pollTimer <-chan time.Time
	for {
		if pollTimer == nil && len(pending) > 0 {
			pollTimer = time.After(pollInterval)
		}
		select {
		case <-ctx.Done():
			for _, sub := range pending {
				s.answerSubmission(sub, Receipt{}, errStopping)
			}
			return
		case sub := <-s.published:
			pending = append(pending, sub)
			continue // it is too new to be committed
		case <-s.committed:
		case <-pollTimer:
		}
		pollTimer = nil
		for len(s.published) > 0 {
			pending = append(pending, <-s.published)
		}
		if len(pending) == 0 {
			continue
		}

		var err error
		if catalog := s.catalog.Load(); results == nil || results.catalog != catalog {
			results, err = newResultReader(s.js, s.db, catalog)
		}
		if err == nil {
			err = results.resolveSubmissions(ctx, results.selectRankable(pending), func(sub *submission, result Receipt) {
				s.answerWithRanks(ctx, sub, result, results.listRankQueries(sub, result))
			})
		}
		s.answerExpired(pending, err)
		pending = slices.DeleteFunc(pending, func(sub *submission) bool { return sub.isAnswered })
	}
}

// answerExpired fails the submissions that are past their deadline. cause is the latest error, or nil.
func (s *Server) answerExpired(pending []*submission, cause error) {
	now := time.Now()
	for _, sub := range pending {
		if !sub.isAnswered && now.After(sub.deadline) {
			s.answerSubmission(sub, Receipt{}, errors.Join(errNotCounted, cause))
		}
	}
}
