package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema/event"
)

// maxBatchBytes keeps a batch and its decoded events within a core's cache.
const maxBatchBytes = 128 << 10

// commandLoader returns the commands of the namespace whose ID is above afterID, oldest first.
type commandLoader func(ctx context.Context, afterID int64) ([]*control.Command, error)

// messageSource is the part of *source.Subscription that a batcher uses.
type messageSource interface {
	Ready() <-chan struct{}
	Take(spare []event.Message) (source.Delivery, error)
}

// batcher splits a subscription into batches. It ends a batch at the barrier of each command that a writer needs,
// and attaches the gaps and high watermarks that the batch reaches.
type batcher struct {
	stream         *source.Stream
	subscription   messageSource
	loadCommands   commandLoader
	needsCommand   func(*writer.Command) bool
	highWatermarks <-chan *source.HighWatermark
	emit           func(*batch) error

	position          store.Position
	current           *batch
	pendingCommands   []*control.Command      // not yet emitted
	pendingWatermarks []*source.HighWatermark // not yet reached
	commandsKnownUpTo uint64                  // every command that belongs before this sequence has been loaded
	nextBarrier       uint64                  // of pendingCommands[0]
	previous          event.Message           // the last message added, with the timestamp that orders it
	spareMessages     []event.Message
}

// run emits batches until ctx ends, and then returns nil.
func (b *batcher) run(ctx context.Context) error {
	heartbeatTimer := time.NewTimer(source.HeartbeatTimeout)
	defer heartbeatTimer.Stop()
	ready := b.subscription.Ready()
	b.current = newBatch()
	for {
		var watermark *source.HighWatermark
		select {
		case <-ctx.Done():
			return nil
		case watermark = <-b.highWatermarks:
		case <-ready:
			heartbeatTimer.Reset(source.HeartbeatTimeout)
		case <-heartbeatTimer.C:
			if len(ready) > 0 { // the timer expired while emit was blocked
				continue
			}
			return fmt.Errorf("the stream %s sent no message or heartbeat for %s", b.stream.Name,
				source.HeartbeatTimeout)
		}
		err := b.processDelivery(ctx, watermark)
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
	}
}

// processDelivery emits all messages that have arrived. watermark is a new high watermark, or nil.
func (b *batcher) processDelivery(ctx context.Context, watermark *source.HighWatermark) error {
	delivery, err := b.subscription.Take(b.spareMessages)
	b.spareMessages = delivery.Messages
	if err != nil {
		return err
	}
	if watermark != nil {
		b.pendingWatermarks = append(b.pendingWatermarks, watermark)
	}
	if err := b.refreshCommands(ctx, delivery.Messages, watermark); err != nil {
		return err
	}
	now, err := source.ReadHostClock()
	if err != nil {
		return err
	}
	maxTimestamp := now.Add(source.MaxClockLead).UnixNano()
	for _, message := range delivery.Messages {
		if message.Stored > maxTimestamp {
			return b.newTimestampError(message)
		}
		if message.Sequence <= b.position.Sequence {
			return source.ErrMissedDelivery
		}
		sharesTimestamp := message.Stored == b.position.Stored
		if err := b.advanceTo(message.Sequence-1, message.Received()); err != nil {
			return err
		}
		b.addMessage(message, sharesTimestamp)
	}
	if delivery.Idle {
		if err := b.skipDeletedTail(ctx); err != nil {
			return err
		}
	}
	if err := b.advanceTo(b.position.Sequence, 0); err != nil {
		return err
	}
	b.attachHighWatermark()
	content := &b.current.content
	content.AtEnd = delivery.AtEnd
	if len(delivery.Messages) > 0 || content.HighWatermark != nil || content.Gaps != nil || content.AtEnd {
		return b.flushBatch()
	}
	return nil
}

// addMessage moves the position to message, and adds it to the current batch unless the subscription filtered it out.
//
// Events are ordered by their message's timestamp plus their index. The messages of an atomic batch share a
// timestamp, so each of them is given the nanosecond after the last event of the one before.
func (b *batcher) addMessage(message event.Message, sharesTimestamp bool) {
	b.position.Sequence = message.Sequence
	b.position.Stored = message.Stored
	if sharesTimestamp {
		message.Stored = max(message.Stored, b.previous.Stored+int64(event.CountEvents(b.previous.Data)))
	}
	b.previous = message
	if message.Subject != "" {
		b.current.content.AddMessage(message)
	}
}

