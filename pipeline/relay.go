package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/internal/store"
)

// relayFlushTimeout is how long a stopping worker may continue to store notifications. The next relay stores the rest.
const relayFlushTimeout = 500 * time.Millisecond

// updateRelay makes the leader relay the notifications of catalog.
func (w *Worker) updateRelay(ctx context.Context, catalog *store.Catalog, isLeader bool) error {
	if !isLeader {
		catalog = nil
	}
	w.relay.SetCatalog(catalog)
	if w.hasPrunedRules || !w.synchronizer.IsConfigApplied() || w.synchronizer.IsConfigReplaced() {
		return nil
	}
	err := w.controlLog.DeleteOtherRuleStarts(ctx, w.deployment.Config.Views)
	w.hasPrunedRules = err == nil
	return err
}

// listRelayFaults returns the relay's error if it keeps failing. It must be called once for each tick.
func (w *Worker) listRelayFaults() []error {
	w.relayFailures.recordResult(w.relay.GetLastError())
	if err := w.relayFailures.getPersistentError(); err != nil {
		return []error{fmt.Errorf("notifications wait in Redis, because they cannot be stored: %w", addRemedy(err))}
	}
	return nil
}

func (w *Worker) flushRelay(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), relayFlushTimeout)
	defer cancel()
	if err := w.relay.Flush(ctx); err != nil {
		w.deployment.Log.Debug().Err(err).Msg("the next worker stores the remaining notifications")
	}
}
