package writer

import (
	"cmp"
	"context"
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/aggregates/internal/trigger"
	"github.com/tallyline/tallyline/internal/store"
)

type (
	// Outbox holds one rule's notifications until they are relayed.
	Outbox = outbox.Rule
	// OutboxPosition orders the notifications of an Outbox.
	OutboxPosition = outbox.Position
	// RuleBounds is the part of the stream about which a rule announces.
	RuleBounds = outbox.Bounds
)

// Rules is the notification rules of one aggregator. Its view may have none. A nil *Rules is of no view.
type Rules struct {
	observer   *trigger.Observer
	identities string
	floor      int64 // the time through which no rule has anything left to announce
}

// InstallRules makes the commits of aggregator evaluate its view's rules, and prepares their outboxes. bounds has an
// element for each rule, and lockOwner names the holder of the write lock. It must precede the first accumulator.
func InstallRules(ctx context.Context, aggregator *Aggregator, bounds []RuleBounds, lockOwner string) (*Rules, error) {
	view := aggregator.GetView()
	observer, err := trigger.NewObserver(view, bounds)
	if err != nil {
		return nil, err
	}
	if len(bounds) > 0 {
		view.Observer = observer
	}
	rules := &Rules{observer: observer, identities: trigger.FormatIdentities(view.Definition), floor: math.MaxInt64}
	for _, ruleBounds := range bounds {
		rules.floor = min(rules.floor, ruleBounds.GetFloor())
	}
	return rules, view.Keyspace.Update(ctx, lockOwner, observer.InstallRules)
}

// CheckState returns store.ErrConflict if state has other rules, whose outboxes a commit would leave incomplete.
func (r *Rules) CheckState(state store.State) error {
	if r != nil && state.GetText(store.RuleIdentities) != r.identities {
		return store.ErrConflict
	}
	return nil
}

// HasDeferredWork reports whether the last transaction left work for the next commit, even one with no events.
func (r *Rules) HasDeferredWork() bool { return r != nil && r.observer.HasDeferredWork() }

// CanPreload reports whether a view may take the result of command before its events, and not at its barrier. That
// would change a notification from before the command which is yet to be stored. Only a retraction is meant to.
func (r *Rules) CanPreload(command *Command) bool {
	return r == nil || command.Op == OpRetract || command.Stored/1000 <= r.floor
}

// OpenOutboxes returns the outbox of each rule of generation.
func OpenOutboxes(db *store.Store, generation *store.Generation) ([]Outbox, error) {
	if len(generation.View.Rules) == 0 {
		return nil, nil
	}
	view, err := kinds.OpenView(db, generation)
	if err != nil {
		return nil, err
	}
	outboxes := make([]Outbox, len(generation.View.Rules))
	for i, rule := range generation.View.Rules {
		outboxes[i] = Outbox{View: view, Definition: rule}
	}
	return outboxes, nil
}

// CompareGenerations must be called before next replaces current, so that its top_changed rules announce the
// boards on which the two differ. lockOwner names the holder of the write lock.
func CompareGenerations(ctx context.Context, db *store.Store, current, next *store.Generation, lockOwner string) error {
	if len(next.View.Rules) == 0 || current == next || current.Corrupt {
		return nil
	}
	currentView, currentErr := kinds.OpenView(db, current)
	nextView, nextErr := kinds.OpenView(db, next)
	if err := cmp.Or(currentErr, nextErr); err != nil {
		return err
	}
	return nextView.Keyspace.Update(ctx, lockOwner, func(tx *store.Tx) error {
		return trigger.CompareGenerations(tx, db.NewReads(ctx), currentView, nextView)
	})
}
