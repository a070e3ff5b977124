package event_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/schema/event"
)

var (
	numberPattern = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?(\d+))?$`)
	maxUnits      = big.NewRat(event.MaxUnits, 1)
)

// checkAgainstBig holds all that reads a number to math/big.
func checkAgainstBig(t require.TestingT, text string, decimals int) {
	units, err := event.ParseUnits(text, decimals)
	match := numberPattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		require.ErrorContains(t, err, "not a number")
		return
	}
	if len(match[3]) > 3 {
		return // too large for math/big
	}
	value, _ := new(big.Rat).SetString(match[0])
	unit, _ := new(big.Rat).SetString("1e-" + strconv.Itoa(decimals))
	exact := new(big.Rat).Quo(value, unit)
	off := func(units int64) *big.Rat { return new(big.Rat).Sub(big.NewRat(units, 1), exact) }
	inRange := new(big.Rat).Abs(exact).Cmp(maxUnits) <= 0

	switch {
	case exact.IsInt() && inRange:
		require.NoError(t, err)
		require.Zero(t, off(units).Sign())
	case exact.IsInt():
		require.ErrorIs(t, err, event.ErrOverflow)
	case err == nil: // only a float's noise may be dropped
		require.GreaterOrEqual(t, len(match[1]), 15)
		distance, _ := off(units).Float64()
		require.InDelta(t, 0, distance, 1.01*max(1e-6, min(1e-2, 1e-15*float64(max(units, -units)))))
	}
	if inRange {
		low, _ := event.ParseBound(text, decimals, true)
		high, _ := event.ParseBound(text, decimals, false)
		require.True(t, off(low).Sign() >= 0 && off(low-1).Sign() < 0, "the lower bound is %d", low)
		require.True(t, off(high).Sign() <= 0 && off(high+1).Sign() > 0, "the upper bound is %d", high)
	}
	if name, err := (event.Value{Kind: event.Number, Text: text}).Name(); err == nil && json.Valid([]byte(text)) {
		named, _ := new(big.Rat).SetString(name)
		require.Zero(t, named.Cmp(value), "as a member it is %s", name)
	}
}

func TestValuesAreExact(t *testing.T) {
	spellings := rapid.StringMatching(`[+-]?[0-9]{0,18}(\.[0-9]{0,4}(0{10,14}|9{10,14})?[0-9]?)?([eE][+-]?[0-9]{1,2})?`)
	seeded.Check(t, 3000, func(t *rapid.T) {
		checkAgainstBig(t, spellings.Draw(t, "text"), rapid.IntRange(0, event.MaxDecimals).Draw(t, "decimals"))
	})
}

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{
		"0", "-0.0", " +5. ", ".5e1", "9007199254740992", "9007199254740993", "0.30000000000000004",
		"1e99999999999999999999", "0x10", "NaN", "1_0", "1,5",
	} {
		f.Add(text, uint8(0))
		f.Add(text, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, decimals uint8) {
		checkAgainstBig(t, text, int(decimals)%(event.MaxDecimals+1))
	})
}

func TestTheNoiseOfFloatArithmeticIsDropped(t *testing.T) {
	seeded.Check(t, 2000, func(t *rapid.T) {
		cents, count := rapid.Int64Range(-1e8, 1e8).Draw(t, "cents"), rapid.Int64Range(1, 1e5).Draw(t, "count")
		units, err := event.ParseUnits(fmt.Sprint(float64(cents)/100*float64(count)), 2)
		require.NoError(t, err)
		require.Equal(t, cents*count, units)
	})
}

func TestRealDigitsAreRefusedWithTheFix(t *testing.T) {
	for _, text := range []string{"0.001", "0.3333333333333333", "1e-9", "12345678901.005"} {
		_, err := event.ParseUnits(text, 2)
		assert.ErrorContains(t, err, "has more than 2 decimals: raise the view's decimals", text)
	}
}

func TestADecimalIsPrintedWithEveryDigit(t *testing.T) {
	assert.Equal(t, "-0.05", event.Decimal{Units: -50, Decimals: 3}.String())
	assert.Equal(t, "800", event.Decimal{Units: 800000, Decimals: 3}.String())
	seeded.Check(t, 1000, func(t *rapid.T) {
		d := event.Decimal{
			Units:    rapid.Int64Range(-event.MaxUnits, event.MaxUnits).Draw(t, "units"),
			Decimals: rapid.IntRange(0, event.MaxDecimals).Draw(t, "decimals"),
		}
		encoded, err := json.Marshal(d)
		require.NoError(t, err)
		var back event.Decimal
		require.NoError(t, json.Unmarshal(encoded, &back))
		units, err := event.ParseUnits(back.String(), d.Decimals)
		require.NoError(t, err)
		require.Equal(t, d.Units, units)
	})
}

func TestAQuantityIsRoundedHalfAwayFromZeroAndKeepsItsRemainder(t *testing.T) {
	spellings := rapid.StringMatching(`[+-]?[0-9]{1,6}\.([0-9]{0,18}|[0-9]{0,9}5)`)
	seeded.Check(t, 2000, func(t *rapid.T) {
		text, decimals := spellings.Draw(t, "text"), rapid.IntRange(0, event.MaxDecimals).Draw(t, "decimals")
		quantity, err := event.ParseQuantity(text, decimals)
		require.NoError(t, err)
		exact, _ := new(big.Rat).SetString(text + "e" + strconv.Itoa(decimals))
		rounded, _ := new(big.Rat).SetString(exact.FloatString(0))
		require.Zero(t, rounded.Cmp(big.NewRat(quantity.Units, 1)))
		require.Zero(t, exact.Sub(exact, rounded).Cmp(big.NewRat(quantity.Remainder, 1e18)))
	})
}

func TestDivisionAndMultiplicationEqualExactArithmetic(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9][0-9]{0,9})\.([0-9]{1,18}|5|49{17})`).Draw(t, "number")
		operand := rapid.Int64Range(1, 100_000).Draw(t, "operand")
		quantity, err := event.ParseQuantity(text, 0)
		require.NoError(t, err)
		exact, _ := new(big.Rat).SetString(text)

		product, _ := new(big.Rat).SetString(quantity.Multiply(operand).String())
		require.Equal(t, new(big.Rat).Mul(exact, big.NewRat(operand, 1)).String(), product.String())
		quotient, err := event.ParseQuantity(new(big.Rat).Quo(exact, big.NewRat(operand, 1)).FloatString(30), 0)
		require.NoError(t, err)
		require.Equal(t, quotient, quantity.Divide(operand))
	})
	assert.True(t, event.Quantity{Units: -event.MaxUnits}.Multiply(event.MaxUnits).Overflows())
}
