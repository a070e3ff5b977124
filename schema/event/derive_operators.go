package event

import (
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"
)

const errDivisionByZero operandError = "the divisor is zero"

// calculate applies one of + - * / % to operands that are numbers or numeric text.
func calculate(operator byte, left, right any) (any, error) {
	left, right, err := toNumberPair(left, right)
	if err != nil {
		return nil, err
	}
	if !isNumeric(left) || !isNumeric(right) {
		return calculateTimes(operator, left, right), nil
	}
	a, b := runtime.ToFloat64(left), runtime.ToFloat64(right)
	if b == 0 && (operator == '/' || operator == '%') {
		return nil, errDivisionByZero
	}
	leftInt, isLeftInt := left.(int)
	rightInt, isRightInt := right.(int)
	if !isLeftInt || !isRightInt || operator == '/' {
		return calculateDecimals(operator, a, b), nil
	}
	if operator == '%' {
		return leftInt % rightInt, nil
	}
	if estimate := calculateFloats(operator, a, b); math.Abs(estimate) >= 9e18 { // an int could overflow
		return estimate, nil
	}
	return applyOperator(operator, leftInt, rightInt), nil
}

func toNumberPair(left, right any) (any, any, error) {
	left, err := toNumber(left)
	if err != nil {
		return nil, nil, err
	}
	right, err = toNumber(right)
	return left, right, err
}

func applyOperator[T int | float64](operator byte, a, b T) T {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return T(a * b) //nolint:unconvert // prevents a fused multiply-add, whose result depends on the CPU
	default:
		return a / b
	}
}

func calculateFloats(operator byte, a, b float64) float64 {
	if operator == '%' {
		return math.Mod(a, b)
	}
	return applyOperator(operator, a, b)
}

// calculateDecimals returns the float64 nearest to the exact decimal result, so that 0.1 + 0.2 is 0.3.
// It uses binary floating point if an operand has more than maxExactDigits digits.
func calculateDecimals(operator byte, a, b float64) float64 {
	aUnits, aPlaces, isAExact := toScaledInteger(a)
	bUnits, bPlaces, isBExact := toScaledInteger(b)
	places := aPlaces + bPlaces
	if operator != '*' {
		places = max(aPlaces, bPlaces)
		aUnits = applyOperator('*', aUnits, math.Pow10(places-aPlaces))
		bUnits = applyOperator('*', bUnits, math.Pow10(places-bPlaces))
	}
	if !isAExact || !isBExact || places > maxExactPower || max(math.Abs(aUnits), math.Abs(bUnits)) >= MaxUnits {
		return calculateFloats(operator, a, b)
	}
	if operator == '/' {
		return aUnits / bUnits
	}
	return calculateFloats(operator, aUnits, bUnits) / math.Pow10(places)
}

// calculateTimes delegates to Expr, which reports unsupported operands with a panic that its VM recovers.
func calculateTimes(operator byte, left, right any) any {
	switch operator {
	case '+':
		return runtime.Add(left, right)
	case '-':
		return runtime.Subtract(left, right)
	case '*':
		return runtime.Multiply(left, right)
	case '/':
		return runtime.Divide(left, right)
	default:
		return runtime.Modulo(left, right)
	}
}

// addOrConcatenate implements + for operands that are not known to be text at compile time.
// Two texts are added if both are numbers, and are otherwise concatenated.
func addOrConcatenate(left, right any) (any, error) {
	leftText, isLeftText := left.(string)
	rightText, isRightText := right.(string)
	if !isLeftText || !isRightText {
		return calculate('+', left, right)
	}
	switch {
	case !IsNumber(leftText) || !IsNumber(rightText), isNumericID(leftText) && isNumericID(rightText):
		return leftText + rightText, nil
	case isNumericID(leftText) || isNumericID(rightText):
		return nil, operandError("+ is ambiguous for these values: use string() to concatenate, or float() to add")
	default:
		return calculate('+', left, right)
	}
}

// isNumericID reports whether numeric text has a leading zero or is too long to be a quantity.
func isNumericID(text string) bool {
	n, _ := parseNumber(text)
	return n.point > maxExactDigits || len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9
}

func concatenate(left, right any) (any, error) {
	leftText, err := toText(left)
	if err != nil {
		return nil, err
	}
	rightText, err := toText(right)
	return leftText + rightText, err
}

// isEqual converts text to the type of the other operand, if that is a number or a boolean.
func isEqual(left, right any) bool {
	left, right = normalizeInteger(left), normalizeInteger(right)
	if _, isText := right.(string); isText {
		left, right = right, left
	}
	text, isText := left.(string)
	if !isText {
		return runtime.Equal(left, right)
	}
	switch right := right.(type) {
	case string:
		return text == right
	case bool:
		parsed, err := toBool(text)
		return err == nil && parsed == right
	case int, float64:
		parsed, ok := parseOperand(text)
		return ok && runtime.Equal(parsed, right)
	}
	return false
}

// newOrdering returns a comparison operator. Two texts are compared as numbers if both are numeric,
// unless the third argument says that one of them is known to be text at compile time.
func newOrdering(compare func(left, right any) bool) function {
	return func(arguments ...any) (any, error) {
		leftText, isLeftText := arguments[0].(string)
		rightText, isRightText := arguments[1].(string)
		if isLeftText && isRightText && (arguments[2] == true || !IsNumber(leftText) || !IsNumber(rightText)) {
			return compare(leftText, rightText), nil
		}
		left, right, err := toNumberPair(arguments[0], arguments[1])
		if err != nil {
			return nil, err
		}
		return compare(left, right), nil
	}
}

func isIn(item, container any) (any, error) {
	if elements, isArray := toArray(container); isArray {
		return slices.ContainsFunc(elements, func(element any) bool { return isEqual(item, element) }), nil
	}
	return runtime.In(toKey(container, item), container), nil
}

func getElement(container, index any) (any, error) {
	if container == nil {
		return nil, nil
	}
	if reflect.ValueOf(container).Kind() == reflect.Map {
		return runtime.Fetch(container, toKey(container, index)), nil
	}
	index, err := toNumber(index)
	if err != nil {
		return nil, err
	}
	return runtime.Fetch(container, index), nil
}

// toKey converts key to text if container is a JSON object or an object literal.
func toKey(container, key any) any {
	if _, isObject := container.(map[string]any); isObject {
		if text, err := toText(key); err == nil {
			return text
		}
	}
	return key
}
