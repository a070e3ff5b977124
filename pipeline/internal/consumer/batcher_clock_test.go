package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema/event"
)

func TestAMessageFromTheFutureStopsTheBatcherBeforeItIsEmitted(t *testing.T) {
	message := event.Message{Subject: "events", Sequence: 1, Stored: time.Now().AddDate(0, 2, 0).UnixNano()}
	b := &batcher{
		stream:       &source.Stream{Name: "events"},
		subscription: fakeSubscription{delivery: source.Delivery{Messages: []event.Message{message}}},
		loadCommands: func(context.Context, int64) ([]*control.Command, error) { return nil, nil },
		current:      newBatch(),
	}
	err := b.processDelivery(t.Context(), nil)
	require.ErrorIs(t, err, setup.ErrSetup)
	require.ErrorContains(t, err, "message 1 of the stream events")
	require.Zero(t, b.position)
}
