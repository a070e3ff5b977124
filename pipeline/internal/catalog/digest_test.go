package catalog

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

func computeDigests(config *schema.Config) map[string]string {
	digests := map[string]string{"config": DigestConfig(config), "ingest": DigestIngest(config.Events)}
	for _, view := range config.Views {
		digests[view.Name] = digestResults(NewGeneration(&store.Catalog{}, config, view))
	}
	return digests
}

// The expected values come from the release that wrote format 1. Never update them to make the test pass:
// catalogs store the digest of a configuration, and the other digests decide whether a view is rebuilt.
func TestDigestsEqualThoseOfFormatOne(t *testing.T) {
	everyKind, err := os.ReadFile("../../testdata/format1.yaml")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"config":  "5abbab16c93e941f",
		"ingest":  "747ab14c577dfc39",
		"points":  "aaa03c7dd8acca51",
		"race":    "460844047abccbcc",
		"seats":   "b2c06ad38b6336da",
		"online":  "8a53715cb7d1db6d",
		"people":  "b5f89828e945ddb0",
		"feed":    "3dfed63b999b451e",
		"players": "1dfa5002aa0e2337",
		"known":   "0a50c2612af1cb49",
		"cards":   "275a69feb1ef5784",
		"timers":  "5a69e9ae72c9cf07",
		"crowd":   "5640a4dae880e95e",
	}, computeDigests(parseConfig(t, string(everyKind))))

	assert.Equal(t, map[string]string{
		"config": "c94cce9fa9bf4c82",
		"ingest": "61ba0e01ef4a8415",
		"points": "2adaa7827f2d6a75",
	}, computeDigests(parseConfig(t, "views: {points: {kind: leaderboard, member: user, value: points}}")))
}

func TestACustomPeriodChangesOnlyTheDigestsOfTheViewsThatListIt(t *testing.T) {
	const views = "\nviews: {cups: {kind: counter, periods: [cup]}, days: {kind: counter, periods: [day]}}"
	weekly := computeDigests(parseConfig(t, "periods: {cup: {every: 1w, from: 2026-01-01}}"+views))
	monthly := computeDigests(parseConfig(t, "periods: {cup: {every: 1mo, from: 2026-01-01}}"+views))
	assert.NotEqual(t, weekly["cups"], monthly["cups"])
	assert.Equal(t, weekly["days"], monthly["days"])
}
