package consumer

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	maxDecoderCount = 8 // more would only wait for the goroutine that looks up the names
	queueLength     = 16
)

// reader is one subscription to a stream, with the goroutines of the stages that process it.
type reader struct {
	js           jetstream.JetStream
	log          zerolog.Logger
	stream       *source.Stream
	subjects     []string // source.subjects
	loadCommands commandLoader
	layout       *event.Layout
	pool         *batchPool
	ledgerStage  *ledgerStage // nil if events have no id
	fanOut       *fanOut

	checkpoints    []*store.Checkpoint // as stored when the session began, the ledger's included
	highWatermarks chan *source.HighWatermark
}

// setHighWatermark replaces any high watermark that the batcher has not yet received. It has one caller at a time.
func (r *reader) setHighWatermark(watermark *source.HighWatermark) {
	select {
	case <-r.highWatermarks:
	default:
	}
	r.highWatermarks <- watermark
}

// run reads until readCtx ends. It then commits what it has read, unless ctx ends first.
func (r *reader) run(ctx, readCtx context.Context) error {
	decoders, err := newDecoders(r.layout)
	if err != nil {
		return err
	}
	start, err := r.stream.FindResumePosition(readCtx, r.getStartPosition())
	if err != nil {
		return err
	}
	subscription, err := r.stream.Subscribe(readCtx, r.js.Conn(), start.Sequence, r.subjects, r.layout.ReadsHeaders())
	if err != nil {
		return err
	}
	defer subscription.Close()
	// The check follows the subscription: if the server restarts between the two, the subscription fails.
	if err := r.checkContinuity(readCtx); err != nil {
		return err
	}
	r.log.Info().Str("stream", r.stream.Name).Uint64("after", start.Sequence).Uint64("end", r.stream.LastSequence).
		Msg("reading")

	// Each batch enters both queues. The decoders work in any order, and the next stage keeps the stream's order.
	decodeQueue := make(chan *batch, queueLength)
	orderedQueue := make(chan *batch, queueLength)
	group, ctx := errgroup.WithContext(ctx)
	for _, decoder := range decoders {
		group.Go(func() error {
			r.decodeBatches(decoder, decodeQueue)
			return nil
		})
	}
	producer := &batcher{
		stream:         r.stream,
		subscription:   subscription,
		loadCommands:   r.loadCommands,
		needsCommand:   r.fanOut.needsCommand,
		highWatermarks: r.highWatermarks,
		position:       start,
		emit: func(b *batch) error {
			b.decodedBytes = max(r.layout.EstimateDecodedBytes(b.content.Data.Messages), b.content.Data.Bytes())
			if err := r.pool.reserveMemory(ctx, b); err != nil {
				return err
			}
			b.decoded.Add(1)
			decodeQueue <- b
			return sendBatch(ctx, orderedQueue, b)
		},
	}
	group.Go(func() error {
		defer close(orderedQueue)
		defer close(decodeQueue)
		batcherCtx, cancel := withStop(readCtx, ctx)
		defer cancel()
		return producer.run(batcherCtx)
	})

	aggregateQueue := orderedQueue
	if r.ledgerStage != nil {
		aggregateQueue = make(chan *batch, maxGroupLength)
		group.Go(func() error {
			defer close(aggregateQueue)
			return r.ledgerStage.run(ctx, orderedQueue, aggregateQueue)
		})
	}
	r.fanOut.start(ctx, group, aggregateQueue, r.pool.releaseBatch)
	return group.Wait()
}

func newDecoders(layout *event.Layout) ([]*event.Decoder, error) {
	var decoders []*event.Decoder
	for range min(maxDecoderCount, runtime.GOMAXPROCS(0)) {
		decoder, err := event.NewDecoder(layout)
		if err != nil {
			return nil, err
		}
		decoders = append(decoders, decoder)
	}
	return decoders, nil
}

func (r *reader) decodeBatches(decoder *event.Decoder, in <-chan *batch) {
	for b := range in {
		decoder.Decode(&b.content.Data)
		if r.stream.IsExternal && len(r.subjects) == 0 {
			redactNonEvents(b.content.Data.Events)
		}
		b.decoded.Done()
	}
}

var errNotAnEvent = errors.New("not a JSON object; its bytes are not stored, as it may belong to another " +
	"application: list the subjects of events in source.subjects")

// redactNonEvents keeps the text of other applications' messages out of the recorded rejections.
func redactNonEvents(events []event.Event) {
	for i := range events {
		if e := &events[i]; e.Outcome == event.Invalid && !strings.HasPrefix(e.Raw, "{") {
			e.Raw = ""
			e.Cause = errNotAnEvent
		}
	}
}

// getStartPosition returns the lowest sequence and the lowest command ID among the checkpoints.
func (r *reader) getStartPosition() store.Position {
	start := store.Position{StreamID: r.stream.ID, Sequence: math.MaxUint64, Command: math.MaxInt64}
	for _, checkpoint := range r.checkpoints {
		start.Command = min(start.Command, checkpoint.Command)
		if checkpoint.Sequence < start.Sequence {
			start.Sequence = checkpoint.Sequence
			start.Stored = checkpoint.Stored
		}
	}
	return start
}

// checkContinuity returns a *source.LossError unless the stream, as it is now, continues from every checkpoint.
func (r *reader) checkContinuity(ctx context.Context) error {
	current, err := source.OpenStream(ctx, r.js, r.stream.Name)
	if err != nil {
		return err
	}
	if current.ID != r.stream.ID {
		return source.ErrStreamChanged
	}
	current.AllowDeletes = r.stream.AllowDeletes
	type checkKey struct{ sequence, acceptedGapEnd uint64 }
	checked := map[checkKey]bool{}
	for _, checkpoint := range r.checkpoints {
		key := checkKey{checkpoint.Sequence, checkpoint.AcceptedGapEnd}
		if checked[key] {
			continue
		}
		if err := current.CheckContinuity(ctx, checkpoint); err != nil {
			return err
		}
		checked[key] = true
	}
	return nil
}