// newTimestampError stops the worker at a message whose timestamp would expire periods and ids before their time.
func (b *batcher) newTimestampError(message event.Message) error {
	return fmt.Errorf("%w: message %d of the stream %s has the timestamp %s, which is in the future. "+
		"If this host's clock is right, that of NATS was wrong: publish the message again, "+
		"delete it with `nats stream rmm`, and run `worker accept-gap`",
		setup.ErrSetup, message.Sequence, b.stream.Name, time.Unix(0, message.Stored).UTC().Format(time.RFC3339))
}

func (b *batcher) setPendingCommands(commands []*control.Command) {
	b.pendingCommands = commands
	if len(commands) > 0 {
		b.nextBarrier = commands[0].GetBarrierSequence(b.stream)
	}
}

// refreshCommands loads the commands after a new high watermark, and whenever one could belong among messages.
// It must be called after the messages were received: see control.Log.LoadCommands.
func (b *batcher) refreshCommands(
	ctx context.Context, messages []event.Message, watermark *source.HighWatermark,
) error {
	var lastSequence uint64
	if len(messages) > 0 {
		lastSequence = messages[len(messages)-1].Sequence
	}
	if watermark != nil {
		lastSequence = max(lastSequence, watermark.LastSequence)
	} else if lastSequence <= b.commandsKnownUpTo {
		return nil
	}
	commands, err := b.loadCommands(ctx, b.position.Command)
	b.setPendingCommands(commands)
	b.commandsKnownUpTo = max(b.commandsKnownUpTo, lastSequence)
	return err
}

// advanceTo moves the position to sequence. Any sequences that it skips are a gap that ends at gapEndTime.
// It then emits a batch for each needed command whose barrier it has reached, and the current batch if it is full.
func (b *batcher) advanceTo(sequence uint64, gapEndTime int64) error {
	if sequence > b.position.Sequence {
		gap := source.SequenceGap{First: b.position.Sequence + 1, Last: sequence, EndTime: gapEndTime}
		gap.IsAllowed = b.stream.AllowDeletes
		b.current.content.Gaps = append(b.current.content.Gaps, gap)
		b.position.Sequence = sequence
		b.position.Stored = 0
	}
	for len(b.pendingCommands) > 0 && b.nextBarrier <= sequence {
		command := b.pendingCommands[0]
		b.setPendingCommands(b.pendingCommands[1:])
		b.position.Command = command.GetID()
		if !b.needsCommand(&command.Body) {
			continue
		}
		b.current.command = command
		if err := b.flushBatch(); err != nil {
			return err
		}
	}
	if b.current.content.Bytes >= maxBatchBytes {
		return b.flushBatch()
	}
	return nil
}

// skipDeletedTail advances to the oldest pending high watermark, if the stream no longer holds any message after
// the position. No later message would reveal that gap.
func (b *batcher) skipDeletedTail(ctx context.Context) error {
	if len(b.pendingWatermarks) == 0 {
		return nil
	}
	watermark := b.pendingWatermarks[0]
	if watermark.LastSequence <= b.position.Sequence {
		return nil
	}
	next, err := b.stream.FetchMessageFrom(ctx, b.position.Sequence+1)
	if err != nil || next != nil || time.Since(watermark.FetchedAt) < source.HeartbeatInterval {
		return err
	}
	return b.advanceTo(watermark.LastSequence, watermark.ServerTime.UnixMicro())
}

// attachHighWatermark gives the current batch the latest high watermark that the position has reached.
func (b *batcher) attachHighWatermark() {
	for len(b.pendingWatermarks) > 0 && b.pendingWatermarks[0].LastSequence <= b.position.Sequence {
		b.current.content.HighWatermark = b.pendingWatermarks[0]
		b.pendingWatermarks = b.pendingWatermarks[1:]
	}
}

func (b *batcher) flushBatch() error {
	full := b.current
	full.content.End = b.position
	b.current = newBatch()
	return b.emit(full)
}
