package event_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

func newNumber(text string) event.Value { return event.Value{Kind: event.Number, Text: text} }
func newText(text string) event.Value   { return event.Value{Kind: event.Text, Text: text} }

var trueValue = event.Value{Kind: event.Bool, Text: "true"}

func evaluateFormula(t *testing.T, formula, body string) event.Value {
	return decodeOne(t, newLayout(t, "derive: {d: '"+formula+"', twice: a * 2}", "d"), body).Values[0]
}

func TestDerivedFields(t *testing.T) {
	for _, c := range []struct {
		formula, body string
		expected      event.Value
	}{
		{`a * b`, `{"a":"6","b":"2.5"}`, newNumber("15")},
		{`a / b`, `{"a":1,"b":4}`, newNumber("0.25")},
		{`twice + 1`, `{"a":3}`, newNumber("7")},
		{`line.count * $env["unit price"]`, `{"line":{"count":2},"unit price":4}`, newNumber("8")},
		{`count + len`, `{"count":1,"len":2}`, newNumber("3")},
		{`let half = a / 2; half + half`, `{"a":5}`, newNumber("5")},
		{`sum(items, .price)`, `{"items":[{"price":1},{"price":2.5}]}`, newNumber("3.5")},
		{`a % 16`, `{"a":123456789}`, newNumber("5")},
		{`a * 3 % 2`, `{"a":123456789}`, newNumber("1")},
		{`a * b`, `{"a":1}`, event.Value{}},
		{`a * (b ?? 1)`, `{"a":3}`, newNumber("3")},
		{`a ? "yes" : "no"`, `{"a":"TRUE"}`, newText("yes")},
		{`a > 1`, `{"a":2}`, trueValue},
		{`lower(a)`, `{"a":"ANN"}`, newText("ann")},
		{`string(a) + "-" + b`, `{"a":123456789,"b":"x"}`, newText("123456789-x")},
		{`a`, `{"a":"007"}`, newText("007")},
		{`a`, `{"a":12345678901234567890}`, newText("12345678901234567890")},
		{`split($subject, ".")[2]`, `{}`, newText("eu")},

		// Text stays as it was sent.
		{`app + "-" + string(ver)`, `{"app":"x","ver":"1.10"}`, newText("x-1.10")},
		{`app + "-" + string(ver)`, `{"app":"x","ver":"12e3"}`, newText("x-12e3")},
		{`app + "-" + string(ver)`, `{"app":"x","ver":"+4420"}`, newText("x-+4420")},
		{`a + "." + b`, `{"a":"1","b":"10"}`, newText("1.10")},
		{`string(a) + string(b)`, `{"a":1,"b":2}`, newText("12")},
		{`let s = trim(a); s + b`, `{"a":"1","b":"2"}`, newText("12")},
		{`a + b`, `{"a":"x","b":"2"}`, newText("x2")},
		{`a + b`, `{"a":"007","b":"01"}`, newText("00701")},
		{`lower(a)`, `{"a":"12345"}`, newText("12345")},
		{`lower(a)`, `{"a":12345}`, newText("12345")},
		{`a ?? b`, `{"b":"TRUE"}`, newText("TRUE")},
		{`a ?: "none"`, `{"a":"false"}`, newText("none")},
		{`a == "1.10" && a != b`, `{"a":"1.10","b":"1.1"}`, trueValue},
		{`a startsWith "+44" and a matches "0$" and len(a) == 5`, `{"a":"+4420"}`, trueValue},
		{`a[0:2]`, `{"a":"12345"}`, newText("12")},
		{`string(a)`, `{"a":0.00000001}`, newText("0.00000001")},
		{`join(a, "/")`, `{"a":["1.0",2,12345678901234567891]}`, newText("1.0/2/12345678901234567891")},

		// Text is converted where a number or a boolean is needed.
		{`a + b`, `{"a":"1.5","b":"2"}`, newNumber("3.5")},
		{`a + 1`, `{"a":"007"}`, newNumber("8")},
		{`-a + abs(b) + round(c) + int(c) + 2 ** a`, `{"a":"1","b":"-2","c":"2.6"}`, newNumber("8")},
		{`max(a, b)`, `{"a":"9","b":"10"}`, newNumber("10")},
		{`a < b && 1 < a < 10 && a == 9.0`, `{"a":"9","b":"10"}`, trueValue},
		{`a < "9"`, `{"a":"10"}`, trueValue},
		{`a == true && !b`, `{"a":"TRUE","b":"false"}`, trueValue},
		{`a in [1, 2] && a in 1..3 && a not in ["2.0"] && b != 1`, `{"a":"2","b":"x"}`, trueValue},
		{`{"1": "one"}[a] + ["x", "y"][b]`, `{"a":1,"b":"1"}`, newText("oney")},
		{`count(items, .paid) + len(filter(items, .n > 1))`, `{"items":[{"paid":"true","n":"2"}]}`, newNumber("2")},
		{`a?.b ?? items[0]?.c ?? 5`, `{"items":[null]}`, newNumber("5")},

		// Arithmetic is decimal.
		{`a - b`, `{"a":111936.68,"b":"111936.61"}`, newNumber("0.07")},
		{`a * 3`, `{"a":1.1}`, newNumber("3.3")},
		{`a / 0.1`, `{"a":0.3}`, newNumber("3")},
		{`a % 0.1`, `{"a":0.35}`, newNumber("0.05")},
		{`sum(a) + mean(a)`, `{"a":[0.1,"0.2"]}`, newNumber("0.45")},
		{`a - b`, `{"a":1773057600000000007,"b":"1773057600000000002"}`, newNumber("5")},

		// Functions are deterministic.
		{`join(keys(a)) + join(values(a))`, `{"a":{"e":5,"d":4,"c":3,"b":2,"a":1}}`, newText("abcde12345")},
		{`toPairs(groupBy(a, # % 5))[0][1][0]`, `{"a":[1,2,3,4,5]}`, newNumber("5")},
		{`date(a)`, `{"a":1773057600}`, newText("2026-03-09T12:00:00Z")},
		{`date(a).Hour() + date(a).Month()`, `{"a":"1773057600000"}`, newNumber("15")},
		{`date(a).In(timezone("Asia/Tokyo")).Format("15")`, `{"a":1773057600}`, newText("21")},
		{`(date(a) - date(b)).Hours()`, `{"a":"2026-03-10","b":"2026-03-09 12:00:00"}`, newNumber("12")},
		{`date(a) + duration("1h") > date(a)`, `{"a":"2026-03-10"}`, trueValue},
		{`date(a, "02/01/2006", "Asia/Tokyo")`, `{"a":"09/03/2026"}`, newText("2026-03-09T00:00:00+09:00")},
	} {
		assert.Equal(t, c.expected, evaluateFormula(t, c.formula, c.body), c.formula)
	}
}

