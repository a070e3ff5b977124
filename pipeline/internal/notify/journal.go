package notify

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

// journal publishes a batch of notifications and moves the cursors, in effect atomically.
//
// It first stores both in one message of the control stream, which fails if another relay has written since. Each
// notification is then published with the sequence that must precede it. Whoever loads the journal next publishes
// those that the stream's last sequence shows to be missing. After an error a journal must be loaded again.
type journal struct {
	js         jetstream.JetStream
	config     *schema.Config
	controlLog *control.Log
	state      *control.RelayState
}

// loadJournal reads the journal, and finishes its batch.
func loadJournal(ctx context.Context, js jetstream.JetStream, config *schema.Config) (*journal, error) {
	controlLog, err := control.Open(ctx, js, config.Namespace)
	if err != nil {
		return nil, err
	}
	state, err := controlLog.LoadRelayState(ctx)
	j := &journal{js: js, config: config, controlLog: controlLog, state: state}
	if err != nil || state.Batch == nil {
		return j, err
	}
	end, err := j.fetchStreamEnd(ctx)
	if err != nil {
		return nil, err
	}
	after := state.Batch.After
	isNewStream := end.StreamID != after.StreamID
	switch {
	case isNewStream && !state.Batch.IsRefused: // the batch was deleted with its stream
		return j, nil
	case isNewStream, end.Sequence < after.Sequence: // the stream has none of the batch
		return j, j.storeBatch(ctx, state.Cursors, state.Batch)
	default:
		return j, j.resumeBatch(ctx, int(end.Sequence-after.Sequence))
	}
}

// resumeBatch publishes the batch from the index first, and keeps the journal's IsRefused current.
func (j *journal) resumeBatch(ctx context.Context, first int) error {
	batch := j.state.Batch
	err := j.publishBatch(ctx, first)
	if err == nil && batch.IsRefused {
		return j.storeCursors(ctx, j.state.Cursors)
	}
	if !natspublish.IsFull(err) || batch.IsRefused && first == 0 {
		return err
	}
	batch.After.Sequence += uint64(first)
	batch.Bodies = batch.Bodies[first:]
	batch.IsRefused = true
	return errors.Join(err, j.controlLog.SaveRelayState(ctx, j.state))
}

// fetchStreamEnd returns the notification stream's last sequence. It creates the stream if it is absent.
func (j *journal) fetchStreamEnd(ctx context.Context) (source.Offset, error) {
	name := setup.GetNotificationStreamName(j.config.Namespace)
	stream, err := source.OpenStream(ctx, j.js, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if err := setup.PrepareNotificationStream(ctx, j.js, j.config); err != nil {
			return source.Offset{}, err
		}
		stream, err = source.OpenStream(ctx, j.js, name)
	}
	if err != nil {
		return source.Offset{}, err
	}
	return source.Offset{StreamID: stream.ID, Sequence: stream.LastSequence}, nil
}

// storeBatch stores batch, and cursors that are past it.
func (j *journal) storeBatch(
	ctx context.Context, cursors map[string]writer.OutboxPosition, batch *control.RelayBatch,
) error {
	end, err := j.fetchStreamEnd(ctx)
	if err != nil {
		return err
	}
	batch.After = end
	batch.IsRefused = false
	j.state.Cursors = cursors
	j.state.Batch = batch
	if err := j.controlLog.SaveRelayState(ctx, j.state); err != nil {
		return err
	}
	return j.publishBatch(ctx, 0)
}

// storeCursors stores cursors, and deletes the finished batch.
func (j *journal) storeCursors(ctx context.Context, cursors map[string]writer.OutboxPosition) error {
	if j.state.Batch == nil && maps.Equal(cursors, j.state.Cursors) {
		return nil
	}
	j.state.Cursors = cursors
	j.state.Batch = nil
	return j.controlLog.SaveRelayState(ctx, j.state)
}

// publishBatch publishes the batch from the index first. The acknowledgement of its last message proves that all are
// stored. That of the first one is awaited too, so that a retry returns the cause of a failure in between.
func (j *journal) publishBatch(ctx context.Context, first int) error {
	batch := j.state.Batch
	for index := first; index < len(batch.Bodies); index++ {
		message := nats.NewMsg(setup.GetNotificationSubject(j.config.Namespace, batch.Rule))
		message.Data = batch.Bodies[index]
		message.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(batch.After.Sequence+uint64(index), 10))
		var err error
		if index == first || index == len(batch.Bodies)-1 {
			_, err = j.js.PublishMsg(ctx, message)
		} else {
			err = j.js.Conn().PublishMsg(message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
