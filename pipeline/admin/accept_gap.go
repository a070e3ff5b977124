package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// AcceptGap lets the workers continue after a pipeline.LossError, and resumes the views that a loss kept parked.
// The views keep what they have counted, and their answers say from when they are complete.
// It returns a description of each loss that it accepted.
func (c *Client) AcceptGap(ctx context.Context) (accepted []string, err error) {
	opened, controlLog, err := c.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	// Resume the views in this copy only. The workers must not run them until the gaps are accepted.
	catalog.ResumeBlockedViews(opened)
	acceptor := c.newGapAcceptor(opened, controlLog)
	for _, streamName := range opened.ListStreams() {
		if err := acceptor.acceptStreamLosses(ctx, streamName); err != nil {
			return nil, err
		}
	}
	return acceptor.accepted, c.db.UpdateCatalog(ctx, func(stored *store.Catalog) error {
		catalog.ResumeBlockedViews(stored)
		return nil
	})
}

// gapAcceptor changes checkpoints, start offsets and barrier offsets to match streams that have lost messages.
type gapAcceptor struct {
	js         jetstream.JetStream
	db         *store.Store
	controlLog *control.Log
	catalog    *store.Catalog
	accepted   []string // a description of each distinct loss
}

func (c *Client) newGapAcceptor(opened *store.Catalog, controlLog *control.Log) *gapAcceptor {
	return &gapAcceptor{js: c.js, db: c.db, controlLog: controlLog, catalog: opened}
}

// recordLoss ignores a nil loss.
func (a *gapAcceptor) recordLoss(loss *source.LossError) {
	if loss != nil && !slices.Contains(a.accepted, loss.Describe()) {
		a.accepted = append(a.accepted, loss.Describe())
	}
}

// acceptStreamLosses accepts every kind of loss in one stream, for all running generations.
func (a *gapAcceptor) acceptStreamLosses(ctx context.Context, streamName string) error {
	commands, stream, err := a.controlLog.LoadCommandsAndStream(ctx, 0, streamName, a.catalog.ListStreams())
	if err != nil {
		return err
	}
	if err := a.acceptCheckpointGaps(ctx, streamName, a.catalog.ListRunning()); err != nil {
		return err
	}
	for _, entry := range a.catalog.Views {
		if err := a.acceptHistoryLosses(ctx, stream, entry.Current); err != nil {
			return err
		}
	}
	// Rewinding a checkpoint also rewinds the barriers, so one is still unreachable only if the tail was unread.
	command, loss := control.FindUnreachableCommand(commands, stream)
	if command == nil {
		return nil
	}
	a.recordLoss(loss)
	return a.acceptUnreadTail(ctx, stream, command)
}

// acceptViewLosses lets view be rebuilt from what stream still holds.
func (a *gapAcceptor) acceptViewLosses(ctx context.Context, view string, stream *source.Stream) error {
	// The current generation runs until the new one has caught up, so it must get past any gap too.
	if entry := a.catalog.FindView(view); entry != nil && entry.Current.IsRunning() {
		if err := a.acceptCheckpointGaps(ctx, stream.Name, []*store.Generation{entry.Current}); err != nil {
			return err
		}
	}
	_, err := a.controlLog.AcceptHistoryLoss(ctx, view, stream)
	return err
}

