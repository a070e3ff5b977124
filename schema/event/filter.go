package event

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Filters pass an event when every one of them does.
type Filters []Filter

// Filter tests one field.
type Filter struct {
	Field string `json:"field"`
	Test
}

// Test passes a value when every part that is set does.
type Test struct {
	Equals  []Value `json:"equals,omitempty"` // any one of them
	Not     *Test   `json:"not,omitempty"`
	Prefix  string  `json:"prefix,omitempty"`
	Matches string  `json:"matches,omitempty"`
	Gte     string  `json:"gte,omitempty"`
	Lte     string  `json:"lte,omitempty"`
	// Contains passes a list that has an element which passes it.
	Contains *Test `json:"contains,omitempty"`
}

// Matcher is a set of filters compiled for events of one layout. An empty
// one passes everything.
type Matcher []fieldTest

type fieldTest struct {
	slot Slot
	pass predicate
}

type predicate func(Value) bool

// Compile adds the filters' fields to the layout.
func (f Filters) Compile(layout *Layout) (Matcher, error) {
	var matcher Matcher
	for _, filter := range f {
		parts, err := filter.compilePredicates()
		if err != nil {
			return nil, err
		}
		for _, pass := range parts {
			matcher = append(matcher, fieldTest{layout.Slot(filter.Field), pass})
		}
	}
	return matcher, nil
}

// WithoutItemFields returns the tests that do not read $item. layout must be the one that m was compiled for.
func (m Matcher) WithoutItemFields(layout *Layout) Matcher {
	return slices.DeleteFunc(slices.Clone(m), func(test fieldTest) bool {
		return layout.Settings.ReadsItem(layout.paths[test.slot])
	})
}

// Match reports whether the event passes.
func (m Matcher) Match(e *Event) bool {
	for _, test := range m {
		if !test.pass(e.Values[test.slot]) {
			return false
		}
	}
	return true
}

func (t Test) compilePredicates() ([]predicate, error) {
	var parts []predicate
	if t.Equals != nil {
		parts = append(parts, newEqualsAny(t.Equals))
	}
	if t.Prefix != "" {
		parts = append(parts, newPrefix(composeText(t.Prefix)))
	}
	if t.Gte != "" {
		parts = append(parts, newBound(composeText(t.Gte), +1))
	}
	if t.Lte != "" {
		parts = append(parts, newBound(composeText(t.Lte), -1))
	}
	if t.Matches != "" {
		pattern, err := regexp.Compile(composeText(t.Matches))
		if err != nil {
			return nil, err
		}
		parts = append(parts, func(v Value) bool { return v.scalar() && pattern.MatchString(composeText(v.canonical())) })
	}
	if t.Not != nil {
		inner, err := t.Not.compilePredicates()
		if err != nil {
			return nil, err
		}
		parts = append(parts, func(v Value) bool { return !passesAll(inner, v) })
	}
	if t.Contains != nil {
		inner, err := t.Contains.compilePredicates()
		if err != nil {
			return nil, err
		}
		parts = append(parts, func(v Value) bool { return v.isList() && containsElement(v.Text, inner) })
	}
	return parts, nil
}

func passesAll(predicates []predicate, v Value) bool {
	for _, pass := range predicates {
		if !pass(v) {
			return false
		}
	}
	return true
}

func containsElement(list string, predicates []predicate) bool {
	for element := range iterateElements(list) {
		if passesAll(predicates, element) {
			return true
		}
	}
	return false
}

// composeText returns text in Unicode Normalization Form C, in which canonically equivalent texts are equal.
func composeText(text string) string {
	if isASCII(text) {
		return text
	}
	return norm.NFC.String(text)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// newEqualsText passes text that is canonically equivalent to literal, which must be in NFC.
func newEqualsText(literal string) predicate {
	// These are the only ASCII characters that have another canonical spelling: U+212A, U+037E and U+1FEF.
	if isASCII(literal) && !strings.ContainsAny(literal, "K;`") {
		return func(v Value) bool { return v.scalar() && v.canonical() == literal }
	}
	return func(v Value) bool {
		if !v.scalar() {
			return false
		}
		text := v.canonical()
		return text == literal || composeText(text) == literal
	}
}

// newPrefix passes text whose NFC starts with prefix, which must be in NFC.
func newPrefix(prefix string) predicate {
	return func(v Value) bool {
		if !v.scalar() {
			return false
		}
		text := v.canonical()
		// Normalization does not change ASCII that is followed by ASCII.
		if !isASCII(text[:min(len(text), len(prefix)+1)]) {
			text = norm.NFC.String(text)
		}
		return strings.HasPrefix(text, prefix)
	}
}

func newEqualsAny(literals []Value) predicate {
	tests := make([]predicate, len(literals))
	for i, literal := range literals {
		tests[i] = newEquals(literal)
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return func(v Value) bool {
		for _, pass := range tests {
			if pass(v) {
				return true
			}
		}
		return false
	}
}

func newEquals(literal Value) predicate {
	switch {
	case literal.Missing():
		return Value.Missing
	case literal.Kind == Bool:
		return func(v Value) bool { return strings.EqualFold(v.Text, literal.Text) }
	case literal.Kind == Number:
		expected, _ := parseNumber(literal.Text)
		return func(v Value) bool {
			n, ok := parseNumber(v.Text)
			return ok && n.compare(expected) == 0
		}
	default:
		return newEqualsText(composeText(literal.Text))
	}
}

// newBound passes values that equal limit, or are above it (side +1) or below it
// (side -1). A non-numeric limit compares as text, which suits ISO dates.
func newBound(limit string, side int) predicate {
	parsedLimit, numeric := parseNumber(limit)
	if !numeric {
		return func(v Value) bool { return v.scalar() && strings.Compare(composeText(v.Text), limit)*side >= 0 }
	}
	return func(v Value) bool {
		n, ok := parseNumber(v.Text)
		return ok && n.compare(parsedLimit)*side >= 0
	}
}

// ComparesNumbers reports whether the test has a numeric bound.
func (t Test) ComparesNumbers() bool {
	if t.Not != nil {
		return t.Not.ComparesNumbers()
	}
	return IsNumber(t.Gte) || IsNumber(t.Lte)
}
