package consumer

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// During a backlog the ledger decides a group of batches in one commit,
// because a commit costs several round trips to Redis.
const (
	maxGroupLength = 128
	groupTimeout   = 20 * time.Millisecond // how long a group waits for one more batch
)

// deduplicator is a *ledger.Writer or a *ledger.Follower.
type deduplicator interface {
	SetOutcomes(ctx context.Context, batches []*source.Batch) error
}

// ledgerStage forwards a batch only after the ledger has committed the outcomes of its events.
type ledgerStage struct {
	ledger        deduplicator
	maxGroupBytes int
}

// run returns nil once in is closed and drained.
func (s *ledgerStage) run(ctx context.Context, in <-chan *batch, out chan<- *batch) error {
	for first := range in {
		group := s.collectGroup(first, in)
		contents := make([]*source.Batch, len(group))
		for i, b := range group {
			contents[i] = &b.content
		}
		if err := s.ledger.SetOutcomes(ctx, contents); err != nil {
			return err
		}
		for _, b := range group {
			if err := sendBatch(ctx, out, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// collectGroup returns first and the batches that are queued after it, all decoded.
// During a backlog it also waits for more.
func (s *ledgerStage) collectGroup(first *batch, in <-chan *batch) []*batch {
	var group []*batch
	groupBytes := 0
	for b := first; b != nil; {
		b.decoded.Wait()
		group = append(group, b)
		groupBytes += b.decodedBytes
		isFull := groupBytes >= s.maxGroupBytes || len(group) == maxGroupLength
		isCaughtUp := len(in) == 0 && (b.content.AtEnd || b.content.HighWatermark != nil)
		if isFull || isCaughtUp {
			break
		}
		select {
		case b = <-in:
		case <-time.After(groupTimeout):
			b = nil
		}
	}
	return group
}
