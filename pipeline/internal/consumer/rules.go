package consumer

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
)

// maxFollowedEvents is the size of a commit from which its deferred work waits for the next regular one,
// because the view has a backlog.
const maxFollowedEvents = 2000

// installRules makes aggregator evaluate the notification rules of generation.
func (b *readerBuilder) installRules(
	ctx context.Context, aggregator *writer.Aggregator, generation *store.Generation,
) (*writer.Rules, error) {
	bounds, err := b.controlLog.LoadRuleBounds(ctx, generation.View, b.stream.ServerTime.UnixMicro())
	if err != nil {
		return nil, err
	}
	rules, err := writer.InstallRules(ctx, aggregator, bounds, b.writerName)
	return rules, aggregator.Keyspace().WrapCorruption(err)
}

// requestFollowUp requests another commit if the view's rules need the result of commit, and reports whether it did.
func (w *viewWriter) requestFollowUp(commit Commit) bool {
	if commit.Events >= maxFollowedEvents || !w.options.rules.HasDeferredWork() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requestFlushLocked()
	return true
}
