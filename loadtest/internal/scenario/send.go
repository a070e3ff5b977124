package scenario

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// maxPendingBytes limits unacknowledged messages to far less than the amount at which the server rejects them.
const maxPendingBytes = 16 << 20

// asyncPublisher publishes without waiting for each acknowledgement.
type asyncPublisher struct {
	js           jetstream.JetStream
	pending      []jetstream.PubAckFuture
	pendingBytes int
}

func (p *asyncPublisher) publish(ctx context.Context, message *nats.Msg) error {
	ack, err := p.js.PublishMsgAsync(message, jetstream.WithStallWait(time.Minute))
	if err != nil {
		return err
	}
	p.pending = append(p.pending, ack)
	p.pendingBytes += len(message.Data)
	return p.waitForAcks(ctx, maxPendingBytes)
}

// waitForAcks returns once at most maxBytes are unacknowledged.
func (p *asyncPublisher) waitForAcks(ctx context.Context, maxBytes int) error {
	for p.pendingBytes > maxBytes {
		select {
		case <-p.pending[0].Ok():
			p.pendingBytes -= len(p.pending[0].Msg().Data)
			p.pending = p.pending[1:]
		case err := <-p.pending[0].Err():
			return fmt.Errorf("publishing: %w", err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func getSubject(env *testenv.Env, stream int) string {
	return env.Subject(env.Config.Streams()[stream])
}

func encodeMessage(env *testenv.Env, message workload.Message) *nats.Msg {
	return &nats.Msg{Subject: getSubject(env, message.Stream), Header: message.Header(), Data: message.Body()}
}

// PublishAll stores a workload as fast as NATS accepts it.
func PublishAll(ctx context.Context, env *testenv.Env, spec workload.Spec) error {
	return PublishAsync(ctx, env, spec, func(workload.Message) error { return ctx.Err() })
}

// PublishAsync stores a workload, and calls before ahead of publishing each message.
func PublishAsync(
	ctx context.Context,
	env *testenv.Env,
	spec workload.Spec,
	before func(workload.Message) error,
) error {
	publisher := asyncPublisher{js: env.JetStream}
	for message := range spec.Messages() {
		encoded := encodeMessage(env, message)
		if err := before(message); err != nil {
			return err
		}
		if err := publisher.publish(ctx, encoded); err != nil {
			return err
		}
	}
	return publisher.waitForAcks(ctx, 0)
}

// PublishLines stores eventCount events as JSON Lines, in messages of about messageBytes. appendEvent appends the
// JSON of the event with the given index to dst.
func PublishLines(
	ctx context.Context, env *testenv.Env, eventCount, messageBytes int, appendEvent func(dst []byte, index int) []byte,
) error {
	publisher := asyncPublisher{js: env.JetStream}
	for index := 0; index < eventCount; {
		body := make([]byte, 0, messageBytes+4096)
		for ; index < eventCount && len(body) < messageBytes; index++ {
			body = append(appendEvent(body, index), '\n')
		}
		if err := publisher.publish(ctx, &nats.Msg{Subject: getSubject(env, 0), Data: body}); err != nil {
			return err
		}
	}
	return publisher.waitForAcks(ctx, 0)
}

// TryPublish makes one attempt to store a message. A retry is idempotent, because the message has a NATS message id.
func TryPublish(ctx context.Context, env *testenv.Env, message workload.Message) error {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	messageID := jetstream.WithMsgID("message-" + strconv.Itoa(message.Number))
	_, err := env.JetStream.PublishMsg(ctx, encodeMessage(env, message), messageID)
	return err
}

// PublishWithRetry stores a message and its command, retrying through an outage.
func PublishWithRetry(ctx context.Context, env *testenv.Env, message workload.Message) error {
	err := testenv.WaitUntil(ctx, "NATS to store a message", func() error { return TryPublish(ctx, env, message) })
	if err != nil || message.Command == nil {
		return err
	}
	return testenv.RetryRequest(ctx, "NATS to store a command", func(ctx context.Context) error {
		return message.Command.Send(ctx, admin.New(admin.Options{Config: env.Config, NATS: env.NATS, Redis: env.Redis}))
	})
}
