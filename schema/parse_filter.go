package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tallyline/tallyline/schema/event"
)

// maxTestDepth stops the recursion if a YAML alias refers to itself.
const maxTestDepth = 8

var (
	// formattedNumberPattern matches numbers with separators, a currency, a unit prefix or a radix, and infinity.
	formattedNumberPattern = regexp.MustCompile(
		`(?i)^[-+−]?(\p{Sc}?\pZ?[\d.,][\d.,_'’\pZ]*(\p{Sc}|[%kmb])?|0x[\da-f_]+|0[ob][\d_]+|\.inf|\.nan)$`)
	// dottedTextPattern matches dates, versions and addresses such as 2026.03.09, which compare as text.
	dottedTextPattern    = regexp.MustCompile(`^\d+(\.\d+){2,}$`)
	groupedDigitsPattern = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([_,]\d{3})+(\.\d+)?$`)
)

// checkBound refuses a bound that looks like a number but would be compared as text.
func checkBound(bound string) error {
	isDottedText := dottedTextPattern.MatchString(bound) && !strings.HasSuffix(bound, ".000")
	if !event.IsNumber(bound) && formattedNumberPattern.MatchString(bound) && !isDottedText {
		return fmt.Errorf("%q would be compared as text: write a plain decimal number, such as 1000 or 0.5", bound)
	}
	return nil
}

func parseFilters(view *section, key string) event.Filters {
	s := view.readSection(key)
	var filters event.Filters
	for _, field := range s.keys {
		filters = append(filters, event.Filter{Field: field.Value, Test: parseTest(s, field.Value, 0)})
	}
	// The order of keys in the file must not make a new generation.
	slices.SortFunc(filters, func(a, b event.Filter) int { return strings.Compare(a.Field, b.Field) })
	return filters
}

func parseTest(parent *section, key string, depth int) event.Test {
	node := parent.values[key]
	if node.Kind != yaml.MappingNode {
		return event.Test{Equals: parseLiterals(parent, key)}
	}
	s := parent.readSection(key)
	defer s.refuseUnknownKeys()
	test := event.Test{
		Prefix: s.readText("prefix", ""),
		Gte:    s.readValidText("gte", "", checkBound),
		Lte:    s.readValidText("lte", "", checkBound),
		Matches: readScalar(s, "matches", "", func(pattern string) (string, error) {
			_, err := regexp.Compile(pattern)
			return pattern, err
		}),
	}
	s.knownKeys = append(s.knownKeys, "not", "contains") // not read with readNode, because null is a test
	if len(s.keys) == 0 || depth > maxTestDepth {
		parent.failKey(key, "must be a value, a list of values, or a test such as {gte: 10}")
		return test
	}
	if s.values["not"] != nil {
		test.Not = new(parseTest(s, "not", depth+1))
	}
	if s.values["contains"] != nil {
		test.Contains = new(parseTest(s, "contains", depth+1))
	}
	return test
}

func parseLiterals(s *section, key string) []event.Value {
	var literals []event.Value
	for _, item := range listItems(s.values[key]) {
		literal := event.Value{Kind: event.Text, Text: item.Value}
		numeric := event.IsNumber(item.Value)
		switch {
		case item.Kind != yaml.ScalarNode:
			s.failKey(key, "a list holds plain values only, such as [score, bonus]")
		case item.Tag == "!!null":
			literal = event.Value{}
		case item.Tag == "!!bool":
			literal = event.Value{Kind: event.Bool, Text: strings.ToLower(item.Value)}
		case item.Style == 0 && numeric:
			literal.Kind = event.Number
		case item.Style == 0 && groupedDigitsPattern.MatchString(item.Value):
			s.failKey(key, "%s would be compared as text: remove the separators from a number, or quote text",
				item.Value)
		}
		literals = append(literals, literal)
	}
	if literals == nil {
		s.failKey(key, "is an empty list, which nothing matches: fill it, or remove the key")
	}
	return literals
}
