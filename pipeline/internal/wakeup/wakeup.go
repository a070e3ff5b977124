// Package wakeup provides a notification that never blocks its sender.
package wakeup

// Signal holds at most one pending notification. The consumer receives from it like from any channel.
type Signal chan struct{}

// NewSignal returns a signal with no pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify makes a notification pending, unless one already is.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
