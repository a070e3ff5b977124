package pipeline_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/pipeline/internal/control"
)

func TestRecordedZoneRulesOutliveRedisUntilARebuild(t *testing.T) {
	t.Parallel()
	const zone = "America/Vancouver"
	config := formatDailyConfig("max_total: 10")
	config = strings.Replace(config, "time: time", "time: time, id: points", 1)
	s := newTestEnv(t, "timezone: "+zone+"\n"+config)
	// This host has both events on 9 January in UTC-8. The first host has the second one on the 10th.
	s.publish(scoreEventAt("2025-01-10T06:30:00Z", 10), scoreEventAt("2025-01-10T07:30:00Z", 4),
		scoreEventAt("2025-01-10 23:30:00", 5)) // in UTC-8 this would be the 11th by the first host's rules
	controlLog, err := control.Open(s.ctx, s.newJetStream(), s.namespace)
	require.NoError(t, err)
	_, err = controlLog.GetOrCreateZoneRules(s.ctx, "points", zone, zonerules.Encode(time.FixedZone("MST", -7*3600)))
	require.NoError(t, err)
	requireScoreOnTheTenth := func(expected string) {
		for range 2 {
			s.catchUp()
			require.Equal(t, "1 a 10", s.readTop(query{View: "points", At: []string{"2025-01-09"}}))
			require.Equal(t, expected, s.readTop(query{View: "points", At: []string{"2025-01-10 23:45:00"}}))
			s.deleteAllKeys()
		}
	}
	requireScoreOnTheTenth("1 a 9")

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	requireScoreOnTheTenth("1 a 5")
}

func TestAViewThatCallsDateIsRebuiltForAnotherTimezoneOrTimeFormat(t *testing.T) {
	t.Parallel()
	const views = "views:\n  days: {kind: leaderboard, member: day, timezone: UTC}\n" +
		"  users: {kind: leaderboard, member: user, timezone: UTC}"
	const derive = `derive: {day: 'date(at).Format("2006-01-02")'}`
	s := newTestEnv(t, "events: {"+derive+"}\n"+views)
	s.publish(`{"user":"a","at":"2025-01-10T20:00:00Z"}`)
	s.catchUp()
	for _, header := range []string{
		"events: {time_format: '%d/%m/%Y', " + derive + "}\n",
		"timezone: Asia/Tokyo\nevents: {" + derive + "}\n",
	} {
		s.configure(header + views)
		require.Equal(t, map[string]string{"days": admin.ActionRebuild, "users": admin.ActionKeep}, s.readPlan())
	}
	s.catchUp()
	require.Equal(t, "1 2025-01-11 1", s.readBoard("days"))
}
