package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
)

const cupView = "\nviews: {v: {kind: counter, periods: [all, cup], keep: {cup: 1y}, timezone: Europe/Berlin}}"

func TestACustomPeriodIsStoredWithItsDefinition(t *testing.T) {
	for definition, expected := range map[string]string{
		`every: 1w, from: "2026-10-08 10:00"`:   "cup/7d/2026-10-08T10:00:00",
		`every: 1y, from: 2026-04-06`:           "cup/12mo/2026-04-06T00:00:00",
		`every: 24h, from: 2026-04-06`:          "cup/86400s/2026-04-06T00:00:00",
		`every: 2d, from: 2026-07-01T08:00:00Z`: "cup/2d/2026-07-01T10:00:00",
	} {
		view := parseConfig(t, "periods: {cup: {"+definition+"}}"+cupView).Views[0]
		encoded, err := json.Marshal(view)
		require.NoError(t, err)
		assert.Contains(t, string(encoded), `"periods":["all","`+expected+`"]`)

		var decoded schema.View
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		cup, isStored := decoded.FindPeriod("cup")
		require.True(t, isStored)
		assert.Contains(t, view.Keep, cup)
		assert.Equal(t, view, decoded)
	}
}

func TestAnInvalidCustomPeriodIsRefusedWithItsLine(t *testing.T) {
	for entry, expected := range map[string]string{
		`day: {every: 1d, from: 2026-01-01}`:                ":2: periods.day: is a built-in period",
		`"a:b": {every: 1d, from: 2026-01-01}`:              ":2: periods.a:b: \"a:b\" is not a usable name",
		`cup: {from: 2026-01-01}`:                           ":2: periods.cup.every: is required",
		`cup: {every: 1w}`:                                  ":2: periods.cup.from: is required",
		`cup: {every: 0mo, from: 2026-01-01}`:               `:2: periods.cup.every: "0mo" is not an interval`,
		`cup: {every: 1500ms, from: 2026-01-01}`:            `:2: periods.cup.every: "1500ms" is not an interval`,
		`cup: {every: 1d12h, from: 2026-01-01}`:             `:2: periods.cup.every: "1d12h" is not a whole number of days`,
		`cup: {every: 1w, from: 03/04/2026}`:                `:2: periods.cup.from: "03/04/2026" is not a date`,
		`cup: {every: 1w, from: 2026-02-30}`:                `:2: periods.cup.from: "2026-02-30" is not a date`,
		`cup: {every: 1w, from: "2026-01-01 10:00 PST"}`:    "names the zone PST",
		`cup: {every: 1w, from: 2026-01-01, until: 2027}`:   ":2: periods.cup.until: unknown key",
		`cup: {every: 1w, from: 2026-10-25T02:30:00+01:00}`: "second occurrence of a repeated time in Europe/Berlin",
		`league: {every: 1w, from: 2026-01-01}`:             `:3: views.v.periods: "cup" is not a period of a counter`,
	} {
		_, err := schema.ParseConfig("tally.yaml", []byte("periods:\n  "+entry+cupView))
		assert.ErrorContains(t, err, expected)
	}
}
