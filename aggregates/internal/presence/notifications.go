package presence

import (
	"cmp"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
)

// transitionObserver is an engine.Observer that announces who comes online and goes offline.
type transitionObserver interface {
	// ObserveTransitions receives a commit's transitions, with those of events in stream order.
	ObserveTransitions(transitions []outbox.Transition, through int64)
}

// notifier is the listener of a view that has notification rules.
type notifier struct{ observer transitionObserver }

func (n notifier) writeTransitions(_ *store.Tx, groups []*groupChange, through int64) error {
	type orderedTransition struct {
		transition outbox.Transition
		order      uint32
	}
	var ordered []orderedTransition
	for _, group := range groups {
		for _, t := range group.transitions {
			if t.Cause != CauseForget {
				cause := outbox.Cause{Received: t.Time, Sequence: t.Sequence, Index: int32(t.EventIndex)}
				transition := outbox.Transition{Group: group.name, Member: t.Member, IsOnline: t.IsOnline, Cause: cause}
				ordered = append(ordered, orderedTransition{transition: transition, order: t.order})
			}
		}
	}
	slices.SortFunc(ordered, func(a, b orderedTransition) int { return cmp.Compare(a.order, b.order) })
	transitions := make([]outbox.Transition, len(ordered))
	for i := range ordered {
		transitions[i] = ordered[i].transition
	}
	n.observer.ObserveTransitions(transitions, through)
	return nil
}
