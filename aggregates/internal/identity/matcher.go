package identity

import (
	"cmp"
	"slices"

	"github.com/tallyline/tallyline/schema/event"
)

// MissingPart stands for a missing field in the name of a group or of a composite member.
const MissingPart = "(none)"

// Match says whether something belongs to the member. "And" is the minimum of two matches, and "or" the maximum.
type Match uint8

// The matches.
const (
	No Match = iota
	Unknown
	Yes
)

func toMatch(isEqual bool) Match {
	if isEqual {
		return Yes
	}
	return No
}

// condition requires one field to have one value.
type condition struct {
	reader *fieldReader
	value  string // "" for a missing part of a composite member
	tag    string
}

// Matcher recognises one member. It is not safe for concurrent use.
type Matcher struct {
	alternatives [][]*condition // something matches if it meets all the conditions of one alternative
}

// AddAlternative makes the matcher accept whatever has values[i] in each fields[i].
func (m *Matcher) AddAlternative(fields []Field, values []string) error {
	var conditions []*condition
	for i, field := range fields {
		reader, err := newFieldReader(field)
		if err != nil {
			return err
		}
		c := &condition{reader: reader, value: values[i]}
		if len(fields) > 1 && c.value == MissingPart {
			c.value = ""
		}
		c.tag = string(field.NewTagger().AppendTag(nil, c.value))
		conditions = append(conditions, c)
	}
	m.alternatives = append(m.alternatives, conditions)
	return nil
}

func (m *Matcher) evaluate(test func(*condition) Match) Match {
	best := No
	for _, conditions := range m.alternatives {
		match := Yes
		for _, c := range conditions {
			match = min(match, test(c))
		}
		best = max(best, match)
	}
	return best
}

// MatchesParts reports whether a group or a composite member, which has parts[i] in fields[i], is the member's.
func (m *Matcher) MatchesParts(fields, parts []string) bool {
	return Yes == m.evaluate(func(c *condition) Match {
		index := slices.Index(fields, c.reader.field.Name)
		return toMatch(index >= 0 && index < len(parts) && parts[index] == cmp.Or(c.value, MissingPart))
	})
}

// Entry is what a view has stored of an event.
type Entry struct {
	// Object is the event's JSON or, if Fields is set, an object of only those fields.
	Object string
	Fields []string
	Values []event.Value // of Fields
	Tags   string
}

// MatchEntry returns Unknown if the entry lacks a field that could hold the member.
func (m *Matcher) MatchEntry(entry Entry) Match {
	return m.evaluate(func(c *condition) Match {
		if index := slices.Index(entry.Fields, c.reader.field.Name); index >= 0 {
			return toMatch(GetName(entry.Values[index]) == c.value)
		}
		if match := compareTags(entry.Tags, c.tag); match != Unknown {
			return match
		}
		lacksInput := func(input string) bool {
			// An item field identifies an element, so an entry that lacks the list has nothing of that member.
			return event.IsMessageField(input) ||
				entry.Fields != nil && !slices.Contains(entry.Fields, input) && !event.IsItemField(input)
		}
		if slices.ContainsFunc(c.reader.inputs, lacksInput) {
			return Unknown
		}
		return toMatch(slices.Contains(c.reader.listNames(entry.Object), c.value))
	})
}

// MatchRejected matches the bytes of a rejected event, which may be malformed or truncated.
// It returns Unknown if they are, and a field that could hold the member cannot be read.
func (m *Matcher) MatchRejected(raw string) Match {
	return m.evaluate(func(c *condition) Match {
		switch values, isComplete := c.reader.listRejectedValues(raw); {
		case slices.Contains(values, c.value):
			return Yes
		case isComplete:
			return No
		default:
			return Unknown
		}
	})
}
