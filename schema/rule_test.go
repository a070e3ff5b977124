package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/schema"
)

const observedViews = `views:
  points: {kind: leaderboard, member: user, periods: [all, day], decimals: 1}
  rate: {kind: leaderboard, member: user, value: won, combine: mean}
  trending: {kind: leaderboard, member: page, rolling: 24h}
  online: {kind: presence, member: user, ttl: 1m}
notifications:
  r: `

func TestARuleIsStoredWithItsView(t *testing.T) {
	config := parseConfig(t, observedViews+"{view: points, trigger: threshold, period: day, at: [1000, 0.5]}")
	expected := schema.Rule{Name: "r", Trigger: "threshold", Period: schema.Day, Thresholds: []int64{5, 10000}}
	assert.Equal(t, []schema.Rule{expected}, config.Views[0].Rules)
}

func TestARuleThatCannotWorkIsRefusedWithItsLine(t *testing.T) {
	for rule, expected := range map[string]string{
		"{view: pionts, trigger: offline}":                           `"pionts" is not in views`,
		"{view: online, trigger: left}":                              `"left" is not a trigger`,
		"{view: points, trigger: offline}":                           "offline needs a presence view",
		"{view: online, trigger: offline, top: 3}":                   "unknown key",
		"{view: points, trigger: threshold, at: 1}":                  "period: is required",
		"{view: points, trigger: threshold, period: week, at: 1}":    `"week" is not a period of points`,
		"{view: points, trigger: threshold, period: day}":            "at: is required",
		"{view: points, trigger: threshold, period: day, at: 0.25}":  `"0.25"`,
		"{view: rate, trigger: threshold, at: 1}":                    "combine: mean",
		"{view: points, trigger: period_closed, period: all}":        "all never closes",
		"{view: points, trigger: period_closed, period: day}":        "add close_after",
		"{view: points, trigger: top_changed, period: day, top: 0}":  "from 1 to 1000",
		"{view: trending, trigger: top_changed}":                     "only rolling boards",
		"{view: online, trigger: online}\nsource: {streams: [A, B]}": "several streams have none",
	} {
		_, err := schema.ParseConfig("tally.yaml", []byte(observedViews+rule))
		assert.ErrorContains(t, err, "tally.yaml:7: notifications.r.", rule)
		assert.ErrorContains(t, err, expected)
	}
}
