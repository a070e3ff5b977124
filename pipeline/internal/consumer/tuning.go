package consumer

import (
	"sync"
	"sync/atomic"
)

const maxOOMBackoffShift = 8

// Tuning is what a worker's sessions have learned, and the next ones start from.
// The zero value is ready to use, and it is safe for concurrent use.
type Tuning struct {
	sequentialGenerations sync.Map     // the IDs of the generations that have come near a limit
	oomBackoffShift       atomic.Int32 // the accumulators' memory budget is halved this many times
}

// IncreaseOOMBackoff halves the size of commits after Redis ran out of memory.
// A commit is staged as a whole, so a Redis with little free memory may still accept smaller ones.
func (t *Tuning) IncreaseOOMBackoff() {
	t.oomBackoffShift.Store(min(maxOOMBackoffShift, t.oomBackoffShift.Load()+1))
}

// DecreaseOOMBackoff undoes one IncreaseOOMBackoff.
func (t *Tuning) DecreaseOOMBackoff() {
	if shift := t.oomBackoffShift.Load(); shift > 0 {
		t.oomBackoffShift.CompareAndSwap(shift, shift-1)
	}
}

func (t *Tuning) scaleBudget(bytes int) int { return bytes >> t.oomBackoffShift.Load() }

func (t *Tuning) setSequential(generationID string) {
	t.sequentialGenerations.Store(generationID, true)
}

func (t *Tuning) isSequential(generationID string) bool {
	_, found := t.sequentialGenerations.Load(generationID)
	return found
}
