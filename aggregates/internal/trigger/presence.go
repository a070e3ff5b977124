package trigger

import "github.com/tallyline/tallyline/aggregates/internal/outbox"

// timeline is the transitions of a presence view in the current commit.
type timeline struct {
	transitions []outbox.Transition
	through     int64 // no later commit has a transition before this time
}

// ObserveTransitions is called while a presence view writes its boards.
func (o *Observer) ObserveTransitions(transitions []outbox.Transition, through int64) {
	o.timeline = timeline{transitions: transitions, through: through}
}

// presence announces the transitions in one direction.
type presence struct{ isOnline bool }

func (t presence) observeCommit(c *commit, w *outbox.Writer) error {
	for _, transition := range c.timeline.transitions {
		group := transition.Group
		member := transition.Member
		cause := transition.Cause
		switch {
		case transition.IsOnline != t.isOnline:
		case cause.Sequence != 0:
			w.AddForEvent(cause, group, func(n *outbox.Notification) { n.Member = member }, member)
		case cause.Received > w.Bounds.GetFloor():
			n := w.Rule.NewNotification(cause.Received, group, member, cause.Received)
			n.Member = member
			w.AddAtTime(cause.Received, n)
		}
	}
	w.AdvanceProgress(c.timeline.through, c.sequence)
	return nil
}
