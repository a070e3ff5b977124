package event_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilters(t *testing.T) {
	for _, c := range []struct{ test, passes, fails string }{ // JSON values, with spaces between them
		{`score`, `"score"`, `"Score" "scores" null ["score"]`},
		{`[a, 2]`, `"a" 2 "2.0"`, `"b" 3`},
		{`42`, `42 42.0 4.2e1 "42" "042"`, `43 "42x" null true`},
		{`"42"`, `42 42.0 "42"`, `"42.0" "042"`},
		{`12345678901234567891`, `12345678901234567891`, `12345678901234567890`},
		{`false`, `false "FALSE" "False"`, `true 0 null ""`},
		{`null`, `null ""`, `0 false "null" {}`},
		{`{not: null}`, `0 false "x"`, `null ""`},
		{`{not: [a, b]}`, `"c" null`, `"a" "b"`},
		{`{prefix: "10"}`, `"10a" 1e2`, `"a10" null [10]`},
		{`{matches: '^a+$'}`, `"a" "aaa"`, `"ab" "A" null`},
		{`{gte: -1.5, lte: 10}`, `-1.5 0 "9" 1e1`, `-1.51 10.000000000000000001 "ten" null`},
		{`{not: {gte: 1, lte: 2}}`, `0 3 "x"`, `1 2`},
		{`{contains: co-op}`, `["co-op"] ["a",{},"co-op"]`, `[] ["co-op2"] "co-op" {"a":"co-op"} [["co-op"]] null`},
		{`{contains: [a, 2]}`, `["a"] [1,2.0]`, `["b",3]`},
		{`{contains: {gte: 1, lte: 2}}`, `[0,1.5]`, `[0,3]`},
		{`{not: {contains: a}}`, `["b"] [] null`, `["b","a"]`},
		{`"Z\u00fcrich"`, `"Z\u00fcrich" "Zu\u0308rich"`, `"Zurich"`},
		{`"Zu\u0308rich"`, `"Z\u00fcrich" "Zu\u0308rich"`, `"Zurich"`},
		{`{not: "Z\u00fcrich"}`, `"Zurich"`, `"Z\u00fcrich" "Zu\u0308rich"`},
		{`{contains: "Z\u00fcrich"}`, `["Zu\u0308rich"]`, `["Zurich"]`},
		{`5K`, `"5K" "5\u212a"`, `"5k"`},
		{`{prefix: "Zu\u0308"}`, `"Z\u00fcrich" "Zu\u0308rich" "Z\u00fc"`, `"Zurich" "Z"`},
		{`{prefix: Zu}`, `"Zurich" "Zu\u00e9"`, `"Z\u00fcrich" "Zu\u0308rich"`},
		{`{matches: "^Zu\u0308.ich$"}`, `"Z\u00fcrich" "Zu\u0308rich"`, `"Zurich"`},
		{`{gte: "u\u0308", lte: "\u00fc"}`, `"\u00fc" "u\u0308"`, `"u" "v"`},
		{`{gte: 2026-03-09}`, `"2026-03-09T00:00:00Z" "2027-01-01"`, `"2026-03-08" null`},
	} {
		config := parseConfig(t, "views: {v: {kind: counter, where: {other: 1, f: "+c.test+"}}}")
		layout := config.Events.NewLayout()
		matcher, err := config.Views[0].Where.Compile(layout)
		require.NoError(t, err)
		matches := func(other, value string) bool {
			return matcher.Match(new(decodeOne(t, layout, `{"other":`+other+`,"f":`+value+`}`)))
		}
		for value := range strings.FieldsSeq(c.passes) {
			assert.True(t, matches("1", value), "%s should pass %s", c.test, value)
			assert.False(t, matches("2", value), "every filter must pass")
		}
		for value := range strings.FieldsSeq(c.fails) {
			assert.False(t, matches("1", value), "%s should not pass %s", c.test, value)
		}
	}
}
