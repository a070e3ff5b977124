package schema

import (
	"maps"
	"slices"

	"github.com/tallyline/tallyline/schema/event"
)

// FieldUse is the set of ways in which a configuration uses a field.
type FieldUse uint8

// The uses of a field.
const (
	UsedAsText FieldUse = 1 << iota
	UsedAsNumber
	UsedAsTime
)

// Fields returns every field that the configuration reads from an event.
// Derived fields and those of the message or of an item are excluded, and the inputs of derived fields are included.
func (c *Config) Fields() map[string]FieldUse {
	fields := c.Events.collectFields(c.Views)
	maps.DeleteFunc(fields, func(path string, _ FieldUse) bool {
		return event.IsMessageField(path) || event.IsItemField(path) || c.Events.Derive[path] != ""
	})
	return fields
}

// For returns the settings without the derived fields that neither they nor the views use.
func (e Events) For(views ...View) Events {
	fields := e.collectFields(views)
	e.Derive = maps.Clone(e.Derive)
	maps.DeleteFunc(e.Derive, func(name, _ string) bool { return fields[name] == 0 })
	return e
}

func (e Events) collectFields(views []View) map[string]FieldUse {
	fields := map[string]FieldUse{}
	var addUse func(usage FieldUse, paths ...string)
	addUse = func(usage FieldUse, paths ...string) {
		for _, path := range paths {
			if path == "" || fields[path]&usage != 0 {
				continue
			}
			fields[path] |= usage
			if expression := e.Derive[path]; expression != "" {
				addUse(max(UsedAsText, usage&UsedAsNumber), event.ListInputs(expression)...)
			}
		}
	}
	addUse(UsedAsTime, e.Time)
	addUse(UsedAsText, e.ID...)
	for _, view := range views {
		addUse(UsedAsText, slices.Concat(view.By, view.Fields, view.MemberFields(), []string{view.Device})...)
		addUse(UsedAsNumber, view.Value)
		for _, key := range view.Tiebreak {
			addUse(UsedAsNumber, key.Value)
		}
		addUse(UsedAsTime, view.At)
		addUse(UsedAsText, view.ForEach)
		for _, filter := range slices.Concat(view.Where, view.Leave, view.Cancel) {
			addUse(getFilterUse(filter.Test), filter.Field)
		}
	}
	return fields
}

func getFilterUse(test event.Test) FieldUse {
	if test.ComparesNumbers() {
		return UsedAsNumber
	}
	return UsedAsText
}

// NewLayout returns a layout with no fields, for events with these settings.
func (e Events) NewLayout() *event.Layout {
	return &event.Layout{Settings: event.Settings{
		Time: e.Time, TimeFormat: e.TimeFormat, Timezone: e.Timezone,
		MaxClockSkew: e.MaxClockSkew, ID: e.ID, Derive: e.Derive,
	}}
}
