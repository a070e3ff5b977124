package scoreset

import (
	"fmt"
	"unsafe"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// MaxFieldBytes is the most text that a leaderboard keeps from the fields of one event.
const MaxFieldBytes = 16 << 10

var errLongFields = fmt.Errorf("makes the view's fields longer than %d bytes", MaxFieldBytes)

// recordReader reads the tiebreak keys and the fields of events.
type recordReader struct {
	definition *schema.View
	keySlots   []event.Slot
	fieldSlots []event.Slot
}

func newRecordReader(definition *schema.View, layout *event.Layout) recordReader {
	reader := recordReader{definition: definition, fieldSlots: layout.Slots(definition.Fields)}
	for _, key := range definition.Tiebreak {
		reader.keySlots = append(reader.keySlots, layout.Slot(key.Value))
	}
	return reader
}

// validate rejects the items whose keys or fields are not usable.
func (r *recordReader) validate(items []engine.Item) {
	for index, slot := range r.keySlots {
		for i := range items {
			if _, err := items[i].Event.Values[slot].Quantity(0); err != nil {
				items[i].Reject(engine.RejectField(r.definition.Tiebreak[index].Value, err))
			}
		}
	}
	if len(r.fieldSlots) == 0 {
		return
	}
	for i := range items {
		byteCount := 0
		for index, slot := range r.fieldSlots {
			byteCount += len(items[i].Event.Values[slot].Text)
			if byteCount > MaxFieldBytes {
				items[i].Reject(engine.RejectField(r.definition.Fields[index], errLongFields))
			}
		}
	}
}

// readKeys returns the encoded keys of a valid event. They share the memory of buffer.
func (r *recordReader) readKeys(e *event.Event, buffer *[]byte) string {
	keys := (*buffer)[:0]
	for i, slot := range r.keySlots {
		value, _ := e.Values[slot].Quantity(0) // validate has checked it
		keys = appendKey(keys, orientKey(r.definition.Tiebreak[i], value))
	}
	*buffer = keys
	return unsafe.String(unsafe.SliceData(keys), len(keys))
}

// readFields returns a JSON array of an event's fields, with null for each missing one.
func (r *recordReader) readFields(e *event.Event, buffer *[]byte) string {
	if len(r.fieldSlots) == 0 {
		return ""
	}
	encoded := (*buffer)[:0]
	for _, slot := range r.fieldSlots {
		value := e.Values[slot]
		if value.Missing() {
			value = event.Value{}
		}
		encoded = value.AppendJSON(append(encoded, ','))
	}
	encoded[0] = '['
	encoded = append(encoded, ']')
	*buffer = encoded
	return string(encoded)
}
