package engine

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/schema/event"
)

var errLongMember = fmt.Errorf("makes the member longer than %d bytes", event.MaxMemberBytes)

// nameKey is the fields that name a member or a group. The values of several fields are
// joined with a slash, and a slash or a backslash in one of them gets a backslash before it.
type nameKey struct {
	fields  []string
	slots   []event.Slot
	isGroup bool // a group has a name even if all its fields are missing
}

// readName returns an event's name. A joined name is appended to buffer, and shares its memory.
func (k *nameKey) readName(e *event.Event, buffer *[]byte) (string, *Rejection) {
	if len(k.slots) > 1 {
		return k.joinName(e, buffer)
	}
	value := e.Values[k.slots[0]]
	if k.isGroup && value.Missing() {
		return identity.MissingPart, nil
	}
	name, err := value.Name()
	if err != nil {
		return "", RejectField(k.fields[0], err)
	}
	return name, nil
}

func (k *nameKey) joinName(e *event.Event, buffer *[]byte) (string, *Rejection) {
	text, start, missingCount := *buffer, len(*buffer), 0
	for i, slot := range k.slots {
		part, err := e.Values[slot].Name()
		if e.Values[slot].Missing() {
			part = identity.MissingPart
			missingCount++
		} else if err != nil {
			return "", RejectField(k.fields[i], err)
		}
		if i > 0 {
			text = append(text, '/')
		}
		text = appendEscaped(text, part)
		if !k.isGroup && len(text)-start > event.MaxMemberBytes {
			return "", RejectField(k.fields[i], errLongMember)
		}
	}
	if !k.isGroup && missingCount == len(k.slots) {
		return "", MissingField
	}
	*buffer = text
	return unsafe.String(&text[start], len(text)-start), nil
}

func appendEscaped(text []byte, part string) []byte {
	for i := range len(part) {
		if part[i] == '/' || part[i] == '\\' {
			text = append(text, '\\')
		}
		text = append(text, part[i])
	}
	return text
}

// SplitName returns the value of each field in a name that partCount fields made.
func SplitName(name string, partCount int) []string {
	if partCount == 1 {
		return []string{name}
	}
	var parts []string
	var part strings.Builder
	for i := 0; i < len(name); i++ {
		switch {
		case name[i] == '/':
			parts = append(parts, part.String())
			part.Reset()
		case name[i] == '\\' && i+1 < len(name):
			i++
			part.WriteByte(name[i])
		default:
			part.WriteByte(name[i])
		}
	}
	return append(parts, part.String())
}
