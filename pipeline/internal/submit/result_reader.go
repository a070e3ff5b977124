package submit

import (
	"cmp"
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/schema/event"
)

// resultReader reads what the ledger and the views have committed for submitted events. It decides nothing itself.
type resultReader struct {
	js      jetstream.JetStream
	db      *store.Store
	catalog *store.Catalog
	views   []*viewReader // the ledger of the first one gives the outcome
}

type viewReader struct {
	generation *store.Generation
	aggregator *writer.Aggregator
	decoder    *event.Decoder
	state      store.State // as last read
}

// newResultReader covers the live views, and the filling ones that have max_total.
// If no view is live, it also covers the first filling one, for the outcome.
func newResultReader(js jetstream.JetStream, db *store.Store, catalog *store.Catalog) (*resultReader, error) {
	r := &resultReader{js: js, db: db, catalog: catalog}
	for _, filling := range []bool{false, true} {
		for _, entry := range catalog.Views {
			generation := entry.Current
			isNeeded := !filling || generation.View.MaxTotal != nil || len(r.views) == 0
			if !generation.IsRunning() || generation.Filling != filling || !isNeeded {
				continue
			}
			view, err := newViewReader(db, generation)
			if err != nil {
				return nil, err
			}
			r.views = append(r.views, view)
		}
	}
	return r, nil
}

func newViewReader(db *store.Store, generation *store.Generation) (*viewReader, error) {
	layout, err := generation.NewLayout(generation.Events)
	if err != nil {
		return nil, err
	}
	aggregator, err := writer.NewAggregator(db, generation, writer.NewColumns(layout))
	if err != nil {
		return nil, err
	}
	decoder, err := event.NewDecoder(layout)
	if err != nil {
		return nil, err
	}
	return &viewReader{generation: generation, aggregator: aggregator, decoder: decoder}, nil
}

func (v *viewReader) decodeEvent(sub *submission) *event.Event {
	batch := event.Batch{Messages: []event.Message{sub.message}}
	v.decoder.Decode(&batch)
	return &batch.Events[0]
}

func (v *viewReader) decodeEvents(subs []*submission) []*event.Event {
	events := make([]*event.Event, len(subs))
	for i, sub := range subs {
		events[i] = v.decodeEvent(sub)
	}
	return events
}

// resolveSubmissions calls answer for each submission in pending that is committed.
func (r *resultReader) resolveSubmissions(
	ctx context.Context, pending []*submission, answer func(*submission, Receipt),
) error {
	if len(r.views) == 0 {
		return nil
	}
	for _, stream := range r.catalog.ListStreams() {
		subs := slices.DeleteFunc(slices.Clone(pending), func(sub *submission) bool { return sub.stream != stream })
		if len(subs) == 0 {
			continue
		}
		if err := r.resolveStream(ctx, stream, subs, answer); err != nil {
			return err
		}
	}
	return nil
}

func (r *resultReader) resolveStream(
	ctx context.Context, stream string, subs []*submission, answer func(*submission, Receipt),
) error {
	reads := r.db.NewReads(ctx)
	outcomeKeyspace := r.getOutcomeKeyspace(stream)
	var decidedSequence uint64
	reads.State(outcomeKeyspace, func(state store.State) { decidedSequence = state.GetSequence(stream) })
	for _, view := range r.views {
		reads.State(view.aggregator.Keyspace(), func(state store.State) { view.state = state })
	}
	if err := reads.Fetch(); err != nil {
		return err
	}
	subs = slices.DeleteFunc(subs, func(sub *submission) bool { return !r.isCommitted(sub, decidedSequence) })
	if len(subs) == 0 {
		return nil
	}
	slices.SortFunc(subs, func(a, b *submission) int { return cmp.Compare(a.message.Sequence, b.message.Sequence) })

	// A stale replica may lack the rejection record, so fail if its sequence is below decidedSequence.
	reads.SetGuard(func() {
		reads.State(outcomeKeyspace, func(state store.State) {
			if state.GetSequence(stream) < decidedSequence {
				reads.Fail(store.ErrConflict)
			}
		})
	})
	receipts, err := r.readReceipts(ctx, reads, stream, subs)
	if err != nil {
		return err
	}
	for _, sub := range subs {
		if receipt := receipts[sub]; receipt != nil {
			answer(sub, *receipt)
		}
	}
	return nil
}

