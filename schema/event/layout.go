// Package event decodes JSON events: field paths, numbers, times, filters and
// derived fields. It does no I/O.
package event

import (
	"slices"
	"strings"
	"time"
)

// The fields that come from an event's message, and not from its JSON.
const (
	SubjectField    = "$subject"     // the NATS subject
	EventIndexField = "$event_index" // Event.Index
	HeaderPrefix    = "$header."     // followed by the name of a NATS header, in any letter case
)

// IsHeaderField reports whether path names a NATS header.
func IsHeaderField(path string) bool { return strings.HasPrefix(path, HeaderPrefix) }

// IsMessageField reports whether path is one of the fields that come from the message.
func IsMessageField(path string) bool {
	return path == SubjectField || path == EventIndexField || IsHeaderField(path)
}

// Limits on input. A value past a limit is rejected, with the cause.
const (
	MaxMemberBytes = 1024    // of a member or a group
	MaxDepth       = 128     // of an event's nesting
	MaxUnits       = 1 << 53 // the largest integer that a Redis score holds exactly
	MaxDecimals    = 9
)

// Settings is the part of the configuration's events section that decoding depends on.
type Settings struct {
	Time         string
	TimeFormat   string
	Timezone     string
	Zone         *time.Location // the rules of Timezone; nil: those of the host
	MaxClockSkew time.Duration
	ID           []string
	Derive       map[string]string
	ForEach      string // set by Layout.ForEach: the list whose element is $item
}

// Slot is a field's index in Event.Values.
type Slot int

// Layout is the set of fields that some views read. Views add their fields, and
// then decoders extract each of them once from each event.
type Layout struct {
	Settings Settings
	paths    []string
	parent   *Layout // set by ForEach: the layout of the events that the items come from
}

// ReadsHeaders reports whether events need Message.Header. Call it after NewDecoder, which adds fields.
func (l *Layout) ReadsHeaders() bool { return slices.ContainsFunc(l.paths, IsHeaderField) }

// Slot returns the field's index, adding it if it is new.
func (l *Layout) Slot(path string) Slot {
	i := slices.Index(l.paths, path)
	if i < 0 {
		i, l.paths = len(l.paths), append(l.paths, path)
	}
	return Slot(i)
}

// Slots returns the index of each field.
func (l *Layout) Slots(paths []string) []Slot {
	slots := make([]Slot, len(paths))
	for i, path := range paths {
		slots[i] = l.Slot(path)
	}
	return slots
}
