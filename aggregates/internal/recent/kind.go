// Package recent is the kind that keeps the newest events, in order of time.
package recent

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// An entry starts with the event's offset and its stream's hash, which keep equal events distinct and in order.
// With for_each, the item's index in the list is added to the hash.
const entryPrefixBytes = engine.EventOffsetBytes + 4

// Kind implements engine.Kind and engine.ExpiringKind.
type Kind struct{}

var traits = engine.Traits{Name: schema.KindRecent, Parts: []store.Part{store.Ranks, store.Runs}, HoldsMembers: true}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	layout := columns.Layout()
	tags, err := newTagWriter(view, layout)
	return &writer{definition: view.Definition, slots: layout.Slots(view.Definition.Fields), tags: tags}, err
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, eventCount int64) (int64, string) {
	rule := "about 120 bytes more than each event in the window"
	if definition.Size > 0 {
		eventCount = min(eventCount, boardCount*definition.Size)
		rule += fmt.Sprintf(", for up to %d in a group", definition.Size)
	}
	return 300*boardCount + 250*eventCount, rule
}

// GetGroupExpiry implements engine.ExpiringKind.
func (Kind) GetGroupExpiry(definition *schema.View, latest int64) int64 {
	if definition.Within == 0 {
		return calendar.MaxTimestamp
	}
	return latest + definition.Within.Microseconds()
}

// getMaxExpiredTime returns the latest event time that is outside the view's `within` at now.
func getMaxExpiredTime(definition *schema.View, now int64) int64 {
	if definition.Within == 0 {
		return calendar.MinTimestamp
	}
	return now - definition.Within.Microseconds()
}

type writer struct {
	definition *schema.View
	slots      []event.Slot // of the view's fields
	tags       *tagWriter
}

func (w *writer) Prepare(items []engine.Item) {
	for i := range items {
		items[i].Expired = items[i].Time <= getMaxExpiredTime(w.definition, items[i].Received)
	}
}

func (w *writer) NewState(scope *engine.Scope) engine.State {
	streamHash := min(uint32(column.HashName(scope.Stream)), math.MaxUint32-event.MaxListLength)
	return &state{writer: w, definition: w.definition, scope: scope, streamHash: streamHash}
}

// appendEntry appends an event's prefix, and then its JSON or, if the view has fields, a JSON array of their values.
// Any tags follow.
func (w *writer) appendEntry(target []byte, e *event.Event, streamHash uint32) []byte {
	target = engine.AppendEventOffset(target, e.Sequence, e.Index)
	target = binary.BigEndian.AppendUint32(target, streamHash+uint32(e.Element))
	if len(w.slots) == 0 {
		return w.tags.appendTags(append(target, e.Raw...), e)
	}
	separator := byte('[')
	for _, slot := range w.slots {
		target = e.Values[slot].AppendJSON(append(target, separator))
		separator = ','
	}
	return w.tags.appendTags(append(target, ']'), e)
}

// decodeEntry returns the JSON object that an entry stands for, with its values and tags.
func decodeEntry(definition *schema.View, entry store.Scored) identity.Entry {
	stored, tags := cutTags(entry.Member[entryPrefixBytes:])
	if definition.Fields == nil {
		return identity.Entry{Object: stored, Tags: tags}
	}
	object, values := []byte{'{'}, event.Elements(stored)
	for i, value := range values {
		if value.Kind == event.Absent {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = event.Value{Kind: event.Text, Text: definition.Fields[i]}.AppendJSON(object)
		object = value.AppendJSON(append(object, ':'))
	}
	return identity.Entry{Object: string(append(object, '}')), Fields: definition.Fields, Values: values, Tags: tags}
}