// getOutcomeKeyspace returns the keyspace whose checkpoint says up to where the outcomes in stream are final.
func (r *resultReader) getOutcomeKeyspace(stream string) store.Keyspace {
	generation := r.views[0].generation
	if generation.Events.ID != nil {
		return r.db.GetLedgerKeyspace(generation, stream)
	}
	return r.db.GetIngestKeyspace(generation, stream)
}

// isCommitted ignores the views that filter the event out, because they may not commit until the next high watermark.
func (r *resultReader) isCommitted(sub *submission, decidedSequence uint64) bool {
	if sub.message.Sequence > decidedSequence {
		return false
	}
	for _, view := range r.views {
		isBehind := view.state.GetSequence(sub.stream) < sub.message.Sequence
		if isBehind && view.aggregator.Accepts(view.decodeEvent(sub)) {
			return false
		}
	}
	return true
}

// readReceipts leaves out a submission if a view with max_total has no stored decision for it.
func (r *resultReader) readReceipts(
	ctx context.Context, reads *store.Reads, stream string, subs []*submission,
) (map[*submission]*Receipt, error) {
	first := r.views[0]
	for _, sub := range subs {
		// Whether an event from the future is valid depends on the stream's timestamp, not on this process's clock.
		if e := first.decodeEvent(sub); e.Time > e.Received() {
			if err := r.fetchTimestamp(ctx, sub); err != nil {
				return nil, err
			}
		}
	}
	events := first.decodeEvents(subs)
	if first.generation.Events.ID != nil {
		if err := ledger.LoadOutcomes(reads, r.db.GetLedgerKeyspace(first.generation, stream), events); err != nil {
			return nil, err
		}
	}

	receipts := map[*submission]*Receipt{}
	var acceptedOrReplayed []*submission
	for i, e := range events {
		receipt := &Receipt{Outcome: e.Outcome.String(), Views: map[string]*writer.LimitDecision{}}
		receipts[subs[i]] = receipt
		if cause := cmp.Or(e.Cause, ledger.GetCause(e.Outcome)); cause != nil {
			receipt.Detail = cause.Error()
		} else {
			acceptedOrReplayed = append(acceptedOrReplayed, subs[i])
		}
	}
	for _, view := range r.views {
		if view.generation.View.MaxTotal == nil && !view.generation.Filling {
			if err := r.addRejections(ctx, reads, view, acceptedOrReplayed, receipts); err != nil {
				return nil, err
			}
		}
	}
	return receipts, r.addLimitDecisions(reads, acceptedOrReplayed, receipts)
}

func (r *resultReader) addLimitDecisions(
	reads *store.Reads, subs []*submission, receipts map[*submission]*Receipt,
) error {
	for _, view := range r.views {
		if view.generation.View.MaxTotal == nil {
			continue
		}
		decisions, err := view.aggregator.ReadLimitDecisions(reads, view.state, view.decodeEvents(subs))
		if err != nil {
			return err
		}
		for i, sub := range subs {
			if decisions[i] == nil {
				delete(receipts, sub)
			} else if receipt := receipts[sub]; receipt != nil {
				receipt.Views[view.generation.View.Name] = decisions[i]
			}
		}
	}
	return nil
}

// fetchTimestamp replaces the estimate in sub.message.Stored with the stream's timestamp.
func (r *resultReader) fetchTimestamp(ctx context.Context, sub *submission) error {
	if sub.hasTimestamp {
		return nil
	}
	stream, err := natspublish.OpenStream(ctx, r.js, sub.stream)
	if err != nil {
		return err
	}
	message, err := stream.GetMsg(ctx, sub.message.Sequence)
	if err != nil {
		return err
	}
	sub.message.Stored = message.Time.UnixNano()
	sub.hasTimestamp = true
	return nil
}
