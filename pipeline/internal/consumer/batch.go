package consumer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// minBatchesInFlight is how many recycled batches fit in the pool at least. A larger batch is not recycled, because
// its capacity would keep the stages from overlapping ever after.
const minBatchesInFlight = 4

// batch is the unit of work between a reader's stages.
type batch struct {
	content      source.Batch
	command      *control.Command // follows the messages, or is nil
	decodedBytes int              // the memory that it will have once it is decoded, with its spare capacity
	decoded      sync.WaitGroup   // a stage must wait for this before it reads the events
}

// isCaughtUp reports whether the batch reaches a recent high watermark, and has no command.
func (b *batch) isCaughtUp() bool {
	watermark := b.content.HighWatermark
	return b.command == nil && watermark != nil && time.Since(watermark.FetchedAt) < source.PollInterval
}

var freeBatches = sync.Pool{New: func() any { return &batch{} }}

func newBatch() *batch { return freeBatches.Get().(*batch) }

// batchPool bounds the memory of the batches between the batcher and the fanOut, and recycles them.
type batchPool struct {
	maxBytes int64
	inFlight *semaphore.Weighted
}

func newBatchPool(maxBytes int64) *batchPool {
	return &batchPool{maxBytes: maxBytes, inFlight: semaphore.NewWeighted(maxBytes)}
}

func (p *batchPool) getWeight(b *batch) int64 { return min(p.maxBytes, int64(b.decodedBytes)) }

// reserveMemory blocks until b fits within maxBytes.
func (p *batchPool) reserveMemory(ctx context.Context, b *batch) error {
	return p.inFlight.Acquire(ctx, p.getWeight(b))
}

// releaseBatch frees the memory that was reserved for b, which must not be used again.
func (p *batchPool) releaseBatch(b *batch) {
	p.inFlight.Release(p.getWeight(b))
	if int64(b.decodedBytes) > p.maxBytes/minBatchesInFlight {
		return
	}
	b.content.Reset()
	b.command = nil
	freeBatches.Put(b)
}

func sendBatch(ctx context.Context, out chan<- *batch, b *batch) error {
	select {
	case out <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
