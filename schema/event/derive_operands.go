package event

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// operandError is an evaluation error whose message is fit to show to users.
type operandError string

func (e operandError) Error() string { return string(e) }

func newOperandError(operand any, problem string) error {
	return operandError(describeOperand(operand) + " " + problem)
}

func describeOperand(operand any) string {
	switch reflect.ValueOf(operand).Kind() {
	case reflect.Invalid:
		return "a missing value"
	case reflect.String:
		return fmt.Sprintf("%.64q", operand)
	case reflect.Slice:
		return "an array"
	case reflect.Map:
		return "an object"
	default:
		return fmt.Sprint(operand)
	}
}

// toOperand converts a field to a value in an expression. Text stays text. So
// does a number with too many whole digits for a float64, such as a long id.
func toOperand(value Value) any {
	switch value.Kind {
	case Absent:
		return nil
	case Bool:
		return value.Text == "true"
	case Number:
		if integer, ok := smallInteger(value.Text); ok && integer < 1e15 {
			return int(integer)
		}
		if n, _ := parseNumber(value.Text); n.point > maxExactDigits {
			return value.canonical()
		}
		operand, _ := parseOperand(value.Text)
		return operand
	case Nested:
		if value.Text[0] == '[' {
			array := []any{}
			forEachValue(value.Text, func(_ string, element Value) { array = append(array, toOperand(element)) })
			return array
		}
		object := map[string]any{}
		forEachValue(value.Text, func(key string, member Value) { object[key] = toOperand(member) })
		return object
	default:
		return value.Text
	}
}

// maxExactDigits is the number of decimal digits that a float64 always preserves.
const maxExactDigits = 15

// parseOperand parses decimal text as an int if it is one, and otherwise as a float64.
func parseOperand(text string) (any, bool) {
	text = strings.TrimSpace(text)
	n, ok := parseNumber(text)
	if !ok {
		return nil, false
	}
	if n.digits() <= n.point && n.point <= 18 {
		return int(n.span(0, n.point)) * n.sign(), true
	}
	if n.point == 19 { // nanosecond timestamps
		if integer, err := strconv.Atoi(text); err == nil {
			return integer, true
		}
	}
	float, _ := strconv.ParseFloat(text, 64) // infinite if out of range
	return float, true
}

// normalizeInteger converts the integer types that the methods of a time return to int.
func normalizeInteger(operand any) any {
	switch operand.(type) {
	case int64, time.Month, time.Weekday:
		return int(reflect.ValueOf(operand).Int())
	}
	return operand
}

func isNumeric(operand any) bool {
	switch operand.(type) {
	case int, float64:
		return true
	}
	return false
}

// toNumber returns an int or a float64. Times and durations, which also have arithmetic, are returned unchanged.
func toNumber(operand any) (any, error) {
	operand = normalizeInteger(operand)
	switch typed := operand.(type) {
	case int, float64, time.Time, time.Duration:
		return operand, nil
	case string:
		if parsed, ok := parseOperand(typed); ok {
			return parsed, nil
		}
	}
	return nil, newOperandError(operand, "is not a number")
}

// toNumbers applies toNumber to a scalar, or to each element of an array.
func toNumbers(operand any) (any, error) {
	elements, isArray := toArray(operand)
	if !isArray {
		return toNumber(operand)
	}
	numbers := make([]any, len(elements))
	for i, element := range elements {
		converted, err := toNumbers(element)
		if err != nil {
			return nil, err
		}
		numbers[i] = converted
	}
	return numbers, nil
}

func toArray(operand any) ([]any, bool) {
	if array, ok := operand.([]any); ok {
		return array, true
	}
	slice := reflect.ValueOf(operand)
	if slice.Kind() != reflect.Slice {
		return nil, false
	}
	array := make([]any, slice.Len())
	for i := range array {
		array[i] = slice.Index(i).Interface()
	}
	return array, true
}

func toText(operand any) (string, error) {
	switch typed := operand.(type) {
	case string:
		return typed, nil
	case float64:
		return formatFloat(typed), nil
	case int, int64, bool, fmt.Stringer:
		return fmt.Sprint(operand), nil
	}
	return "", newOperandError(operand, "is not text")
}

func toBool(operand any) (bool, error) {
	switch typed := operand.(type) {
	case bool:
		return typed, nil
	case string:
		if isTrue := strings.EqualFold(typed, "true"); isTrue || strings.EqualFold(typed, "false") {
			return isTrue, nil
		}
	}
	return false, newOperandError(operand, "is not true or false")
}

func formatFloat(value float64) string {
	if value == 0 { // including negative zero
		return "0"
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// toScaledInteger returns the integer units and the fewest places for which
// value is the float64 nearest to units × 10^-places. ok is false if units would exceed maxExactDigits.
func toScaledInteger(value float64) (units float64, places int, ok bool) {
	for places := range maxExactPower + 1 {
		scale := math.Pow10(places)
		units := math.Round(value * scale)
		if math.Abs(units) >= math.Pow10(maxExactDigits) {
			break
		}
		if units/scale == value {
			return units, places, true
		}
	}
	return 0, 0, false
}

// maxExactPower is the largest power of ten that a float64 holds exactly.
const maxExactPower = 22
