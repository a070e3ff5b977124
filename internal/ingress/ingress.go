// Package ingress stores the events that clients send through a worker, by HTTP or in a submit request.
package ingress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// KeyHeader is the header whose value identifies a request among its retries.
	KeyHeader = "Idempotency-Key"
	// MaxKeyBytes is the longest value of KeyHeader.
	MaxKeyBytes = 255
	// StoreTimeout bounds the wait for JetStream's acknowledgement.
	StoreTimeout = 5 * time.Second

	// messageIDPrefix keeps keys apart from the message ids of other publishers.
	messageIDPrefix = "key:"
)

// Errors that a caller can test for with errors.Is, beside usage.Err and natspublish.ErrFull. Nothing was stored.
var (
	ErrTooLarge  = errors.New("the request is too large")
	ErrKeyReused = errors.New("the " + KeyHeader + " was used for a request with other content")
	ErrBusy      = errors.New("too many requests are in progress")
)

var lineBreakReplacer = strings.NewReplacer("\r", " ", "\n", " ")

// Stored is a message that a stream has stored.
type Stored struct {
	Stream  string
	Message event.Message
	// IsDuplicate means that an earlier request with the same key stored the message.
	IsDuplicate bool
	// HasTimestamp means that Message.Stored is the stream's timestamp, and not an estimate.
	HasTimestamp bool
}

// Publisher stores the events of requests. It is safe for concurrent use.
type Publisher struct {
	js             jetstream.JetStream
	streams        []string
	fieldHeaders   []string // those that the configuration reads, in lower case
	resolveSubject func(context.Context) (string, error)
	subject        atomic.Pointer[string]
	coalescer      *coalescer // nil if the configuration reads $event_index, which coalescing would change
}

// NewPublisher returns a publisher to the subject that resolveSubject returns. It makes no call to a server.
func NewPublisher(
	js jetstream.JetStream, config *schema.Config, resolveSubject func(context.Context) (string, error),
) *Publisher {
	p := &Publisher{
		js: js, streams: config.Streams(), fieldHeaders: config.ListHeaders(), resolveSubject: resolveSubject,
	}
	if !config.ReadsEventIndex() {
		p.coalescer = newCoalescer(func(ctx context.Context, data []byte) (Stored, error) {
			return p.publishMessage(ctx, data, nil)
		})
	}
	return p
}

// GetMaxMessageBytes returns the NATS server's limit on a message, including its headers.
func (p *Publisher) GetMaxMessageBytes() int { return int(p.js.Conn().MaxPayload()) }

// Publish returns once a stream has stored data as one message, with those of the request's headers that may be fields.
// After an error that this package does not define, the message may have been stored.
func (p *Publisher) Publish(ctx context.Context, data []byte, requestHeader map[string][]string) (Stored, error) {
	header, err := p.selectHeaders(requestHeader)
	if err != nil {
		return Stored{}, err
	}
	return p.publishMessage(ctx, data, header)
}

// PublishShared is Publish, except that a small event with no headers may share its message with other requests'.
func (p *Publisher) PublishShared(ctx context.Context, data []byte, requestHeader map[string][]string) (Stored, error) {
	header, err := p.selectHeaders(requestHeader)
	if err != nil {
		return Stored{}, err
	}
	if header == nil && p.coalescer != nil && canCoalesce(data) {
		return p.coalescer.publishEvent(ctx, data)
	}
	return p.publishMessage(ctx, data, header)
}

func (p *Publisher) publishMessage(ctx context.Context, data []byte, header nats.Header) (Stored, error) {
	// nats.go would buffer the message, and send it whenever it reconnects.
	if !p.js.Conn().IsConnected() {
		return Stored{}, fmt.Errorf("%w; nothing was stored", nats.ErrDisconnected)
	}
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	subject, err := p.getSubject(ctx)
	if err != nil {
		return Stored{}, err
	}
	ack, err := p.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: header, Data: data})
	if err != nil {
		return Stored{}, p.explainFailure(err)
	}
	if !slices.Contains(p.streams, ack.Stream) {
		return Stored{}, fmt.Errorf("%s goes to the stream %s, which no view reads: check source.subject",
			subject, ack.Stream)
	}
	stored := Stored{Stream: ack.Stream, IsDuplicate: ack.Duplicate, Message: event.Message{
		Subject: subject, Header: header, Data: data, Sequence: ack.Sequence, Stored: time.Now().UnixNano(),
	}}
	if ack.Duplicate {
		err = p.loadOriginal(ctx, &stored)
	}
	return stored, err
}

