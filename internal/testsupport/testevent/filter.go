package testevent

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tallyline/tallyline/schema/event"
)

// CompileTest returns a function that reports whether a field's text passes test.
func CompileTest(test event.Test) func(string) bool {
	pattern := regexp.MustCompile(norm.NFC.String(test.Matches)) // the configuration has been validated
	isExcluded := func(string) bool { return false }
	if test.Not != nil {
		isExcluded = CompileTest(*test.Not)
	}
	hasElement := func(string) bool { return true }
	if test.Contains != nil {
		matches := CompileTest(*test.Contains)
		hasElement = func(text string) bool {
			elements, _ := parseList(text)
			return slices.ContainsFunc(elements, func(element listElement) bool { return matches(element.text) })
		}
	}
	return func(text string) bool {
		text = norm.NFC.String(text)
		equalsText := func(literal event.Value) bool { return equalsLiteral(text, literal) }
		return (test.Equals == nil || slices.ContainsFunc(test.Equals, equalsText)) &&
			strings.HasPrefix(text, norm.NFC.String(test.Prefix)) &&
			(test.Matches == "" || text != "" && pattern.MatchString(text)) &&
			(test.Gte == "" || comparesAs(text, test.Gte, 0, +1)) &&
			(test.Lte == "" || comparesAs(text, test.Lte, 0, -1)) &&
			hasElement(text) &&
			!isExcluded(text)
	}
}

func equalsLiteral(text string, literal event.Value) bool {
	switch literal.Kind {
	case event.Number:
		return comparesAs(text, literal.Text, 0)
	case event.Bool:
		return strings.EqualFold(text, literal.Text)
	default:
		return text == norm.NFC.String(literal.Text)
	}
}

// comparesAs reports whether comparing text with bound gives one of results (-1, 0 or +1). The comparison is
// numeric if bound is a number, and lexicographic otherwise.
func comparesAs(text, bound string, results ...int) bool {
	numericBound, err := strconv.ParseFloat(bound, 64)
	if err != nil {
		return text != "" && slices.Contains(results, strings.Compare(text, norm.NFC.String(bound)))
	}
	value, err := strconv.ParseFloat(text, 64)
	return err == nil && slices.Contains(results, cmp.Compare(value, numericBound))
}
