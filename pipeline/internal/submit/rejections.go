package submit

import (
	"context"
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// addRejections lists a view without max_total in the receipt of each of subs that it rejected.
// A view that has never rejected an event for a limit or for lateness costs no call to a server.
func (r *resultReader) addRejections(
	ctx context.Context, reads *store.Reads, view *viewReader, subs []*submission, receipts map[*submission]*Receipt,
) error {
	counts := writer.GetViewCounts(view.state)
	hasStoredRejections := counts.Late+counts.OverSize+counts.Overflow > 0
	var firstAttempts, replays []*submission
	for _, sub := range subs {
		e := view.decodeEvent(sub)
		if !view.aggregator.Accepts(e) {
			continue
		}
		switch decision := view.aggregator.CheckContent(e); {
		case decision != nil:
			view.addDecision(receipts[sub], decision)
		case !hasStoredRejections:
		case receipts[sub].Outcome == event.Replay.String():
			replays = append(replays, sub)
		default:
			firstAttempts = append(firstAttempts, sub)
		}
	}
	if len(replays) > 0 {
		decisions, err := view.aggregator.ReadLimitDecisions(reads, view.state, view.decodeEvents(replays))
		if err != nil {
			return err
		}
		for i, sub := range replays {
			view.addDecision(receipts[sub], decisions[i])
		}
	}
	return r.addListedRejections(ctx, reads, view, firstAttempts, receipts)
}

// addListedRejections looks for subs in the view's list of rejected events, which needs no event id.
func (r *resultReader) addListedRejections(
	ctx context.Context, reads *store.Reads, view *viewReader, subs []*submission, receipts map[*submission]*Receipt,
) error {
	if len(subs) == 0 {
		return nil
	}
	last := view.aggregator.FetchLastRejected(reads)
	for _, sub := range subs {
		if last == nil || last.Stream == sub.stream && last.Sequence < sub.message.Sequence {
			continue
		}
		if err := r.fetchTimestamp(ctx, sub); err != nil {
			return err
		}
		decision, err := view.aggregator.FetchRejection(reads, sub.stream, &sub.message)
		if errors.Is(err, writer.ErrRejectionEvicted) {
			receipts[sub].Error = fmt.Sprintf("the event is stored, but in %s %v", view.generation.View.Name, err)
		} else if err != nil {
			return err
		}
		view.addDecision(receipts[sub], decision)
	}
	return reads.Fetch()
}

// addDecision does nothing if decision is nil.
func (v *viewReader) addDecision(receipt *Receipt, decision *writer.LimitDecision) {
	if decision != nil {
		receipt.Views[v.generation.View.Name] = decision
	}
}
