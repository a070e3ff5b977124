// Package trigger evaluates a view's notification rules within its transactions, and fills their outboxes.
package trigger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// commit is a commit of events whose boards have been loaded.
type commit struct {
	tx    *store.Tx
	scope *engine.Scope
	state engine.State
	// streamTime is a time that no later message of any stream precedes.
	streamTime int64
	sequence   uint64 // of the last message
	// markers is shared by the view's threshold rules.
	markers  markerCache
	timeline timeline
}

// trigger evaluates one rule.
type trigger interface {
	// observeCommit is called after the boards' writes are queued. The reads of c.tx do not see those.
	observeCommit(c *commit, w *outbox.Writer) error
}

// preparingTrigger is a trigger that decides which boards may expire in a commit.
type preparingTrigger interface {
	// prepareWrites is called before the boards' writes are queued.
	prepareWrites(c *commit, w *outbox.Writer) error
}

// seededTrigger is a trigger that needs entries for the data that was stored before its rule was added.
type seededTrigger interface {
	seedOutbox(tx *store.Tx, w *outbox.Writer) error
}

// commandTrigger is a trigger whose notifications a command can change.
type commandTrigger interface {
	// observeCommand is called before the command is applied.
	observeCommand(tx *store.Tx, w *outbox.Writer, command *engine.Command) error
}

// deferringTrigger is a trigger that needs a commit's result, and so finishes its work in the next one.
type deferringTrigger interface {
	hasDeferredWork() bool
}

// historyTriggers read the history of a scoreset.
var historyTriggers = []string{schema.TriggerThreshold, schema.TriggerDue, schema.TriggerTopChanged}

type activeRule struct {
	rule    outbox.Rule
	bounds  outbox.Bounds
	trigger trigger
}

// Observer implements engine.Observer for the rules of one view.
type Observer struct {
	view     *engine.View
	rules    []activeRule
	timeline timeline
}

// NewObserver returns the observer of view. bounds has an element for each of its rules.
func NewObserver(view *engine.View, bounds []outbox.Bounds) (*Observer, error) {
	o := &Observer{view: view}
	for i, definition := range view.Definition.Rules {
		active := activeRule{rule: outbox.Rule{View: view, Definition: definition}, bounds: bounds[i]}
		switch definition.Trigger {
		case schema.TriggerThreshold:
			active.trigger = threshold{}
		case schema.TriggerPeriodClosed:
			active.trigger = &periodClosed{summarizer: view.Kind.(Summarizer)}
		case schema.TriggerDue:
			active.trigger = due{}
		case schema.TriggerOnline, schema.TriggerOffline:
			active.trigger = presence{isOnline: definition.Trigger == schema.TriggerOnline}
		case schema.TriggerTopChanged:
			active.trigger = &topChanged{summarizer: view.Kind.(Summarizer)}
		default:
			return nil, fmt.Errorf("%w (it has a rule with the trigger %q)", store.ErrNewerFormat, definition.Trigger)
		}
		o.rules = append(o.rules, active)
	}
	return o, nil
}

// FormatIdentities returns the store.RuleIdentities of a keyspace whose commits evaluate the rules of definition.
func FormatIdentities(definition *schema.View) string {
	identities := make([]string, len(definition.Rules))
	for i, rule := range definition.Rules {
		identities[i] = definition.IdentifyRule(rule)
	}
	slices.Sort(identities)
	return strings.Join(identities, "\n")
}

