package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
)

const boardOnLine3 = "events: {id: id}\nviews:\n  v: {kind: leaderboard, member: user, "

func TestRollingWindowsHaveDefaultStepsAndSurviveTheCatalog(t *testing.T) {
	view := parseConfig(t, boardOnLine3+"rolling: [5s, 1m, 12m, 1h, 11h, 1d, 12d]}").Views[0]
	encoded, err := json.Marshal(view.Rolling)
	require.NoError(t, err)
	assert.JSONEq(t, `["last.5s/1s", "last.1m/5s", "last.12m/1m", "last.1h/5m", "last.11h/5m", "last.24h/1h",
		"last.12d/24h"]`, string(encoded))
	var decoded []schema.Period
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, view.Rolling, decoded)
	assert.Empty(t, view.Periods)
}

func TestScoreOptionsThatCannotWorkAreRefused(t *testing.T) {
	for settings, expected := range map[string]string{
		"combine: mean":                          "value: is required",
		"combine: mean, value: x, max_total: 1":  "caps a sum",
		"min_events: 0":                          "not a whole number from 1",
		"overall: sum":                           "add by",
		"by: x, overall: mean":                   "use sum, max or min",
		"tiebreak: []":                           "lists 0 keys",
		"tiebreak: [ms]":                         "must be a mapping",
		"tiebreak: [{order: asc}]":               "value: is required",
		"tiebreak: [{value: ms, direction: up}]": "unknown key",
		"tiebreak: [{value: ms}, {value: ms}]":   "twice",
		"rolling_step: 1h":                       "no effect without rolling",
		"rolling: [24h, 1d]":                     "twice",
		"rolling: 0s":                            "above zero",
		"rolling: 1h, rolling_step: 1500ms":      "whole number of seconds",
		"rolling: 1h, rolling_step: 2h":          "shorter than rolling_step",
		"rolling: 30d, rolling_step: 1m":         "43200 steps",
		"rolling: 1h, max_members: 5":            "cannot bound a rolling board",
		"rolling: 1h, max_total: 5":              "cannot bound a rolling board",
		"rolling: 1h, keep: 1d":                  "keep: has no effect",
	} {
		_, err := schema.ParseConfig("tally.yaml", []byte(boardOnLine3+settings+"}"))
		assert.ErrorContains(t, err, "tally.yaml:3: ", settings)
		assert.ErrorContains(t, err, expected, settings)
	}
}
