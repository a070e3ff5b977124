// Package outcomes lists the counts of event outcomes under their JSON names in
// the status, so that tables, summaries and metrics all agree with it.
package outcomes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
)

// WithoutID is the one count that is not an outcome: those events are also accepted.
const WithoutID = "without_id"

// Count is how many events had one outcome.
type Count struct {
	Name   string
	Events int64
}

// Counts keeps the order of the JSON.
type Counts []Count

// Of lists the fields of counts.
func Of[C aggregates.EventCounts | aggregates.ViewCounts](counts C) (list Counts) {
	for field, value := range reflect.ValueOf(counts).Fields() {
		list = append(list, Count{field.Tag.Get("json"), value.Int()})
	}
	return list
}

// Between returns after minus before for each count.
func Between[C aggregates.EventCounts | aggregates.ViewCounts](before, after C) Counts {
	list := Of(after)
	for i, earlier := range Of(before) {
		list[i].Events -= earlier.Events
	}
	return list
}

// Except returns a copy without the named counts.
func (c Counts) Except(names ...string) Counts {
	return slices.DeleteFunc(slices.Clone(c), func(count Count) bool { return slices.Contains(names, count.Name) })
}

// Any reports whether some count is above zero.
func (c Counts) Any() bool {
	return slices.ContainsFunc(c, func(count Count) bool { return count.Events > 0 })
}

// String returns the counts that are above zero, as in "3 accepted, 1 invalid".
func (c Counts) String() string {
	var parts []string
	for _, count := range c {
		if count.Events > 0 {
			parts = append(parts, fmt.Sprint(count.Events, " ", count.Name))
		}
	}
	return strings.Join(parts, ", ")
}
