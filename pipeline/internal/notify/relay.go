// Package notify moves notifications from the views' outboxes in Redis to the notification stream, each exactly once.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/wakeup"
	"github.com/tallyline/tallyline/schema"
)

const (
	pollInterval = 20 * time.Millisecond
	retryDelay   = 100 * time.Millisecond
	stepTimeout  = 3 * time.Second
	// saveInterval is how often cursors that have passed no notification are stored.
	saveInterval = 5 * time.Second
	// maxBatchBytes bounds a batch of more than one notification.
	maxBatchBytes = 256 << 10
)

// Relay stores the notifications of the live generations. It keeps a cursor for each rule in the control stream, and
// drops the entries that a replay or a rebuild adds at or before it. Concurrent relays are safe, and only waste effort.
type Relay struct {
	db        *store.Store
	js        jetstream.JetStream
	config    *schema.Config
	catalog   atomic.Pointer[store.Catalog]
	changed   wakeup.Signal // catalog has another value
	lastError atomic.Pointer[error]

	mu            sync.Mutex
	openedCatalog *store.Catalog
	outboxes      []writer.Outbox // of openedCatalog
	journal       *journal        // nil until it is loaded, and after an error
	// cursors may be ahead of the journal's, over positions that have no notification.
	cursors  map[string]writer.OutboxPosition
	saveTime time.Time // when cursors is next stored
}

// NewRelay returns a relay that does nothing until it has a catalog.
func NewRelay(js jetstream.JetStream, db *store.Store, config *schema.Config) *Relay {
	r := &Relay{db: db, js: js, config: config, changed: wakeup.NewSignal(), cursors: map[string]writer.OutboxPosition{}}
	r.lastError.Store(new(error))
	return r
}

// SetCatalog selects the rules to relay. With nil the relay stands by.
func (r *Relay) SetCatalog(catalog *store.Catalog) {
	if r.catalog.Swap(catalog) != catalog {
		r.changed.Notify()
	}
}

// GetLastError returns the error of the latest attempt of Run, or nil.
func (r *Relay) GetLastError() error { return *r.lastError.Load() }

// Run relays until ctx ends. It retries after any error.
func (r *Relay) Run(ctx context.Context) {
	for ctx.Err() == nil {
		result, err := r.relayAll(ctx, false)
		r.lastError.Store(&err)
		var poll <-chan time.Time
		switch {
		case err != nil:
			poll = time.After(retryDelay)
		case result.hasMore:
			continue
		case result.hasRules:
			poll = time.After(pollInterval)
		}
		select {
		case <-ctx.Done():
		case <-poll:
		case <-r.changed:
		}
	}
}

// Flush returns once the notifications that the views have committed so far, and the cursors, are stored.
func (r *Relay) Flush(ctx context.Context) error {
	for {
		result, err := r.relayAll(ctx, true)
		if !result.hasMore && !natspublish.IsWriteConflict(err) { // a conflict means that another relay made progress
			return err
		}
	}
}

type relayResult struct{ hasRules, hasMore bool }

// relayAll relays one page of each outbox. With mustSave it stores the cursors even if that is not due.
func (r *Relay) relayAll(ctx context.Context, mustSave bool) (relayResult, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.openOutboxes(); err != nil || len(r.outboxes) == 0 {
		return relayResult{}, err
	}
	result := relayResult{hasRules: true}
	var errs []error
	for _, outbox := range r.outboxes { // one rule's error does not stop the others
		errs = append(errs, r.runStep(ctx, func(ctx context.Context) error {
			hasMore, err := r.relayPage(ctx, outbox)
			result.hasMore = result.hasMore || hasMore
			return err
		}))
	}
	if mustSave || time.Now().After(r.saveTime) {
		errs = append(errs, r.runStep(ctx, r.saveCursors))
	}
	return result, cmp.Or(errs...)
}

// openOutboxes follows the catalog. A change makes a save due, so that after a wipe the cursors
// are past all that a replaced generation evaluated.
func (r *Relay) openOutboxes() error {
	catalog := r.catalog.Load()
	if catalog == r.openedCatalog {
		return nil
	}
	var outboxes []writer.Outbox
	if catalog != nil {
		for _, entry := range catalog.Views {
			opened, err := writer.OpenOutboxes(r.db, entry.Current)
			if err != nil {
				return err
			}
			if entry.Current.IsRunning() {
				outboxes = append(outboxes, opened...)
			}
		}
	}
	r.openedCatalog = catalog
	r.outboxes = outboxes
	r.journal = nil
	r.saveTime = time.Time{}
	return nil
}

// runStep calls step with a journal that has no unfinished batch.
func (r *Relay) runStep(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if r.journal == nil {
		loaded, err := loadJournal(ctx, r.js, r.config)
		if err != nil {
			return err
		}
		r.journal = loaded
		for identity, cursor := range loaded.state.Cursors {
			r.advanceCursor(identity, cursor)
		}
	}
	err := step(ctx)
	if err != nil {
		r.journal = nil
	}
	return err
}

func (r *Relay) advanceCursor(identity string, position writer.OutboxPosition) {
	if position.Compare(r.cursors[identity]) > 0 {
		r.cursors[identity] = position
	}
}

// relayPage stores the first entries of outbox that are after its cursor, and deletes those at or before it.
func (r *Relay) relayPage(ctx context.Context, outbox writer.Outbox) (hasMore bool, err error) {
	page, err := outbox.ReadPage(ctx)
	if err != nil {
		return false, err
	}
	identity := outbox.View.Definition.IdentifyRule(outbox.Definition)
	batch := &control.RelayBatch{Rule: outbox.Definition.Name}
	remainingBytes := min(maxBatchBytes, int(r.js.Conn().MaxPayload())/4)
	for i, entry := range page.Entries {
		if entry.Position.Compare(r.cursors[identity]) <= 0 {
			continue
		}
		remainingBytes -= len(entry.Body)
		if remainingBytes < 0 && len(batch.Bodies) > 0 {
			page.End = page.Entries[i-1].Position
			page.Entries = page.Entries[:i]
			break
		}
		batch.Bodies = append(batch.Bodies, entry.Body)
	}
	if len(batch.Bodies) > 0 {
		cursors := maps.Clone(r.cursors)
		cursors[identity] = page.End
		if err := r.journal.storeBatch(ctx, cursors, batch); err != nil {
			return false, fmt.Errorf("the rule %s: %w", batch.Rule, err)
		}
		// The list is only for display, so an error such as a full Redis must not delay the next batch.
		_ = writer.RecordNotifications(ctx, r.db, batch.Bodies)
	}
	r.advanceCursor(identity, page.End)
	if err := outbox.RemoveEntries(ctx, page.Entries); err != nil {
		return false, err
	}
	return len(page.Entries) > 0, nil
}

func (r *Relay) saveCursors(ctx context.Context) error {
	if err := r.journal.storeCursors(ctx, maps.Clone(r.cursors)); err != nil {
		return err
	}
	r.saveTime = time.Now().Add(saveInterval)
	return nil
}