func TestADerivedFieldsErrorNamesTheFieldAndTheValue(t *testing.T) {
	for _, c := range []struct{ formula, value, cause string }{
		{`a * 2`, `"many"`, `"many" is not a number`},
		{`twice + 1`, `"many"`, `"many" is not a number`},
		{`a > 1`, `"many"`, `"many" is not a number`},
		{`1 / a`, `0`, "the divisor is zero"},
		{`1 % a`, `0`, "the divisor is zero"},
		{`[a]`, `1`, "the result, an array, is not text"},
		{`a * a * a * a`, `65536`, "a number below 2^53"}, // 2^64, which overflows an int to 0
		{`lower(a)`, `[1]`, "an array is not text"},
		{`a ? 1 : 2`, `"yes"`, `"yes" is not true or false`},
		{`a[3]`, `[1]`, "an index is out of range"},
		{`a[0] + a[1]`, `["01","2"]`, "+ is ambiguous"},
		{`len(a)`, `true`, "does not accept its argument"},
		{`date(a)`, `"soon"`, `"soon" is not a time`},
		{`timezone(a)`, `"Local"`, `"Local" is not an IANA time zone`},
		{`date(a, "15:04 MST")`, `"20:00 PST"`, "has the abbreviation PST"},
	} {
		result := evaluateFormula(t, c.formula, `{"a":`+c.value+`}`)
		assert.Equal(t, event.Failed, result.Kind, c.formula)
		assert.Contains(t, result.Text, "could not be computed from a = "+c.value+": ", c.formula)
		assert.Contains(t, result.Text, c.cause, c.formula)
	}
}

func TestDateUsesTheConfiguredZoneAndNeverTheHosts(t *testing.T) {
	config := parseConfig(t, anyView+"timezone: Asia/Tokyo\nevents: {derive: {d: date(a).Hour()}}")
	layout := config.Events.NewLayout()
	slot := layout.Slot("d")
	assert.Equal(t, newNumber("21"), decodeOne(t, layout, `{"a":"2026-03-09T12:00:00Z"}`).Values[slot])

	_, err := schema.ParseConfig("tally.yaml", []byte(anyView+"events: {derive: {d: date(a).Local().Hour()}}"))
	assert.ErrorContains(t, err, "depends on the host's time zone")
}

func TestDerivedArithmeticEqualsExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	layout := newLayout(t, "derive: {d: a * b + c - a}", "d")
	for range 300 {
		var texts [3]string
		var exact [3]big.Rat
		for i := range texts {
			texts[i] = fmt.Sprintf("%de-%d", random.IntN(2e5)-1e5, random.IntN(5))
			exact[i].SetString(texts[i])
		}
		expected := new(big.Rat).Mul(&exact[0], &exact[1])
		expected.Add(expected, &exact[2]).Sub(expected, &exact[0])
		body := fmt.Sprintf(`{"a":%s,"b":%q,"c":%s}`, texts[0], texts[1], texts[2])
		places, _ := expected.FloatPrec()
		require.Equal(t, expected.FloatString(places), decodeOne(t, layout, body).Values[0].Text, body)
	}
}

// Compiling each reference separately would take 3^60 steps.
func TestEachDerivedFieldIsCompiledOnce(t *testing.T) {
	var yaml strings.Builder
	yaml.WriteString("views: {v: {kind: counter, value: d60}}\nevents:\n  derive:\n")
	for i := range 60 {
		fmt.Fprintf(&yaml, "    d%d: 'd%d > 0 ? d%[2]d : -d%[2]d'\n", i+1, i)
	}
	config := parseConfig(t, yaml.String())
	assert.Equal(t, map[string]schema.FieldUse{"d0": schema.UsedAsNumber}, config.Fields())
	layout := config.Events.NewLayout()
	slot := layout.Slot("d60")
	assert.Equal(t, newNumber("4"), decodeOne(t, layout, `{"d0":-4}`).Values[slot])
}
