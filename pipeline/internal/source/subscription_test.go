package source

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

func TestMetadataIsParsedFromBothReplySubjectFormats(t *testing.T) {
	expected := messageMetadata{streamSequence: 42, consumerSequence: 7, timestamp: 1700, pendingCount: 3}
	require.Equal(t, expected, parseMetadata("$JS.ACK.events.reader.1.42.7.1700.3", "reader"))
	require.Equal(t, expected, parseMetadata("$JS.ACK.domain.hash.events.reader.1.42.7.1700.3.token", "reader"))
}

func TestASkippedConsumerSequenceIsAMissedDelivery(t *testing.T) {
	subscription := &Subscription{consumerName: "reader"}
	require.NoError(t, subscription.bufferMessage(&nats.Msg{Reply: "$JS.ACK.events.reader.1.10.1.1700.2"}))
	err := subscription.bufferMessage(&nats.Msg{Reply: "$JS.ACK.events.reader.1.12.3.1700.0"})
	require.ErrorIs(t, err, ErrMissedDelivery)
	require.Len(t, subscription.buffer.Messages, 1)
}
