package oracle

import (
	"errors"
	"slices"
	"time"
)

// historyEntry is an accepted event, or a command with the time that it was received.
type historyEntry struct {
	event   acceptedEvent
	command *Command
}

// recordEvents adds copies of events to the history, if the oracle keeps one.
func (o *Oracle) recordEvents(events []acceptedEvent) {
	if !o.KeepsHistory {
		return
	}
	for _, e := range events {
		e.source = new(*e.source)
		o.history = append(o.history, historyEntry{event: e})
	}
}

// retractEvents deletes the events with ids from the history. The ledger keeps the ids.
func (o *Oracle) retractEvents(ids []uint64) {
	if !o.KeepsHistory {
		o.historyErr = errors.New("a retraction requires Oracle.KeepsHistory")
	}
	ids = slices.Sorted(slices.Values(ids))
	o.history = slices.DeleteFunc(o.history, func(entry historyEntry) bool {
		if entry.command != nil {
			return false
		}
		_, isListed := slices.BinarySearch(ids, entry.event.source.ID)
		return isListed
	})
	o.hasOutdatedViews = true
}

// refreshViews computes the views from the history, if a retraction has changed it.
func (o *Oracle) refreshViews() {
	if !o.hasOutdatedViews {
		return
	}
	o.hasOutdatedViews = false
	for i, outdated := range o.views {
		o.views[i], _ = newView(outdated.config) // New has returned any error
	}
	for _, entry := range o.history {
		if entry.command != nil {
			o.applyToViews(*entry.command, time.UnixMicro(entry.event.received))
			continue
		}
		for _, v := range o.views {
			v.addEvent(entry.event)
		}
	}
}
