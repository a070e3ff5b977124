package engine

import "sync/atomic"

// CacheBudget is the memory that the caches of some views share. It is safe for concurrent use.
type CacheBudget struct {
	// MinEventCount is the number of events above which a commit starts a cache or keeps one alive.
	MinEventCount int

	limit atomic.Int64
	used  atomic.Int64
}

// SetLimit sets the budget in bytes. A cache that finds it exceeded clears itself.
func (b *CacheBudget) SetLimit(bytes int) { b.limit.Store(int64(bytes)) }

// Charge adds deltaBytes to the memory in use, and reports whether that is within the limit.
func (b *CacheBudget) Charge(deltaBytes int) bool {
	return b.used.Add(int64(deltaBytes)) <= b.limit.Load()
}

// GetUsedBytes returns the memory that the caches hold.
func (b *CacheBudget) GetUsedBytes() int { return int(b.used.Load()) }