// InstallRules deletes the outboxes of the rules that the view no longer has, and seeds those of its new rules.
func (o *Observer) InstallRules(tx *store.Tx) error {
	stored := tx.State.GetText(store.RuleIdentities)
	expected := FormatIdentities(o.view.Definition)
	if stored == expected {
		return nil
	}
	storedIdentities := strings.Split(stored, "\n")
	for _, identity := range storedIdentities {
		if name, _, found := strings.Cut(identity, " "); found && !slices.Contains(strings.Split(expected, "\n"), identity) {
			tx.DeleteField(store.GetProgressField(name))
			tx.Writes.Unlink(o.view.Keyspace.Outbox(name))
			tx.Writes.Unlink(o.view.Keyspace.ChangedBoards(name))
		}
	}
	tx.Writes.EndBatch() // a new rule may have the name of a removed one
	err := o.forEachRule(tx, func(active activeRule, w *outbox.Writer) error {
		seeded, isSeeded := active.trigger.(seededTrigger)
		if !isSeeded || slices.Contains(storedIdentities, o.view.Definition.IdentifyRule(active.rule.Definition)) {
			return nil
		}
		return seeded.seedOutbox(tx, w)
	})
	tx.SetText(store.RuleIdentities, expected)
	return err
}

func (o *Observer) forEachRule(tx *store.Tx, visit func(activeRule, *outbox.Writer) error) error {
	for _, active := range o.rules {
		w, err := outbox.NewWriter(tx, active.rule, active.bounds)
		if err != nil {
			return err
		}
		if err := visit(active, w); err != nil {
			return err
		}
	}
	return nil
}

// NeedsHistory implements engine.Observer.
func (o *Observer) NeedsHistory(period schema.Period) bool {
	return slices.ContainsFunc(o.rules, func(active activeRule) bool {
		rule := active.rule.Definition
		return rule.Period == period && slices.Contains(historyTriggers, rule.Trigger)
	})
}

// ObserveCommit implements engine.Observer.
func (o *Observer) ObserveCommit(
	tx *store.Tx, scope *engine.Scope, state engine.State, end store.Position, writeBoards func(*store.Tx) error,
) error {
	c := &commit{tx: tx, scope: scope, state: state, streamTime: scope.Watermark, sequence: end.Sequence}
	if len(o.view.Generation.Streams) == 1 {
		c.streamTime = max(c.streamTime, end.Stored/1000)
	}
	err := o.forEachRule(tx, func(active activeRule, w *outbox.Writer) error {
		if preparing, isPreparing := active.trigger.(preparingTrigger); isPreparing {
			return preparing.prepareWrites(c, w)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := writeBoards(tx); err != nil {
		return err
	}
	c.timeline = o.timeline
	o.timeline = timeline{}
	err = o.forEachRule(tx, func(active activeRule, w *outbox.Writer) error {
		return active.trigger.observeCommit(c, w)
	})
	c.markers.writeChanged(tx, scope)
	return err
}

// ObserveCommand implements engine.Observer.
func (o *Observer) ObserveCommand(tx *store.Tx, command *engine.Command) error {
	return o.forEachRule(tx, func(active activeRule, w *outbox.Writer) error {
		if observing, isObserving := active.trigger.(commandTrigger); isObserving {
			return observing.observeCommand(tx, w, command)
		}
		return nil
	})
}

// HasDeferredWork reports whether the last transaction left work for the next commit, even one with no events.
func (o *Observer) HasDeferredWork() bool {
	return slices.ContainsFunc(o.rules, func(active activeRule) bool {
		deferring, isDeferring := active.trigger.(deferringTrigger)
		return isDeferring && deferring.hasDeferredWork()
	})
}

// LimitExpiryTime returns now, or an earlier time by which nothing expires that a rule of view has yet to evaluate.
func LimitExpiryTime(ctx context.Context, view *engine.View, now int64) (int64, error) {
	if len(view.Definition.Rules) == 0 {
		return now, nil
	}
	state, err := view.Keyspace.ReadState(ctx)
	if err != nil {
		return 0, err
	}
	for _, definition := range view.Definition.Rules {
		rule := outbox.Rule{View: view, Definition: definition}
		progress, err := rule.GetProgress(state)
		if err != nil {
			return 0, err
		}
		if definition.Trigger == schema.TriggerPeriodClosed {
			progress.Time += getClosingDelay(rule)
		}
		now = min(now, progress.Time)
	}
	return now, nil
}
