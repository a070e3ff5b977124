package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	maxGroupValues = 300
	maxLabelBytes  = 80 // on average; longer values are free text
)

// listLabels returns the fields whose values name something, and so may be a member or a group.
func (p *plan) listLabels(raw *sample) []*field {
	return rankFields(raw.fields, nil, func(f *field) bool {
		isValue := slices.ContainsFunc(p.values, func(v valueField) bool { return v.field.path == f.path })
		isName := !f.isMostly(f.numberCount) || f.hasKeyword(idKeywords) || f.hasKeyword(memberKeywords)
		return isName && !isValue && !f.isMetadata() && !f.isMostly(f.dateCount) && !f.isMostly(f.booleanCount) &&
			f.path != p.time.path && f.countDistinct() > 0 && f.totalBytes/f.presentCount <= maxLabelBytes
	})
}

func (p *plan) chooseMember(labels []*field) {
	// Of names with the same priority, the most likely member has many values that recur.
	labels = slices.Clone(labels)
	slices.SortStableFunc(labels, func(a, b *field) int { return cmp.Compare(countRecurring(b), countRecurring(a)) })
	members := rankFields(labels, memberKeywords, func(f *field) bool { return !isEventID(f) || len(labels) == 1 })
	members = moveToEnd(members, func(f *field) bool {
		isAttribute := f.hasKeyword(attributeKeywords) || f.hasKeyword(memberKeywords) && f.hasKeyword(groupKeywords)
		isRare := f.presentCount*10 < p.sample.eventCount
		return isRare || isAttribute && !f.hasKeyword(idKeywords)
	})
	if len(members) == 0 {
		p.addFindingf("member", "none: no field names someone or something to rank")
		return
	}
	p.member = members[0]
	p.addFindingf("member", "%q, with %s in %d of %d events",
		p.member.path, describeDistinct(p.member), p.member.presentCount, p.sample.eventCount)
}

func (p *plan) chooseGroup(raw *sample, labels []*field) {
	labels = slices.Clone(labels)
	slices.SortStableFunc(labels, func(a, b *field) int {
		return cmp.Or(cmp.Compare(len(a.words), len(b.words)), cmp.Compare(countRecurring(b), countRecurring(a)))
	})
	groups := rankFields(labels, groupKeywords, func(f *field) bool {
		count := f.countDistinct()
		recurs := count*2 <= f.presentCount || f.hasKeyword(groupKeywords)
		return f != p.member && !isEventID(f) && p.occursWithValue(raw, f) &&
			count > 1 && count <= maxGroupValues && recurs
	})
	if len(groups) > 0 {
		p.group = groups[0]
		p.addFindingf("group", "%q, with %s", p.group.path, describeDistinct(p.group))
	}
}

// occursWithValue reports whether some event has both f and the first value, as a board of the two requires.
func (p *plan) occursWithValue(raw *sample, f *field) bool {
	if len(p.values) == 0 {
		return true
	}
	value := raw.byPath[p.values[0].field.path] // nil if it is derived
	return value == nil || value.events.IntersectionCardinality(&f.events) > 0
}

// countRecurring returns the number of distinct values, or 1 if no value recurs.
func countRecurring(f *field) int {
	if !f.hasSharedValue {
		return 1
	}
	return f.countDistinct()
}

func describeDistinct(f *field) string {
	switch count := f.countDistinct(); {
	case count >= maxDistinct:
		return fmt.Sprintf("%d values or more", count)
	case count == 1:
		return "1 value"
	default:
		return fmt.Sprintf("%d values", count)
	}
}

func isEventID(f *field) bool {
	isTopLevel := !strings.Contains(f.path, ".")
	return f.hasKeyword(idKeywords) &&
		(f.hasKeyword(deduplicationKeywords) || isTopLevel && (len(f.words) == 1 || f.hasKeyword(eventIDKeywords)))
}

// chooseID is conservative, because a wrong id makes the ledger drop real events.
func (p *plan) chooseID() {
	ids := rankFields(p.sample.fields, eventIDKeywords, func(f *field) bool {
		// A bare id in a sample with no times more likely identifies an entity than an event.
		identifiesEvent := isEventID(f) && (f.hasKeyword(eventIDKeywords) || p.time.path != "")
		isMember := p.member != nil && f.path == p.member.path
		return identifiesEvent && !isMember && !f.hasSharedValue && f.presentCount == p.sample.eventCount
	})
	if len(ids) == 0 {
		p.addFindingf("id", "none that is sure to name one event, so an event sent twice counts twice")
		return
	}
	p.id = ids[0]
	p.addFindingf("id", "%q, which no two different events share", p.id.path)
}
