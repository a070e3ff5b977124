package event

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// ErrOverflow means that a value or a total is past MaxUnits.
var ErrOverflow = errors.New(
	"is past 2^53 units, the most that a score holds exactly: lower the view's decimals, or send a larger unit")

var (
	errNotNumber  = errors.New("is not a number")
	powersOfTen   = [MaxDecimals + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
	maxUnitDigits = len(strconv.Itoa(MaxUnits))
)

// ParseUnits reads decimal text as a whole number of 10^-decimals. It drops float
// noise, and returns an error for any other digit past decimals.
func ParseUnits(text string, decimals int) (int64, error) {
	quantity, err := ParseQuantity(text, decimals)
	if err != nil || quantity.Remainder == 0 && len(text) <= remainderDigits && !strings.ContainsAny(text, "eE") {
		return quantity.Units, err
	}
	n, _ := parseNumber(text)
	if n.digits() > max(n.point+decimals, 0) && !isFloatNoise(n.digits(), quantity) {
		return 0, fmt.Errorf("has more than %d decimals: raise the view's decimals, or round it before sending", decimals)
	}
	return quantity.Units, nil
}

// isFloatNoise distinguishes 0.30000000000000004 from 0.3004. Noise has at least 15 significant
// digits, and a remainder of at most 10^-6 units or, for large values, a few steps of a float64.
func isFloatNoise(digitCount int, quantity Quantity) bool {
	distance := math.Abs(float64(quantity.Remainder)) / wholeUnit
	tolerance := max(1e-6, min(1e-2, math.Abs(float64(quantity.Units))*1e-15))
	return digitCount >= 15 && distance <= tolerance
}

// Decimal is an exact number: Units × 10^-Decimals.
type Decimal struct {
	Units    int64
	Decimals int
}

// String returns the shortest plain spelling, such as 2519.05 or 8.
func (d Decimal) String() string {
	if d.Decimals <= MaxDecimals && d.Units%powersOfTen[d.Decimals] == 0 {
		return strconv.FormatInt(d.Units/powersOfTen[d.Decimals], 10)
	}
	return canonicalNumber(strconv.FormatInt(d.Units, 10) + "e-" + strconv.Itoa(d.Decimals))
}

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 { return float64(d.Units) / math.Pow10(d.Decimals) }

// MarshalJSON writes a JSON number with every digit.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON reads what MarshalJSON writes.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	whole, fraction, _ := strings.Cut(string(data), ".")
	units, err := strconv.ParseInt(whole+fraction, 10, 64)
	*d = Decimal{Units: units, Decimals: len(fraction)}
	return err
}

// ParseBound reads one end of a range of values, which may have any size and
// any decimals. It returns the outermost units that are still in the range.
func ParseBound(text string, decimals int, lower bool) (int64, error) {
	n, ok := parseNumber(text)
	if !ok {
		return 0, errNotNumber
	}
	point := n.point + decimals
	if point > maxUnitDigits {
		return 2 * MaxUnits * int64(n.sign()), nil
	}
	units := n.span(0, point)
	if n.digits() > max(point, 0) && lower != n.negative {
		units++
	}
	return units * int64(n.sign()), nil
}

// A Quantity keeps remainderDigits decimal places beyond its units.
const (
	remainderDigits = 18
	wholeUnit       = 1_000_000_000_000_000_000
	halfUnit        = wholeUnit / 2
)

// Quantity is the number Units + Remainder/10^18, in units of a view's last decimal.
// Units is always that number rounded half away from zero, so each number has one form.
type Quantity struct {
	Units     int64
	Remainder int64
}

