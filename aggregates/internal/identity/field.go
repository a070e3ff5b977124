// Package identity decides whether an event, a group or a composite member belongs to a given member.
package identity

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Field is a field that can hold a member, with all that its value depends on. It is stored in
// a forget command, so that the command keeps its meaning when the configuration changes.
type Field struct {
	Name    string `json:"name"`
	ForEach string `json:"for_each,omitempty"` // the list, if the value depends on $item

	// Set only for a derived field.
	Derive     map[string]string `json:"derive,omitempty"` // its expression, and those of its inputs
	Timezone   string            `json:"timezone,omitempty"`
	TimeFormat string            `json:"time_format,omitempty"`
}

// NewField returns the field that name means under settings.
func NewField(name string, settings event.Settings) Field {
	field := Field{Name: name}
	if settings.ReadsItem(name) {
		field.ForEach = settings.ForEach
	}
	if settings.Derive[name] != "" {
		field.Derive = schema.Events{Derive: settings.Derive}.For(schema.View{Member: name}).Derive
		field.Timezone = settings.Timezone
		field.TimeFormat = settings.TimeFormat
	}
	return field
}

// Equal reports whether two fields have the same name and definition.
func (f Field) Equal(other Field) bool {
	return f.Name == other.Name && f.Timezone == other.Timezone && f.TimeFormat == other.TimeFormat &&
		f.ForEach == other.ForEach && maps.Equal(f.Derive, other.Derive)
}

// AddFields appends to fields those of added that it lacks.
func AddFields(fields []Field, added ...Field) []Field {
	for _, field := range added {
		if !slices.ContainsFunc(fields, field.Equal) {
			fields = append(fields, field)
		}
	}
	return fields
}

// ResolveFields returns every combination of a definition for each of names. Only an item field can have several.
// A name that is not in definitions is a field of the event that is not derived.
func ResolveFields(names []string, definitions []Field) [][]Field {
	combinations := [][]Field{nil}
	for _, name := range names {
		candidates := slices.DeleteFunc(slices.Clone(definitions), func(field Field) bool { return field.Name != name })
		if len(candidates) == 0 {
			candidates = []Field{{Name: name}}
		}
		var extended [][]Field
		for _, fields := range combinations {
			for _, candidate := range candidates {
				extended = append(extended, append(slices.Clip(fields), candidate))
			}
		}
		combinations = extended
	}
	return combinations
}

// ListInputs returns the event's own fields that the value depends on.
func (f Field) ListInputs() []string {
	inputs := []string{f.Name}
	for _, expression := range f.Derive {
		inputs = append(inputs, event.ListInputs(expression)...)
	}
	slices.Sort(inputs)
	return slices.DeleteFunc(slices.Compact(inputs), func(input string) bool { return f.Derive[input] != "" })
}

// Reader returns a field's value in an event that may be malformed. It is not safe for concurrent use.
type Reader func(subject, raw string) event.Value

// IsReadable reports whether an event's subject and JSON determine one value of the field.
func (f Field) IsReadable() bool {
	isUnavailable := func(input string) bool { return event.IsMessageField(input) && input != event.SubjectField }
	return f.ForEach == "" && !slices.ContainsFunc(f.ListInputs(), isUnavailable)
}

func (f Field) newLayout() *event.Layout {
	return schema.Events{Derive: f.Derive, Timezone: f.Timezone, TimeFormat: f.TimeFormat}.NewLayout()
}

// newItemReader returns a function that lists the names of a field with ForEach, or "" for an event with no item.
func (f Field) newItemReader() (func(raw string) []string, error) {
	layout := f.newLayout()
	itemLayout := layout.ForEach(f.ForEach)
	slot := itemLayout.Slot(f.Name)
	expander, err := event.NewExpander(itemLayout)
	if err != nil {
		return nil, err
	}
	decoder, err := event.NewDecoder(layout)
	if err != nil {
		return nil, err
	}
	var items event.Batch
	return func(raw string) []string {
		items.Reset()
		expander.AppendItems(&items, &event.Event{Values: decoder.DecodeFields("", raw)})
		names := make([]string, max(1, len(items.Events)))
		for i, item := range items.Events {
			names[i] = GetName(item.Values[slot])
		}
		return names
	}, nil
}

// NewReader returns a reader of the field.
func (f Field) NewReader() (Reader, error) {
	layout := f.newLayout()
	slot := layout.Slot(f.Name)
	decoder, err := event.NewDecoder(layout)
	if err != nil {
		return nil, err
	}
	return func(subject, raw string) event.Value { return decoder.DecodeFields(subject, raw)[slot] }, nil
}

func (f Field) encode() []byte {
	encoded, _ := json.Marshal(f) // a field is plain data
	return encoded
}

// GetName returns the member that value names, or "" if it names none.
func GetName(value event.Value) string {
	name, _ := value.Name()
	return name
}
