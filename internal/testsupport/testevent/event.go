// Package testevent defines the typed events that workloads generate and the oracle reads, and evaluates field names
// and filters on them. It shares no logic with the product.
package testevent

import (
	"slices"
	"strconv"
)

// Event is a typed event, before it is encoded as JSON. A field with its zero value is omitted. Fields has the
// JSON names.
type Event struct {
	ID   uint64
	Time int64 // Unix microseconds; after 1973, so that the product infers the unit from the magnitude
	Due  int64 // as Time

	Type, User, Room, Region, Device, Name string

	Points, Stake string // decimal numbers, or any other text

	Items, Tags string // compact JSON, usually a list, or any other text

	Origin string // the message's header Origin, which is not part of the JSON

	Defect Defect

	element listElement // set by ExpandList, in a copy
}

// Defect is a way in which an event is invalid.
type Defect uint8

// The defects.
const (
	NoDefect  Defect = iota
	Truncated        // the JSON object is not closed
	NotObject        // the JSON value is a number
	BadTime          // invalid if events.time is set
	EmptyID          // invalid if events.id is set
)

// Field describes one field of Event.
type Field struct {
	Name    string
	Numeric bool                // not quoted if its text is valid JSON
	Text    func(*Event) string // returns "" if the field is omitted
}

// Fields lists the fields that a configuration may name, in the order in which they are encoded.
var Fields = []Field{
	{"id", false, func(e *Event) string { return FormatID(e.ID) }},
	{"type", false, func(e *Event) string { return e.Type }},
	{"user", false, func(e *Event) string { return e.User }},
	{"room", false, func(e *Event) string { return e.Room }},
	{"region", false, func(e *Event) string { return e.Region }},
	{"device", false, func(e *Event) string { return e.Device }},
	{"name", false, func(e *Event) string { return e.Name }},
	{"points", true, func(e *Event) string { return e.Points }},
	{"stake", true, func(e *Event) string { return e.Stake }},
	{"items", true, func(e *Event) string { return e.Items }},
	{"tags", true, func(e *Event) string { return e.Tags }},
	{"due", true, func(e *Event) string { return formatUnixTime(e.Due) }},
	{"time", true, func(e *Event) string { return formatUnixTime(e.Time) }},
}

// FindField returns the getter of the named field, or nil if an Event has no such field.
func FindField(name string) func(*Event) string {
	if i := slices.IndexFunc(Fields, func(field Field) bool { return field.Name == name }); i >= 0 {
		return Fields[i].Text
	}
	return specialFields[name]
}

// FormatID returns the text of the field id, or "" for 0.
func FormatID(id uint64) string { return formatNonZero(id, 16) }

func formatNonZero(number uint64, base int) string {
	if number == 0 {
		return ""
	}
	return strconv.FormatUint(number, base)
}

// formatUnixTime writes milliseconds, as most senders do, unless that would lose precision.
func formatUnixTime(micros int64) string {
	if micros%1000 == 0 {
		micros /= 1000
	}
	return formatNonZero(uint64(micros), 10)
}
