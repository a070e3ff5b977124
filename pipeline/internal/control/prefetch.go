package control

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Fewer than minPrefetchCount messages are faster to get one by one than through a consumer.
	minPrefetchCount    = 32
	prefetchBatchCount  = 5000
	prefetchIdleTimeout = 10 * time.Second
)

// prefetchedMessages is the commands and barrier offsets after some sequence of the control stream.
type prefetchedMessages struct {
	commands []*jetstream.RawStreamMsg // oldest first
	barriers map[string][]byte         // the last message of each subject
}

// prefetchMessages reads the rest of the stream in bulk, if lastSequence is far ahead of the cached commands.
func (l *Log) prefetchMessages(ctx context.Context, lastSequence uint64) (*prefetchedMessages, error) {
	prefetched := &prefetchedMessages{}
	if lastSequence < l.cache.lastSequence+minPrefetchCount {
		return prefetched, nil
	}
	consumer, err := l.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       l.cache.lastSequence + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: prefetchIdleTimeout,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return nil, err
	}
	// After a failure the server deletes the consumer at its InactiveThreshold.
	defer func() { _ = l.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()

	prefetched.barriers = map[string][]byte{}
	var receivedCount uint64
	for pendingCount := uint64(1); pendingCount > 0; {
		batch, err := consumer.FetchNoWait(prefetchBatchCount)
		if err != nil {
			return nil, err
		}
		previousCount := receivedCount
		for message := range batch.Messages() {
			metadata, err := message.Metadata()
			if err != nil {
				return nil, err
			}
			receivedCount++
			if metadata.Sequence.Consumer != receivedCount {
				return nil, fmt.Errorf("reading the control stream: delivery %d was lost", receivedCount)
			}
			pendingCount = metadata.NumPending
			l.addPrefetched(prefetched, message, metadata)
		}
		if err := cmp.Or(batch.Error(), ctx.Err()); err != nil {
			return nil, err
		}
		if receivedCount == previousCount {
			// A barrier offset may have a later message, so a partial result is unusable.
			return &prefetchedMessages{}, nil
		}
	}
	return prefetched, nil
}

func (l *Log) addPrefetched(prefetched *prefetchedMessages, message jetstream.Msg, metadata *jetstream.MsgMetadata) {
	switch subject := strings.TrimPrefix(message.Subject(), l.subjectPrefix); {
	case subject == commandSubject:
		prefetched.commands = append(prefetched.commands,
			&jetstream.RawStreamMsg{Sequence: metadata.Sequence.Stream, Time: metadata.Timestamp, Data: message.Data()})
	case strings.HasPrefix(subject, barrierSubjectPrefix):
		prefetched.barriers[message.Subject()] = message.Data()
	}
}

// getNextCommandMessage returns the first command after the cached ones.
func (l *Log) getNextCommandMessage(
	ctx context.Context, prefetched *prefetchedMessages,
) (*jetstream.RawStreamMsg, error) {
	if len(prefetched.commands) == 0 {
		return l.fetchCommandMessageFrom(ctx, l.cache.lastSequence+1)
	}
	message := prefetched.commands[0]
	prefetched.commands = prefetched.commands[1:]
	return message, nil
}
