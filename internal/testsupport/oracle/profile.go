package oracle

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
)

type profile struct {
	view      *view
	values    groupMap[[]fieldValue] // indexed as fields
	fields    []fieldGetter
	forgotten map[string]bool
}

// fieldValue is the latest value of one field, and the time of the event that set it.
type fieldValue struct {
	text string
	time int64
}

func newProfile(v *view) profile {
	return profile{v, groupMap[[]fieldValue]{}, mapSlice(v.config.Fields, v.resolveField), map[string]bool{}}
}

func (p profile) add(e acceptedEvent) outcome {
	if !slices.ContainsFunc(p.fields, func(getText fieldGetter) bool { return getText(e.source) != "" }) {
		return newOutcome(missing)
	}
	return newOutcome(p.view.writeToGroup(e, maxTimestamp, func() rejectReason {
		members := p.values.getOrCreate(e.group)
		values := members[e.member]
		if values == nil {
			values = make([]fieldValue, len(p.fields))
			members[e.member] = values
		}
		for i, getText := range p.fields {
			if text := getText(e.source); text != "" && e.time >= values[i].time {
				values[i] = fieldValue{text, e.time}
			}
		}
		return notRejected
	}))
}

func (p profile) deleteMember(member string) {
	p.values.deleteMember(member)
	p.forgotten[member] = true
}

func (p profile) clearGroups(match func(string) bool) { p.values.clearGroups(match) }

func (p profile) check(ctx context.Context, c checkContext) error {
	checkValues := func(query aggregates.Query, values []fieldValue) error {
		actual, err := c.reader.Profile(ctx, query)
		if err != nil {
			return err
		}
		expected := strings.Join(mapSlice(values, func(value fieldValue) string { return value.text }), separator)
		return expect.Equal("fields", joinFields(p.view.config.Fields, actual.Fields), expected)
	}
	return checkEachGroup(p.view, p.values, func(query aggregates.Query, members map[string][]fieldValue) error {
		checkForgotten := func(query aggregates.Query, _ bool) error {
			if members[query.Member] != nil {
				return nil // the member has sent an event since it was forgotten
			}
			_, err := c.reader.Profile(ctx, query)
			return expect.NoMember(query.Member, err)
		}
		if err := expect.EachMember(ctx, c.maxLookups, query, p.forgotten, checkForgotten); err != nil {
			return err
		}
		return expect.EachMember(ctx, c.maxLookups, query, members, checkValues)
	})
}

const separator = " | "

// joinFields joins the named fields of a result, each as the text that was sent.
func joinFields(names []string, fields aggregates.Fields) string {
	texts := mapSlice(names, func(name string) string {
		var text string
		if err := json.Unmarshal(fields[name], &text); err != nil {
			return string(fields[name]) // a number, or omitted
		}
		return text
	})
	return strings.Join(texts, separator)
}
