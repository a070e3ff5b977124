package source

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// HeartbeatInterval is how often the server signals an idle subscription.
	HeartbeatInterval = time.Second
	// HeartbeatTimeout is how long a subscription may receive nothing before it counts as failed.
	HeartbeatTimeout = 3 * HeartbeatInterval

	// maxBufferBytes bounds the messages that wait for Take. Past it, flow control pauses the server.
	maxBufferBytes = 2 << 20
	// messageOverhead estimates the memory of a message apart from its data, in bytes.
	messageOverhead = 64
)

// ErrMissedDelivery means that the server sent a message that the client did not receive in order.
var ErrMissedDelivery = errors.New("a message from NATS was not delivered in order")

// Subscription reads a stream in order through a push consumer with no acknowledgements. The client library's
// ordered consumer recreates itself after an error, so it would skip lost messages and continue in a recreated
// stream. A Subscription fails instead, and the caller checks the stream before it subscribes again.
type Subscription struct {
	consumerName string
	subscription *nats.Subscription
	ready        wakeup.Signal
	filter       messageFilter
	keepsHeaders bool

	mu            sync.Mutex
	notFull       *sync.Cond
	buffer        Delivery
	bufferBytes   int
	deliveryCount uint64 // must equal the consumer's own sequence
	err           error
}

// Delivery is what has arrived between two calls of Take.
type Delivery struct {
	Messages []event.Message // one that holds no events for the reader has only its Sequence and Stored
	AtEnd    bool            // after one of the messages, the server had none pending
	Idle     bool            // a heartbeat followed the last message, so none is in flight
}

// Subscribe starts to read the messages after afterSequence. subjects is source.subjects. Messages have their Header
// only with keepsHeaders. The caller must call Close.
//
// The subscription applies subjects itself. Under a consumer's filter, a lost message and a message on another
// subject would both appear as a skipped sequence.
func (s *Stream) Subscribe(
	ctx context.Context, conn *nats.Conn, afterSequence uint64, subjects []string, keepsHeaders bool,
) (*Subscription, error) {
	sub := &Subscription{consumerName: "tallyline-" + rand.Text()[:10], ready: wakeup.NewSignal()}
	sub.filter = newMessageFilter(&s.handle.CachedInfo().Config, subjects)
	sub.keepsHeaders = keepsHeaders
	sub.notFull = sync.NewCond(&sub.mu)
	var err error
	sub.subscription, err = conn.Subscribe(conn.NewInbox(), sub.handleMessage)
	if err != nil {
		return nil, err
	}
	if err := sub.createConsumer(ctx, s.handle, afterSequence+1); err != nil {
		sub.Close()
		return nil, fmt.Errorf("subscribing to the stream %s: %w", s.Name, err)
	}
	return sub, nil
}

func (s *Subscription) createConsumer(ctx context.Context, stream jetstream.Stream, startSequence uint64) error {
	if err := s.subscription.SetPendingLimits(-1, -1); err != nil { // flow control bounds the client's buffer
		return err
	}
	_, err := stream.CreatePushConsumer(ctx, jetstream.ConsumerConfig{
		Name:              s.consumerName,
		DeliverSubject:    s.subscription.Subject,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       startSequence,
		AckPolicy:         jetstream.AckNonePolicy,
		MaxDeliver:        1,
		FlowControl:       true,
		IdleHeartbeat:     HeartbeatInterval,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 2 * HeartbeatTimeout,
	})
	return err
}

// Close unsubscribes. The server deletes the consumer after its InactiveThreshold.
func (s *Subscription) Close() {
	_ = s.subscription.Unsubscribe() // fails only if the connection is closed
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = nats.ErrBadSubscription
	s.notFull.Broadcast()
}

// Ready returns a channel that has a value when a message, a heartbeat or an error waits for Take.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Take returns what has arrived since the last call. It reuses spare, the Messages of an earlier Delivery.
func (s *Subscription) Take(spare []event.Message) (Delivery, error) {
	clear(spare)
	s.mu.Lock()
	defer s.mu.Unlock()
	delivery := s.buffer
	s.buffer = Delivery{Messages: spare[:0]}
	s.bufferBytes = 0
	s.notFull.Signal()
	return delivery, s.err
}

// handleMessage runs on the NATS client's goroutine for this subscription, and blocks while the buffer is full.
func (s *Subscription) handleMessage(message *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.bufferBytes >= maxBufferBytes && s.err == nil {
		s.notFull.Wait()
	}
	if s.err != nil {
		return
	}
	// Only the reply subject distinguishes a stored message from a status message: any publisher may set a header.
	if strings.HasPrefix(message.Reply, "$JS.ACK.") {
		s.err = s.bufferMessage(message)
	} else {
		s.err = s.handleStatus(message)
	}
	if len(s.buffer.Messages) <= 1 || s.err != nil {
		s.ready.Notify()
	}
}

func (s *Subscription) bufferMessage(message *nats.Msg) error {
	metadata := parseMetadata(message.Reply, s.consumerName)
	s.deliveryCount++
	if metadata.consumerSequence != s.deliveryCount {
		return ErrMissedDelivery
	}
	stored := event.Message{Sequence: metadata.streamSequence, Stored: int64(metadata.timestamp)}
	if s.filter.holdsEvents(message) {
		stored.Subject = message.Subject
		stored.Data = message.Data
		if s.keepsHeaders {
			stored.Header = message.Header
			s.bufferBytes += stored.HeaderBytes()
		}
	}
	s.buffer.Messages = append(s.buffer.Messages, stored)
	s.buffer.AtEnd = s.buffer.AtEnd || metadata.pendingCount == 0
	s.buffer.Idle = false
	s.bufferBytes += messageOverhead + len(stored.Data)
	return nil
}

func (s *Subscription) handleStatus(message *nats.Msg) error {
	stalledReply := message.Header.Get("Nats-Consumer-Stalled")
	switch {
	case message.Header.Get("Status") != "100":
		return fmt.Errorf("NATS ended the subscription: %s", message.Header.Get("Description"))
	case message.Reply != "": // a flow control request; every earlier message is in the buffer
		return message.Respond(nil)
	case message.Header.Get("Nats-Last-Consumer") != strconv.FormatUint(s.deliveryCount, 10):
		return ErrMissedDelivery
	case stalledReply != "":
		message.Reply = stalledReply
		return message.Respond(nil)
	default:
		s.buffer.Idle = true
		return nil
	}
}

type messageMetadata struct{ streamSequence, consumerSequence, timestamp, pendingCount uint64 }

// parseMetadata reads $JS.ACK.….<consumer>.<deliveries>.<stream sequence>.<consumer sequence>.<timestamp>.<pending>.
// It runs for every message, and the library's parser allocates.
func parseMetadata(replySubject, consumerName string) messageMetadata {
	_, suffix, _ := strings.Cut(replySubject, consumerName)
	var tokens [5]uint64
	tokenIndex := 0
	for i := 1; i < len(suffix) && tokenIndex < len(tokens); i++ {
		if suffix[i] == '.' {
			tokenIndex++
		} else {
			tokens[tokenIndex] = tokens[tokenIndex]*10 + uint64(suffix[i]-'0')
		}
	}
	return messageMetadata{
		streamSequence:   tokens[1],
		consumerSequence: tokens[2],
		timestamp:        tokens[3],
		pendingCount:     tokens[4],
	}
}