// ParseQuantity reads decimal text with any number of places, in units of 10^-decimals.
// It drops the digits beyond the remainder, and returns ErrOverflow past MaxUnits.
func ParseQuantity(text string, decimals int) (Quantity, error) {
	if small, ok := smallInteger(text); ok && small <= MaxUnits/int64(1e9) {
		return Quantity{Units: small * powersOfTen[decimals]}, nil
	}
	n, ok := parseNumber(text)
	if !ok {
		return Quantity{}, errNotNumber
	}
	point := n.point + decimals
	if point > maxUnitDigits {
		return Quantity{}, ErrOverflow
	}
	sign := int64(n.sign())
	quantity := Quantity{Units: sign * n.span(0, point)}
	if n.digits() > point {
		quantity.Remainder = sign * n.span(point, point+remainderDigits)
		quantity = quantity.round()
	}
	if quantity.Overflows() {
		return Quantity{}, ErrOverflow
	}
	return quantity, nil
}

// Add returns the exact sum.
func (q Quantity) Add(other Quantity) Quantity {
	sum := Quantity{Units: q.Units + other.Units, Remainder: q.Remainder + other.Remainder}
	if sum.Remainder == 0 {
		return sum
	}
	return sum.round()
}

// Negate returns -q.
func (q Quantity) Negate() Quantity { return Quantity{Units: -q.Units, Remainder: -q.Remainder} }

// splitMagnitude returns the whole units of the absolute value, and its fraction in 10^-18.
func (q Quantity) splitMagnitude() (whole, fraction uint64, isNegative bool) {
	isNegative = q.Units < 0 || q.Units == 0 && q.Remainder < 0
	if isNegative {
		q = q.Negate()
	}
	if q.Remainder < 0 {
		q = Quantity{Units: q.Units - 1, Remainder: q.Remainder + wholeUnit}
	}
	return uint64(q.Units), uint64(q.Remainder), isNegative
}

func joinMagnitude(whole, fraction uint64, isNegative bool) Quantity {
	q := Quantity{Units: int64(whole), Remainder: int64(fraction)}.round()
	if isNegative {
		return q.Negate()
	}
	return q
}

// Divide returns q / divisor, which must be positive. It drops the digits beyond the remainder.
func (q Quantity) Divide(divisor int64) Quantity {
	whole, fraction, isNegative := q.splitMagnitude()
	high, low := bits.Mul64(whole%uint64(divisor), wholeUnit)
	low, carry := bits.Add64(low, fraction, 0)
	fraction, _ = bits.Div64(high+carry, low, uint64(divisor))
	return joinMagnitude(whole/uint64(divisor), fraction, isNegative)
}

// Multiply returns q × factor, which must be positive. The result is exact unless it Overflows.
func (q Quantity) Multiply(factor int64) Quantity {
	whole, fraction, isNegative := q.splitMagnitude()
	if whole > MaxUnits/uint64(factor) {
		return joinMagnitude(2*MaxUnits, 0, isNegative)
	}
	high, low := bits.Mul64(fraction, uint64(factor))
	carry, fraction := bits.Div64(high, low, wholeUnit)
	return joinMagnitude(whole*uint64(factor)+carry, fraction, isNegative)
}

// String returns the shortest plain spelling of the number of units.
func (q Quantity) String() string {
	whole, fraction, isNegative := q.splitMagnitude()
	text := strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%0*d", whole, remainderDigits, fraction), "0"), ".")
	if isNegative {
		return "-" + text
	}
	return text
}

// Overflows reports whether Units is past MaxUnits in either direction.
func (q Quantity) Overflows() bool { return q.Units > MaxUnits || q.Units < -MaxUnits }

// round carries a remainder of at most one unit into Units, half away from zero.
func (q Quantity) round() Quantity {
	switch {
	case q.Remainder > halfUnit, q.Remainder == halfUnit && q.Units >= 0:
		return Quantity{Units: q.Units + 1, Remainder: q.Remainder - wholeUnit}
	case q.Remainder < -halfUnit, q.Remainder == -halfUnit && q.Units <= 0:
		return Quantity{Units: q.Units - 1, Remainder: q.Remainder + wholeUnit}
	default:
		return q
	}
}

// Quantity returns the value in units of 10^-decimals, with its remainder.
func (v Value) Quantity(decimals int) (Quantity, error) {
	if !v.scalar() {
		return Quantity{}, v.unusable()
	}
	return ParseQuantity(v.Text, decimals)
}