func (p *Publisher) getSubject(ctx context.Context) (string, error) {
	if cached := p.subject.Load(); cached != nil {
		return *cached, nil
	}
	subject, err := p.resolveSubject(ctx)
	if err != nil {
		// Not wrapped: a usage error here is the operator's, and not the client's.
		return "", errors.New(err.Error() + "; nothing was stored")
	}
	p.subject.Store(&subject)
	return subject, nil
}

// selectHeaders returns the headers of the message, with names in lower case, or nil if it has none.
func (p *Publisher) selectHeaders(requestHeader map[string][]string) (nats.Header, error) {
	var header nats.Header
	setHeader := func(name string, values []string) {
		if header == nil {
			header = nats.Header{}
		}
		for _, value := range values {
			header.Add(name, normalizeHeaderValue(value))
		}
	}
	for name, values := range requestHeader {
		if strings.EqualFold(name, KeyHeader) {
			if len(values) != 1 || values[0] == "" || len(values[0]) > MaxKeyBytes {
				return nil, usage.Errorf("%s must be one value of 1 to %d bytes", KeyHeader, MaxKeyBytes)
			}
			setHeader(jetstream.MsgIDHeader, []string{messageIDPrefix + values[0]})
		}
		if name = strings.ToLower(name); p.isForwarded(name) {
			setHeader(name, values)
		}
	}
	return header, nil
}

// normalizeHeaderValue returns value as nats.go sends it, so that Stored.Message equals the stored message.
func normalizeHeaderValue(value string) string {
	return lineBreakReplacer.Replace(textproto.TrimString(value))
}

// isForwarded is false for credentials and for the headers that control JetStream, whatever the configuration reads.
func (p *Publisher) isForwarded(name string) bool {
	if strings.HasPrefix(name, "ce-") {
		return true
	}
	isReserved := strings.HasPrefix(name, "nats-") || strings.HasSuffix(name, "authorization") || name == "cookie"
	return !isReserved && slices.Contains(p.fieldHeaders, name)
}

func (p *Publisher) explainFailure(err error) error {
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%w: NATS takes %d bytes in a message, including its headers",
			ErrTooLarge, p.GetMaxMessageBytes())
	case natspublish.IsOverMaxMessageSize(err):
		return fmt.Errorf("%w for the stream's max_msg_size", ErrTooLarge)
	case natspublish.IsOverMaxHeaderSize(err):
		return fmt.Errorf("%w: JetStream takes 64 KiB of headers, which include a CloudEvent's attributes", ErrTooLarge)
	case natspublish.IsFull(err):
		return fmt.Errorf("storing the event: %w: %w", natspublish.ErrFull, err)
	default:
		return fmt.Errorf("storing the event: %w", err)
	}
}

// loadOriginal replaces stored.Message with the message of the first request that had the same key. JetStream
// compares only the key, so this returns ErrKeyReused if that message has another body, ce-source or ce-id.
func (p *Publisher) loadOriginal(ctx context.Context, stored *Stored) error {
	stream, err := natspublish.OpenStream(ctx, p.js, stored.Stream)
	if err != nil {
		return err
	}
	original, err := stream.GetMsg(ctx, stored.Message.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil // it has been trimmed
	}
	if err != nil {
		return err
	}
	retryHeader := nats.Header(stored.Message.Header)
	isSameHeader := func(name string) bool { return original.Header.Get(name) == retryHeader.Get(name) }
	if !bytes.Equal(original.Data, stored.Message.Data) || !isSameHeader("ce-source") || !isSameHeader("ce-id") {
		return fmt.Errorf("%w; nothing was stored", ErrKeyReused)
	}
	stored.Message.Subject = original.Subject
	stored.Message.Header = original.Header
	stored.Message.Stored = original.Time.UnixNano()
	stored.HasTimestamp = true
	return nil
}
