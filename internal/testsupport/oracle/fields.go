package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema/event"
)

// fieldGetter returns the text of one field, or "" if the event lacks it.
type fieldGetter = func(*testevent.Event) string

// resolveField returns the getter of the named field. The getter of the empty name always returns "".
func (v *view) resolveField(name string) fieldGetter {
	if getText := testevent.FindField(name); getText != nil {
		return getText
	}
	if name != "" {
		v.configErr = fmt.Errorf("the oracle's events have no field %q", name)
	}
	return func(*testevent.Event) string { return "" }
}

// compileFilters returns a function that reports whether an event passes every filter.
func (v *view) compileFilters(filters event.Filters) func(*testevent.Event) bool {
	var predicates []func(*testevent.Event) bool
	for _, filter := range filters {
		getText := v.resolveField(filter.Field)
		matches := testevent.CompileTest(filter.Test)
		predicates = append(predicates, func(e *testevent.Event) bool { return matches(getText(e)) })
	}
	return func(e *testevent.Event) bool {
		return !slices.ContainsFunc(predicates, func(matches func(*testevent.Event) bool) bool { return !matches(e) })
	}
}

// compileTrigger is compileFilters, except that an empty list matches no event.
func (v *view) compileTrigger(filters event.Filters) func(*testevent.Event) bool {
	if len(filters) == 0 {
		return func(*testevent.Event) bool { return false }
	}
	return v.compileFilters(filters)
}

// listExpander gives a view with for_each one event for each element of a list.
type listExpander struct {
	view              *view
	getList           fieldGetter
	matchesEventWhere func(*testevent.Event) bool // the filters that do not read $item
}

func newListExpander(v *view) listExpander {
	readsItem := func(filter event.Filter) bool { return strings.HasPrefix(filter.Field, "$item") }
	eventFilters := slices.DeleteFunc(slices.Clone(v.config.Where), readsItem)
	return listExpander{v, v.resolveField(v.config.ForEach), v.compileFilters(eventFilters)}
}

func (x listExpander) addEvent(e acceptedEvent) {
	if !x.matchesEventWhere(e.source) {
		return
	}
	list := x.getList(e.source)
	items, isList := e.source.ExpandList(list)
	switch {
	case list == "":
		x.view.countOutcome(newOutcome(missing))
	case !isList:
		x.view.countOutcome(newOutcome(badValue))
	}
	for _, item := range items {
		e.source = item
		x.view.add(e)
	}
}
