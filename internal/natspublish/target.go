// Package natspublish sends batches of events to a JetStream stream, with retries. The public Publisher and the file
// importer share it.
package natspublish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxBatchBytes is large enough that an fsync is a small part of the cost of storing a message.
	maxBatchBytes  = 1 << 20
	headerBytes    = 256 // reserved, because NATS counts headers in a message's size
	requestTimeout = 5 * time.Second
	minRetryDelay  = 10 * time.Millisecond
	maxRetryDelay  = time.Second
)

// Target is a subject and the stream that stores it.
type Target struct {
	JetStream     jetstream.JetStream
	Subject       string
	Stream        string
	MaxEventBytes int

	retryTimeout time.Duration
}

// NewJetStream returns a client of the JetStream domain, or of the connected server's if domain is empty.
// It makes no call to the server.
func NewJetStream(conn *nats.Conn, domain string) jetstream.JetStream {
	if domain == "" {
		js, _ := jetstream.New(conn) // only an option can fail
		return js
	}
	js, _ := jetstream.NewWithDomain(conn, domain) // only an option or an empty domain can fail
	return js
}

// FindTarget looks up the stream that stores subject. retryTimeout bounds each call of Retry. It defaults to one
// minute, and is capped at half of the stream's duplicate window, after which a retry could be stored twice.
func FindTarget(
	ctx context.Context, js jetstream.JetStream, subject string, retryTimeout time.Duration,
) (*Target, error) {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n") {
			return nil, fmt.Errorf("%w %q: use words joined by dots, with no spaces or wildcards", ErrSubject, subject)
		}
	}
	retryTimeout = cmp.Or(retryTimeout, time.Minute)
	t := &Target{JetStream: js, Subject: subject, retryTimeout: min(retryTimeout, 3*requestTimeout)}
	var stream jetstream.Stream
	err := t.Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = FindStream(ctx, js, subject)
		return err
	})
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	maxMessageBytes := js.Conn().MaxPayload()
	if config.MaxMsgSize > 0 {
		maxMessageBytes = min(maxMessageBytes, int64(config.MaxMsgSize))
	}
	t.Stream = config.Name
	t.MaxEventBytes = int(maxMessageBytes) - headerBytes
	t.retryTimeout = min(retryTimeout, config.Duplicates/2)
	return t, nil
}

// FindStream opens the stream that stores subject.
func FindStream(ctx context.Context, js jetstream.JetStream, subject string) (jetstream.Stream, error) {
	name, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("%w %q: no stream lists it. Check its spelling, or start a worker, which creates "+
			"the stream. If the server maps it to another subject, give that one", ErrSubject, subject)
	} else if err != nil {
		return nil, fmt.Errorf("finding the stream of %s: %w", subject, err)
	}
	return OpenStream(ctx, js, name)
}

// OpenStream returns a handle that reads from the stream's leader, because a replica may be stale.
func OpenStream(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, name)
	if err == nil {
		stream.CachedInfo().Config.AllowDirect = false // nats.go has no option for it
	}
	return stream, err
}

// Fits reports whether event can be added to batch without exceeding the size of a message.
func (t *Target) Fits(batch *Batch, event []byte) bool {
	return batch.Count == 0 || len(batch.Lines)+len(event) <= min(maxBatchBytes, t.MaxEventBytes)
}

// Send makes one attempt to store a message, on any subject.
func (t *Target) Send(ctx context.Context, message *nats.Msg) (*jetstream.PubAck, error) {
	// nats.go would buffer the message, and send it whenever it reconnects.
	if t.JetStream.Conn().IsReconnecting() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, min(requestTimeout, max(t.retryTimeout/4, time.Second)))
	defer cancel()
	return t.JetStream.PublishMsg(ctx, message, jetstream.WithRetryAttempts(0))
}

// Retry calls operation until it succeeds or fails permanently. After the retry timeout it returns ErrUnavailable.
func (t *Target) Retry(ctx context.Context, operation func(context.Context) error) error {
	// The duplicate window follows the wall clock, whereas the monotonic clock stops while the host is suspended.
	deadline := time.Now().Round(0).Add(t.retryTimeout)
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := operation(ctx)
		if IsFull(err) {
			return fmt.Errorf("%w: %s takes no more (%w): free some disk, "+
				"or raise source.max_bytes or the server's limit", ErrFull, t.Stream, err)
		}
		if !isTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w on %s for %s (%w): check that it is up, and that its disk has free space",
				ErrUnavailable, t.Subject, t.retryTimeout, err)
		}
	}
}
