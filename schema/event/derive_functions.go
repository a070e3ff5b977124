package event

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm/runtime"
)

type function = func(arguments ...any) (any, error)

const errArgumentCount operandError = "a function has the wrong number of arguments"

// insertedFunctions are the functions that the rewriter calls, other than $date, which depends on the settings.
var insertedFunctions = map[string]function{
	asNumber:      newUnary(toNumber),
	asNumbers:     newUnary(toNumbers),
	asText:        newUnary(toText),
	asBool:        newUnary(toBool),
	concatenation: newBinary(concatenate),
	indexing:      newBinary(getElement),

	"$+":  newBinary(addOrConcatenate),
	"$-":  newArithmetic('-'),
	"$*":  newArithmetic('*'),
	"$/":  newArithmetic('/'),
	"$%":  newArithmetic('%'),
	"$==": newBinary(func(left, right any) (any, error) { return isEqual(left, right), nil }),
	"$!=": newBinary(func(left, right any) (any, error) { return !isEqual(left, right), nil }),
	"$<":  newOrdering(runtime.Less),
	"$<=": newOrdering(runtime.LessOrEqual),
	"$>":  newOrdering(runtime.More),
	"$>=": newOrdering(runtime.MoreOrEqual),
	"$in": newBinary(isIn),

	"$string":   newUnary(formatOperand),
	"$join":     joinElements,
	"$sum":      func(arguments ...any) (any, error) { return sumElements(flattenElements(arguments)) },
	"$mean":     averageElements,
	"$timezone": newUnary(toZone),
	"$keys":     newEntryLister(func(key, _ any) any { return key }),
	"$values":   newEntryLister(func(_, value any) any { return value }),
	"$toPairs":  newEntryLister(func(key, value any) any { return []any{key, value} }),
}

const dateFunction = "$date"

func isInsertedFunction(name string) bool {
	return name == dateFunction || insertedFunctions[name] != nil
}

// newFunctions returns the options that define the functions which the rewriter calls.
func newFunctions(settings Settings) ([]expr.Option, error) {
	times, err := settings.newTimeParser()
	if err != nil {
		return nil, err
	}
	options := []expr.Option{expr.Function(dateFunction, dateParser{times: times, zone: times.zone}.parse)}
	for name, implementation := range insertedFunctions {
		options = append(options, expr.Function(name, implementation))
	}
	return options, nil
}

func newUnary[T any](apply func(any) (T, error)) function {
	return func(arguments ...any) (any, error) {
		if len(arguments) != 1 {
			return nil, errArgumentCount
		}
		return apply(arguments[0])
	}
}

func newBinary(apply func(left, right any) (any, error)) function {
	return func(arguments ...any) (any, error) { return apply(arguments[0], arguments[1]) }
}

func newArithmetic(operator byte) function {
	return func(arguments ...any) (any, error) { return calculate(operator, arguments[0], arguments[1]) }
}

// formatOperand implements string(), which also accepts arrays, objects and nil.
func formatOperand(operand any) (string, error) {
	if text, err := toText(operand); err == nil {
		return text, nil
	}
	return fmt.Sprint(operand), nil
}

func joinElements(arguments ...any) (any, error) {
	if len(arguments) == 0 || len(arguments) > 2 {
		return nil, errArgumentCount
	}
	elements, isArray := toArray(arguments[0])
	if !isArray {
		return nil, newOperandError(arguments[0], "is not an array")
	}
	texts, err := toTexts(slices.Concat(elements, arguments[1:]))
	if err != nil {
		return nil, err
	}
	separator := strings.Join(texts[len(elements):], "")
	return strings.Join(texts[:len(elements)], separator), nil
}

func toTexts(operands []any) ([]string, error) {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		text, err := toText(operand)
		if err != nil {
			return nil, err
		}
		texts[i] = text
	}
	return texts, nil
}

func flattenElements(operands []any) []any {
	var flat []any
	for _, operand := range operands {
		if elements, isArray := toArray(operand); isArray {
			flat = append(flat, flattenElements(elements)...)
		} else {
			flat = append(flat, operand)
		}
	}
	return flat
}

func sumElements(elements []any) (any, error) {
	var sum any = 0
	for _, element := range elements {
		next, err := calculate('+', sum, element)
		if err != nil {
			return nil, err
		}
		sum = next
	}
	return sum, nil
}

func averageElements(arguments ...any) (any, error) {
	elements := flattenElements(arguments)
	sum, err := sumElements(elements)
	if err != nil {
		return nil, err
	}
	return calculate('/', sum, max(1, len(elements)))
}

// newEntryLister returns a function that lists an object's entries in key order. Expr's own use Go's random order.
func newEntryLister(selectPart func(key, value any) any) function {
	return newUnary(func(operand any) ([]any, error) {
		object := reflect.ValueOf(operand)
		if object.Kind() != reflect.Map {
			return nil, newOperandError(operand, "is not an object")
		}
		keys := object.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int {
			// groupBy can return both 1 and "1" as keys.
			return cmp.Or(
				cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)),
				cmp.Compare(fmt.Sprintf("%T", a.Interface()), fmt.Sprintf("%T", b.Interface())))
		})
		parts := make([]any, len(keys))
		for i, key := range keys {
			parts[i] = selectPart(key.Interface(), object.MapIndex(key).Interface())
		}
		return parts, nil
	})
}

func toZone(operand any) (*time.Location, error) {
	name, _ := operand.(string)
	zone, err := LoadZone(name)
	if err != nil || name == "" {
		return nil, newOperandError(operand, "is not an IANA time zone")
	}
	return zone, nil
}

// dateParser implements date(value), date(value, layout) and date(value, layout, zone), where layout is Go's.
type dateParser struct {
	times *TimeParser
	zone  *time.Location
}

func (p dateParser) parse(arguments ...any) (any, error) {
	if len(arguments) == 0 || len(arguments) > 3 {
		return nil, errArgumentCount
	}
	if parsed, isTime := arguments[0].(time.Time); isTime {
		return parsed, nil
	}
	texts, err := toTexts(arguments)
	if err != nil {
		return nil, err
	}
	if len(texts) == 1 {
		micros, err := p.times.ParseString(texts[0])
		if err != nil {
			return nil, newOperandError(arguments[0], err.Error())
		}
		return time.UnixMicro(micros).In(p.zone), nil
	}
	zone := p.zone
	if len(texts) == 3 {
		zone, err = toZone(texts[2])
		if err != nil {
			return nil, err
		}
	}
	parsed, err := time.ParseInLocation(texts[1], texts[0], zone)
	if err != nil {
		return nil, newOperandError(arguments[0], fmt.Sprintf("does not match the layout %q", texts[1]))
	}
	// Go assigns the offset 0 to an abbreviation that zone does not define.
	name, offset := parsed.Zone()
	if offset == 0 && parsed.Location() != zone && !slices.Contains([]string{"", "UTC", "GMT"}, name) {
		return nil, newOperandError(arguments[0],
			fmt.Sprintf("has the abbreviation %s, which %s does not use", name, zone))
	}
	return parsed, nil
}
