package event

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

const noSlot Slot = -1

// FieldError is an error in one field of an event.
type FieldError struct {
	Field string
	Err   error
}

func (e FieldError) Error() string { return fmt.Sprintf("%q %v", e.Field, e.Err) }
func (e FieldError) Unwrap() error { return e.Err }

// Decoder converts messages to events. It is not safe for concurrent use.
type Decoder struct {
	settings    Settings
	times       *TimeParser
	slotCount   int
	derivations []*derivation // in dependency order
	timeSlot    Slot
	idSlots     []Slot
	// sentIDSlots are the parts of the id that a sender can omit. An event with none of them has no id.
	sentIDSlots   []Slot
	messageFields []messageField

	scanner objectScanner
	idKey   []byte // reused by readID
}

// messageField is a field for which IsMessageField is true.
type messageField struct {
	path string
	slot Slot
}

func (f messageField) readValue(message *Message, index int32) Value {
	switch f.path {
	case SubjectField:
		return Value{Kind: Text, Text: message.Subject}
	case EventIndexField:
		return Value{Kind: Number, Text: strconv.Itoa(int(index))}
	default:
		return message.findHeader(f.path[len(HeaderPrefix):])
	}
}

// NewDecoder returns a decoder of the layout's fields. Call it after all views have added theirs.
func NewDecoder(layout *Layout) (*Decoder, error) {
	settings := layout.Settings
	times, err := settings.newTimeParser()
	if err != nil {
		return nil, err
	}
	d := &Decoder{
		settings: settings, times: times, timeSlot: noSlot, idSlots: layout.Slots(settings.ID),
		scanner: objectScanner{root: &pathNode{slot: noSlot}, needsFingerprint: len(settings.ID) > 0},
	}
	for i, path := range settings.ID {
		if path != SubjectField && path != EventIndexField {
			d.sentIDSlots = append(d.sentIDSlots, d.idSlots[i])
		}
	}
	if settings.Time != "" {
		d.timeSlot = layout.Slot(settings.Time)
	}
	formulas, err := compileFormulas(settings, layout.paths)
	if err != nil {
		return nil, err
	}
	for _, formula := range formulas {
		d.derivations = append(d.derivations, newDerivation(formula, layout))
	}
	for slot, path := range layout.paths {
		if _, isDerived := settings.Derive[path]; isDerived {
			continue
		}
		if IsMessageField(path) {
			d.messageFields = append(d.messageFields, messageField{path: path, slot: Slot(slot)})
		} else {
			d.scanner.root.insert(path, Slot(slot))
		}
	}
	d.slotCount = len(layout.paths)
	return d, nil
}

// Decode appends the events in b.Messages to b.Events. The outcome of each is Accepted or Invalid.
func (d *Decoder) Decode(b *Batch) {
	var message *Message
	var index int32
	parse := func(raw string) error {
		d.scanner.values = b.values.reserve(d.slotCount)
		return d.scanner.scanObject(raw)
	}
	emit := func(raw string, err error) {
		b.Events = append(b.Events, Event{})
		e := &b.Events[len(b.Events)-1]
		e.Message = message
		e.Raw = raw
		e.Index = index
		index++
		if err == nil {
			e.Values = d.scanner.values
			e.Fingerprint = d.scanner.fingerprint
			b.values.commit(d.slotCount)
			b.textBytes += d.computeFields(e.Values, message, e.Index)
			err = d.readTimeAndID(e)
		}
		if err != nil {
			e.Outcome = Invalid
			e.Cause = err
			b.textBytes += causeBytes
		}
	}
	messageSplitter := splitter{parse: parse, emit: emit}
	d.scanner.unescapedBytes = 0
	for i := range b.Messages {
		message = &b.Messages[i]
		index = 0
		messageSplitter.splitMessage(asString(message.Data))
	}
	b.textBytes += d.scanner.unescapedBytes
}

// DecodeFields returns the fields of one event by Slot, including derived fields. It does not check the
// event's time or id. If raw is not valid JSON, it reads those top-level members that are.
func (d *Decoder) DecodeFields(subject, raw string) []Value {
	values := make([]Value, d.slotCount)
	d.scanner.values = values
	raw = trimSpace(raw)
	if strings.HasPrefix(raw, "{") && d.scanner.scanObject(raw) != nil {
		ends, _ := findMemberEnds(raw)
		start := 1
		for _, end := range append(ends, len(raw)) {
			_ = d.scanner.scanObject("{" + raw[min(start, end):end] + "}")
			start = end + 1
		}
	}
	d.computeFields(values, &Message{Subject: subject}, 0)
	return values
}

// computeFields sets the message's fields and the derived ones, and returns the size of the text that it allocated.
func (d *Decoder) computeFields(values []Value, message *Message, index int32) (textBytes int) {
	for _, field := range d.messageFields {
		values[field.slot] = field.readValue(message, index)
	}
	for _, derived := range d.derivations {
		value := derived.compute(values)
		values[derived.slot] = value
		textBytes += len(value.Text)
	}
	return textBytes
}

func (d *Decoder) readTimeAndID(e *Event) error {
	if err := d.readTime(e); err != nil {
		return FieldError{d.settings.Time, err}
	}
	return d.readID(e)
}

func (d *Decoder) readTime(e *Event) error {
	if d.timeSlot == noSlot {
		e.Time = e.Received()
		return nil
	}
	var err error
	e.Time, err = d.times.ParseEventTime(e.Values[d.timeSlot], e.Received(), d.settings.MaxClockSkew)
	return err
}

var errEmptyID = errors.New("is empty: send an id, or omit the field to bypass the ledger")

func (d *Decoder) readID(e *Event) error {
	isSent := func(slot Slot) bool { return e.Values[slot].Kind != Absent }
	if !slices.ContainsFunc(d.sentIDSlots, isSent) {
		return nil
	}
	key := d.idKey[:0]
	for i, slot := range d.idSlots {
		part, err := e.Values[slot].Name()
		if err != nil {
			if errors.Is(err, ErrMissing) {
				err = errEmptyID
			}
			return FieldError{d.settings.ID[i], err}
		}
		key = appendText(key, part)
	}
	d.idKey = key
	e.ID = xxh3.Hash128(key)
	e.HasID = true
	return nil
}

// HashID returns the ID of the events whose id fields have the values parts.
func HashID(parts []string) xxh3.Uint128 {
	var key []byte
	for _, part := range parts {
		key = appendText(key, part)
	}
	return xxh3.Hash128(key)
}
