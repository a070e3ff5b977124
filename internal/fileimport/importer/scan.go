package importer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
)

const (
	scanPageSize = 5000 // headers in one fetch
	// maxDirectScan is the number of messages up to which fetching each is faster than creating a consumer.
	maxDirectScan = 16
)

// recoverProgress returns saved, advanced past the messages that its attempt stored after saving it.
func recoverProgress(ctx context.Context, target *natspublish.Target, saved checkpoint) (checkpoint, error) {
	if saved.isFinished() {
		return saved, nil
	}
	if saved.Subject != target.Subject {
		return saved, fmt.Errorf("%w on %s: it was going to %s", ErrCannotResume, target.Subject, saved.Subject)
	}
	if saved.Stream != target.Stream {
		return saved, fmt.Errorf("%w: it was going to the stream %s", ErrCannotResume, saved.Stream)
	}
	stream, err := natspublish.OpenStream(ctx, target.JetStream, target.Stream)
	if err != nil {
		return saved, err
	}
	if err := checkStreamTail(ctx, stream, saved); err != nil {
		return saved, err
	}
	progress, err := scanStream(ctx, stream, saved)
	if err == nil && !progress.isFinished() && stream.CachedInfo().State.FirstSeq > progress.Sequence+1 {
		return saved, fmt.Errorf("%w: %s has since been trimmed or purged", ErrCannotResume, target.Stream)
	}
	return progress, err
}

// checkStreamTail fails if the stream was recreated or lost its tail, in which case it reuses sequences.
func checkStreamTail(ctx context.Context, stream jetstream.Stream, saved checkpoint) error {
	state := stream.CachedInfo().State
	lostTail := state.LastSeq < saved.Sequence
	if !lostTail && saved.Stored > saved.Start && saved.Sequence >= state.FirstSeq {
		last, err := stream.GetMsg(ctx, saved.Sequence)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		lostTail = err != nil || !saved.ownsMessage(last.Header)
	}
	if lostTail {
		return fmt.Errorf("%w: %s has since been recreated, or has lost messages", ErrCannotResume, saved.Stream)
	}
	return nil
}

// scanStream advances progress past its attempt's messages, up to the stream's end. It does not filter by subject,
// because a subject transform stores a message under another subject than the one it was sent to.
func scanStream(ctx context.Context, stream jetstream.Stream, progress checkpoint) (checkpoint, error) {
	end := stream.CachedInfo().State.LastSeq
	if end <= progress.Sequence+maxDirectScan {
		return scanWithoutConsumer(ctx, stream, progress)
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: progress.Sequence + 1,
		HeadersOnly: true, AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return progress, err
	}
	defer stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) //nolint:errcheck // it expires anyway

	var receivedCount uint64
	for {
		page, err := consumer.FetchNoWait(scanPageSize)
		if err != nil {
			return progress, err
		}
		for message := range page.Messages() {
			if metadata, err := message.Metadata(); err == nil {
				progress = progress.advancePast(metadata.Sequence.Stream, message.Headers())
				receivedCount++
			}
		}
		info, err := consumer.Info(ctx)
		switch {
		case err != nil:
			return progress, err
		case info.Delivered.Consumer != receivedCount: // a lost delivery may have been this attempt's
			return scanWithoutConsumer(ctx, stream, progress)
		case info.NumPending == 0 || info.Delivered.Stream >= end:
			return progress, nil
		}
	}
}

func scanWithoutConsumer(ctx context.Context, stream jetstream.Stream, progress checkpoint) (checkpoint, error) {
	for next := progress.Sequence + 1; next <= stream.CachedInfo().State.LastSeq; {
		message, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return progress, err
		}
		progress = progress.advancePast(message.Sequence, message.Header)
		next = message.Sequence + 1
	}
	return progress, nil
}