// acceptCheckpointGaps lets every checkpoint of generations continue in the named stream.
func (a *gapAcceptor) acceptCheckpointGaps(
	ctx context.Context, streamName string, generations []*store.Generation,
) error {
	generationsByKeyspace := map[store.Keyspace]*store.Generation{}
	for _, generation := range generations {
		generationsByKeyspace[a.db.GetViewKeyspace(generation)] = generation
	}
	for _, keyspace := range catalog.ListKeyspaces(a.db, generations, streamName) {
		err := updateCheckpoint(ctx, keyspace, streamName, func(tx *store.Tx, checkpoint *store.Checkpoint) error {
			return a.acceptCheckpointGap(ctx, streamName, generationsByKeyspace[keyspace], tx, checkpoint)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// acceptCheckpointGap opens the stream while tx holds the write lock. Against an older snapshot, the checkpoint of
// a running worker would appear to be in a lost tail, and rewinding it would count events twice.
// generation is nil unless the checkpoint is a view's.
func (a *gapAcceptor) acceptCheckpointGap(
	ctx context.Context, streamName string, generation *store.Generation, tx *store.Tx, checkpoint *store.Checkpoint,
) error {
	stream, err := source.OpenStream(ctx, a.js, streamName)
	if err != nil {
		return err
	}
	err = stream.CheckHistory(ctx, checkpoint.Position)
	if err == nil {
		loss, err := stream.AcceptGaps(ctx, checkpoint)
		a.recordLoss(loss)
		return err
	}
	loss, isLoss := errors.AsType[*source.LossError](err)
	if !isLoss {
		return err
	}
	a.recordLoss(loss)
	isRecreated := stream.IsRecreatedSince(checkpoint.Position)
	if err := stream.RewindCheckpoint(ctx, checkpoint); err != nil {
		return err
	}
	ledger.DeleteRejectionsAfter(tx, checkpoint.Sequence)
	if isRecreated || generation == nil {
		return nil
	}
	return a.controlLog.RecordLostTail(ctx, generation, stream, checkpoint)
}

// acceptHistoryLosses handles a view or a ledger that Redis has lost, when stream has lost some of its events too.
func (a *gapAcceptor) acceptHistoryLosses(
	ctx context.Context, stream *source.Stream, generation *store.Generation,
) error {
	if !generation.IsRunning() || !slices.Contains(generation.Streams, stream.Name) {
		return nil
	}
	if err := a.acceptHistoryLoss(ctx, stream, a.db.GetViewKeyspace(generation), generation.View.Name); err != nil {
		return err
	}
	ledgerKeyspace := a.db.GetLedgerKeyspace(generation, stream.Name)
	return a.acceptHistoryLoss(ctx, stream, ledgerKeyspace, control.GetLedgerOwner(generation))
}

// acceptHistoryLoss creates the missing checkpoint, and keeps the start offset. During a failover, a Redis that is
// about to be replaced may lack a checkpoint that its successor has, and this change is then discarded with it.
func (a *gapAcceptor) acceptHistoryLoss(
	ctx context.Context, stream *source.Stream, keyspace store.Keyspace, owner string,
) error {
	checkpoint, loss, err := a.controlLog.NewCheckpointAfterLoss(ctx, owner, stream)
	if loss == nil {
		return err
	}
	return keyspace.Update(ctx, "accept-gap/"+catalog.NewID(), func(tx *store.Tx) error {
		if tx.State.Checkpoints[stream.Name] == nil {
			a.recordLoss(loss)
			tx.SaveCheckpoint(stream.Name, checkpoint)
		}
		return nil
	})
}

// acceptUnreadTail marks every view as incomplete, and then rewinds the barriers from unreachable onward.
func (a *gapAcceptor) acceptUnreadTail(ctx context.Context, stream *source.Stream, unreachable *control.Command) error {
	lastKept, err := stream.FindLastStoredBy(ctx, unreachable.GetID(), stream.LastSequence)
	if err != nil {
		return err
	}
	completeFrom, err := stream.FetchTimeAfter(ctx, lastKept.Sequence)
	if err != nil {
		return err
	}
	markIncomplete := func(_ *store.Tx, checkpoint *store.Checkpoint) error {
		checkpoint.CompleteFrom = max(checkpoint.CompleteFrom, completeFrom)
		return nil
	}
	for _, entry := range a.catalog.Views {
		if err := a.controlLog.RecordUnreadLoss(ctx, entry.Name(), stream, completeFrom); err != nil {
			return err
		}
		for _, generation := range entry.Generations() {
			if err := updateCheckpoint(ctx, a.db.GetViewKeyspace(generation), stream.Name, markIncomplete); err != nil {
				return err
			}
		}
	}
	return a.controlLog.RewindBarriers(ctx, stream, lastKept.Sequence, a.catalog.ListStreams())
}

// updateCheckpoint calls update on the keyspace's checkpoint in the named stream, if it has one, and commits it.
func updateCheckpoint(
	ctx context.Context, keyspace store.Keyspace, streamName string, update func(*store.Tx, *store.Checkpoint) error,
) error {
	return keyspace.Update(ctx, "accept-gap/"+catalog.NewID(), func(tx *store.Tx) error {
		checkpoint := tx.State.Checkpoints[streamName]
		if checkpoint == nil {
			return nil
		}
		if err := update(tx, checkpoint); err != nil {
			return err
		}
		tx.SaveCheckpoint(streamName, checkpoint)
		return nil
	})
}
