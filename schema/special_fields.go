package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/schema/event"
)

// headerFieldPattern matches $header. and a token, as RFC 9110 defines it.
var headerFieldPattern = regexp.MustCompile("^\\$header\\.[\\w!#$%&'*+.^`|~-]+$")

// ListHeaders returns the names of the NATS headers that the configuration reads, in lower case.
func (c *Config) ListHeaders() (names []string) {
	for path := range c.Events.collectFields(c.Views) {
		if name, isHeader := strings.CutPrefix(path, event.HeaderPrefix); isHeader {
			names = append(names, strings.ToLower(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ReadsEventIndex reports whether the configuration reads $event_index.
func (c *Config) ReadsEventIndex() bool {
	return c.Events.collectFields(c.Views)[event.EventIndexField] != 0
}

// checkEventFields refuses the uses of $item and $header in the events section that cannot work.
func checkEventFields(s *section, events Events) {
	for _, key := range []string{"time", "id"} {
		selected := Events{Time: events.Time, Derive: events.Derive}
		if key == "id" {
			selected = Events{ID: events.ID, Derive: events.Derive}
		}
		for _, path := range slices.Sorted(maps.Keys(selected.collectFields(nil))) {
			checkHeaderField(s, key, path)
			if event.IsItemField(path) {
				s.failKey(key, "belongs to the whole event, so it cannot read %s", path)
			}
		}
	}
}

// checkViewFields refuses the uses of $item and $header in a view that cannot work.
func checkViewFields(s *section, view *View, events Events) {
	for _, path := range slices.Sorted(maps.Keys(Events{Derive: events.Derive}.collectFields([]View{*view}))) {
		checkHeaderField(s, "", path)
		if event.IsItemField(path) && view.ForEach == "" {
			s.failKey("for_each", "is required, because the view reads %s: add the field that holds the list", path)
		}
	}
	_, isDerived := events.Derive[view.ForEach]
	if isDerived || event.IsItemField(view.ForEach) || event.IsMessageField(view.ForEach) {
		s.failKey("for_each", "%s is never a list: name a field of the event's JSON", view.ForEach)
	}
}

func checkHeaderField(s *section, key, path string) {
	if (event.IsHeaderField(path) || path == "$header") && !headerFieldPattern.MatchString(path) {
		s.failKey(key, "%q names no header: write the name after a dot, such as $header.ce-id", path)
	}
}
