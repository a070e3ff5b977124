package consumer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
	"github.com/tallyline/tallyline/schema/event"
)

// fakeSubscription has one delivery, and then sends nothing.
type fakeSubscription struct {
	ready    wakeup.Signal
	delivery source.Delivery
}

func (s fakeSubscription) Ready() <-chan struct{}                        { return s.ready }
func (s fakeSubscription) Take([]event.Message) (source.Delivery, error) { return s.delivery, nil }

func TestTheBatcherSplitsAtABarrierReportsAGapAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subscription := fakeSubscription{ready: wakeup.NewSignal()}
		subscription.delivery.Messages = []event.Message{{Sequence: 1}, {Sequence: 2}, {Sequence: 3}, {Sequence: 6}}
		subscription.ready.Notify()
		command := &control.Command{
			Body:           writer.Command{Stored: 9},
			BarrierOffsets: map[string]source.Offset{"events": {StreamID: "id", Sequence: 2}},
		}
		unneeded := &control.Command{Body: writer.Command{Stored: 8}}
		var batches []*batch
		b := &batcher{
			stream:       &source.Stream{Name: "events", ID: "id"},
			subscription: subscription,
			loadCommands: func(context.Context, int64) ([]*control.Command, error) {
				return []*control.Command{unneeded, command}, nil
			},
			needsCommand: func(body *writer.Command) bool { return body == &command.Body },
			emit: func(emitted *batch) error {
				batches = append(batches, emitted)
				return nil
			},
		}
		start := time.Now()
		require.ErrorContains(t, b.run(t.Context()), "no message or heartbeat")
		require.Equal(t, source.HeartbeatTimeout, time.Since(start))

		require.Len(t, batches, 2)
		require.Same(t, command, batches[0].command)
		require.Equal(t, store.Position{Sequence: 2, Command: 9}, batches[0].content.End)
		require.Equal(t, []source.SequenceGap{{First: 4, Last: 5}}, batches[1].content.Gaps)
		require.Equal(t, store.Position{Sequence: 6, Command: 9}, batches[1].content.End)
	})
}

func TestTheLedgerStageWaitsForMoreBatchesOnlyDuringABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stage := &ledgerStage{maxGroupBytes: 1 << 20}
		for atEnd, expected := range map[bool]time.Duration{false: groupTimeout, true: 0} {
			queue := make(chan *batch, 1)
			queue <- &batch{content: source.Batch{AtEnd: atEnd}}
			start := time.Now()
			require.Len(t, stage.collectGroup(&batch{}, queue), 2)
			require.Equal(t, expected, time.Since(start))
		}
	})
}
