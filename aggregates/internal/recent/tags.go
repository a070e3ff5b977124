package recent

import (
	"slices"
	"sync"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/schema/event"
)

// An entry whose JSON lacks a member field ends with that field's tag, so that a forget can find it.
// The tags are followed by one byte, tagMarker plus their count, with which no JSON object or array ends.
const (
	tagMarker   = 0x80
	maxTagCount = 0x7f
)

// tagWriter appends the tags of one view's entries.
type tagWriter struct {
	fields []taggedField
	// mu guards the fields' readers: a sequential commit adds items while the next accumulator does.
	mu sync.Mutex
}

type taggedField struct {
	tagger identity.Tagger
	slot   event.Slot
	read   identity.Reader // if set, it replaces slot, because the layout has no such definition of the field
}

func newTagWriter(view *engine.View, layout *event.Layout) (*tagWriter, error) {
	w, storedFields := &tagWriter{}, view.Definition.Fields
	for _, field := range view.MemberFields {
		isStored := slices.Contains(storedFields, field.Name) ||
			storedFields == nil && !slices.ContainsFunc(field.ListInputs(), event.IsMessageField)
		if isStored || len(w.fields) == maxTagCount {
			continue
		}
		tagged := taggedField{tagger: field.NewTagger()}
		switch {
		case field.Equal(identity.NewField(field.Name, layout.Settings)):
			tagged.slot = layout.Slot(field.Name)
		case !field.IsReadable():
			continue
		default:
			read, err := field.NewReader()
			if err != nil {
				return nil, err
			}
			tagged.read = read
		}
		w.fields = append(w.fields, tagged)
	}
	return w, nil
}

func (w *tagWriter) appendTags(target []byte, e *event.Event) []byte {
	if len(w.fields) == 0 {
		return target
	}
	for i := range w.fields {
		target = w.fields[i].tagger.AppendTag(target, w.readName(&w.fields[i], e))
	}
	return append(target, tagMarker+byte(len(w.fields)))
}

func (w *tagWriter) readName(field *taggedField, e *event.Event) string {
	if field.read == nil {
		return identity.GetName(e.Values[field.slot])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return identity.GetName(field.read(e.Subject, e.Raw))
}

// cutTags splits an entry without its prefix into its JSON and its tags.
func cutTags(stored string) (text, tags string) {
	last := len(stored) - 1
	if last < 0 || stored[last] < tagMarker {
		return stored, ""
	}
	start := max(0, last-identity.TagBytes*int(stored[last]-tagMarker))
	return stored[:start], stored[start:last]
}
