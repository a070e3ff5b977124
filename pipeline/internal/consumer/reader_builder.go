package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// flowControlBytes is how far a NATS server may send ahead of a subscription. No setting changes it.
const flowControlBytes = 32 << 20

// The shares of the memory that flowControlBytes leaves to a reader. The garbage collector needs the rest.
const (
	// stateShare is for the dictionary, the accumulators with their commits, the caches and the id store.
	stateShare   = 0.62
	idStoreShare = 0.2
	queueShare   = 0.12
	// A ledger commit takes half the queue, so that one group of batches is aggregated while the next is decided.
	ledgerGroupShare = queueShare / 2
)

// readerBuilder loads the checkpoints of a plan's keyspaces, and connects the components of its reader.
type readerBuilder struct {
	deps          Dependencies
	controlLog    *control.Log
	stream        *source.Stream
	allStreams    []string
	writerName    string
	flushInterval time.Duration
	stopSession   func()
	// pendingCommands follow the last command that all generations of the session have passed.
	pendingCommands []*control.Command
}

func (b *readerBuilder) buildReader(ctx context.Context, plan *readerPlan, memoryBytes int64) (*reader, error) {
	memory := float64(max(memoryBytes-flowControlBytes, memoryBytes/2))
	hasLedger := plan.events.ID != nil
	viewShare := stateShare
	if hasLedger {
		viewShare -= idStoreShare
	}
	layout, err := plan.generations[0].NewLayout(plan.events)
	if err != nil {
		return nil, err
	}
	r := &reader{
		js:     b.deps.JetStream,
		log:    b.deps.Log,
		stream: b.stream,
		loadCommands: func(ctx context.Context, afterID int64) ([]*control.Command, error) {
			return b.controlLog.LoadCommandsAfter(ctx, afterID, b.allStreams)
		},
		layout:         layout,
		pool:           newBatchPool(int64(queueShare * memory)),
		fanOut:         newFanOut(writer.NewColumns(layout), int(viewShare*memory), b.deps.Tuning),
		highWatermarks: make(chan *source.HighWatermark, 1),
	}
	if plan.awaitedID > 0 {
		r.fanOut.onCaughtUp = b.stopSession // the next session returns the generations to the shared reader
	}
	memberFields, err := b.loadMemberFields(ctx)
	if err != nil {
		return nil, err
	}
	for _, generation := range plan.generations {
		if err := b.addView(ctx, r, generation, memberFields); err != nil {
			return nil, err
		}
	}
	if plan.ownsIngest {
		keyspace := b.deps.Store.GetIngestKeyspace(plan.generations[0], b.stream.Name)
		preloaded, err := b.preloadCommands(ctx, keyspace, appliesToIngest, true, nil)
		if err != nil {
			return nil, err
		}
		output := ingestSink{stream: b.stream.Name, hasLedger: hasLedger, preloaded: preloaded}
		if err := b.addWriter(ctx, r, keyspace, "", nil, output); err != nil {
			return nil, err
		}
	}
	if hasLedger {
		if err := b.addLedger(ctx, r, plan, memory); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (b *readerBuilder) addView(
	ctx context.Context, r *reader, generation *store.Generation, memberFields []writer.MemberField,
) error {
	aggregator, err := writer.NewAggregator(b.deps.Store, generation, r.fanOut.columns, memberFields...)
	if err != nil {
		return err
	}
	rules, err := b.installRules(ctx, aggregator, generation)
	if err != nil {
		return err
	}
	appliesTo := func(command *writer.Command) bool { return writer.CommandAppliesTo(command, generation) }
	preloaded, err := b.preloadCommands(ctx, aggregator.Keyspace(), appliesTo, aggregator.CanLookUpForgets(), rules)
	if err != nil {
		return err
	}
	aggregator.SetCommandLookup(preloaded.lookup)
	aggregator.EnableCache(&r.fanOut.cacheBudget)
	err = b.addWriter(ctx, r, aggregator.Keyspace(), generation.View.Name, rules, &viewSink{
		aggregator: aggregator,
		generation: generation,
		stream:     b.stream.Name,
		tuning:     b.deps.Tuning,
		onCommit:   b.deps.OnCommit,
		preloaded:  preloaded,
	})
	if loss, isLoss := errors.AsType[*source.LossError](err); isLoss {
		return catalog.BlockRebuild(ctx, b.deps.Store, generation, loss)
	}
	return err
}

func (b *readerBuilder) addWriter(
	ctx context.Context, r *reader, keyspace store.Keyspace, owner string, rules *writer.Rules, output sink,
) error {
	checkpoint, err := b.getOrCreateCheckpoint(ctx, keyspace, owner)
	if err != nil {
		return err
	}
	r.checkpoints = append(r.checkpoints, checkpoint)
	r.fanOut.addWriter(checkpoint, viewWriterOptions{
		stream:           b.stream.Name,
		writerName:       b.writerName,
		keyspace:         keyspace,
		sink:             output,
		rules:            rules,
		flushInterval:    b.flushInterval,
		stopSession:      b.stopSession,
		isView:           owner != "",
		delaysOtherViews: r.fanOut.hasViewWithoutCommand,
	})
	return nil
}

func (b *readerBuilder) addLedger(ctx context.Context, r *reader, plan *readerPlan, memory float64) error {
	generation := plan.generations[0]
	options := ledger.Options{
		Keyspace:   b.deps.Store.GetLedgerKeyspace(generation, b.stream.Name),
		Stream:     b.stream.Name,
		WriterName: b.writerName,
	}
	r.ledgerStage = &ledgerStage{maxGroupBytes: int(ledgerGroupShare * memory)}
	if !plan.ownsIngest {
		options.WriterName += "/" + generation.ID
		r.ledgerStage.ledger = ledger.NewFollower(options)
		return nil
	}
	if _, err := b.getOrCreateCheckpoint(ctx, options.Keyspace, control.GetLedgerOwner(generation)); err != nil {
		return err
	}
	ingestDigest := catalog.DigestIngest(generation.Events)
	recordSettings := func(checkpoint *store.Checkpoint) ([]ledger.Settings, error) {
		return b.controlLog.RecordLedgerSettings(ctx, ingestDigest, generation.Events, b.stream, checkpoint)
	}
	checkpoint, settings, err := ledger.UpdateSettings(ctx, options, recordSettings)
	if err != nil {
		return err
	}
	r.checkpoints = append(r.checkpoints, checkpoint)
	r.ledgerStage.ledger = ledger.NewWriter(options, checkpoint, settings, int64(idStoreShare*memory))
	return nil
}

// getOrCreateCheckpoint returns the keyspace's checkpoint in the stream. Before it creates one, it checks that the
// stream holds every message since the start offset of owner, unless owner is empty.
func (b *readerBuilder) getOrCreateCheckpoint(
	ctx context.Context, keyspace store.Keyspace, owner string,
) (*store.Checkpoint, error) {
	var checkpoint *store.Checkpoint
	err := keyspace.Update(ctx, b.writerName, func(tx *store.Tx) error {
		checkpoint = tx.State.Checkpoints[b.stream.Name]
		if checkpoint != nil {
			return nil
		}
		checkpoint = b.stream.NewCheckpoint()
		if owner != "" {
			completeFrom, err := b.controlLog.EnsureStartOffset(ctx, owner, b.stream)
			if err != nil {
				return err
			}
			checkpoint.CompleteFrom = max(checkpoint.CompleteFrom, completeFrom)
		}
		tx.SaveCheckpoint(b.stream.Name, checkpoint)
		return nil
	})
	return checkpoint, err
}
