package oracle

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

type recent struct {
	view   *view
	events map[string][]acceptedEvent // by group; events with equal times are in stream order
}

type recentRow struct {
	Micros int64
	Fields string
}

func (r recent) getExpiry(e acceptedEvent) int64 {
	if r.view.config.Within == 0 {
		return maxTimestamp
	}
	return e.time + r.view.config.Within.Microseconds()
}

func (r recent) add(e acceptedEvent) outcome {
	return newOutcome(r.view.writeToGroup(e, r.getExpiry(e), func() rejectReason {
		e.source = new(*e.source) // the caller of Add may reuse its slice
		events := r.events[e.group]
		events = append(events, e)
		if size := r.view.config.Size; size > 0 && int64(len(events)) > 4*size {
			events = r.trimToSize(events)
		}
		r.events[e.group] = events
		return notRejected
	}))
}

// trimToSize sorts events in place, oldest first, and returns the newest `size` of them.
func (r recent) trimToSize(events []acceptedEvent) []acceptedEvent {
	slices.SortStableFunc(events, func(x, y acceptedEvent) int { return cmp.Compare(x.time, y.time) })
	if r.view.config.Size == 0 {
		return events
	}
	return slices.Delete(events, 0, max(0, len(events)-int(r.view.config.Size)))
}

func (r recent) deleteMember(member string) {
	for group, events := range r.events {
		r.events[group] = slices.DeleteFunc(r.trimToSize(events), func(e acceptedEvent) bool {
			return e.source.User == member
		})
	}
}

func (r recent) clearGroups(match func(string) bool) {
	for group := range r.events {
		if match(group) {
			r.events[group] = nil
		}
	}
}

func (r recent) check(ctx context.Context, c checkContext) error {
	names := r.view.config.Fields
	if names == nil {
		names = mapSlice(testevent.Fields, func(field testevent.Field) string { return field.Name })
	}
	getters := mapSlice(names, r.view.resolveField)
	toRow := func(entry aggregates.RecentEvent) recentRow {
		var fields aggregates.Fields
		if err := json.Unmarshal(entry.Event, &fields); err != nil {
			return recentRow{entry.Time.UnixMicro(), string(entry.Event)}
		}
		return recentRow{entry.Time.UnixMicro(), joinFields(names, fields)}
	}
	return checkEachGroup(r.view, r.events, func(query aggregates.Query, events []acceptedEvent) error {
		var expected []recentRow
		for _, e := range slices.Backward(r.trimToSize(slices.Clone(events))) {
			if r.getExpiry(e) > c.now {
				texts := mapSlice(getters, func(getText fieldGetter) string { return getText(e.source) })
				expected = append(expected, recentRow{e.time, strings.Join(texts, separator)})
			}
		}
		actual, err := expect.ReadAllPages(ctx, c.reader.Recent, query, func(list *aggregates.RecentEventList) []recentRow {
			return mapSlice(list.Entries, toRow)
		})
		return cmp.Or(err, expect.Rows(actual, expected))
	})
}
