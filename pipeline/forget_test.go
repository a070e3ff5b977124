package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// forgetMember returns the effects by view, and what may remain.
func (s *testEnv) forgetMember(member string, fields ...string) (effects map[string]admin.Effect, remains string) {
	s.t.Helper()
	command, err := s.newAdmin().Forget(s.ctx, member, "", fields...)
	require.NoError(s.t, err)
	s.waitUntilVisible()
	report, err := s.newAdmin().ReadReport(s.ctx, command)
	require.NoError(s.t, err)
	effects = map[string]admin.Effect{"": report.Ingest}
	for _, change := range report.Views {
		require.NotNil(s.t, change.Effect, change.View)
		effects[change.View] = *change.Effect
	}
	return effects, strings.Join(report.ListRemains(), "\n")
}

func (s *testEnv) listRecentEvents(view string) (events []string) {
	for _, entry := range mustRead(s, s.newReader().Recent, query{View: view}).Entries {
		events = append(events, string(entry.Event))
	}
	return events
}

func TestForgetReachesADerivedMember(t *testing.T) {
	s := startTestEnv(t, `
events: {derive: {who: lower(email)}}
views:
  points: {kind: leaderboard, member: who, value: points}
  whole:  {kind: recent, size: 10}
  brief:  {kind: recent, size: 10, fields: [points]}
`)
	const other = `{"email":"bo@x","points":2,"who":"ada@x"}`
	s.publishAndWait(`{"email":"Ada@X","points":1}`, other, `{"email":"ADA@x","points":"many"}`, `{"email":"Ada@x",`)
	effects, _ := s.forgetMember("ada@x")
	require.Equal(t, map[string]admin.Effect{
		"": {Rejections: 1}, "points": {Boards: 1, Rejections: 1}, "whole": {Events: 2}, "brief": {Events: 2},
	}, effects)
	for _, view := range []string{"points", "whole", "brief"} {
		require.NoError(t, s.newAdmin().Rebuild(s.ctx, view, false))
	}
	s.waitUntilVisible()
	require.Equal(t, "1 bo@x 2", s.readBoard("points"))
	require.Equal(t, []string{other}, s.listRecentEvents("whole"))
	require.Equal(t, []string{`{"points":2}`}, s.listRecentEvents("brief"))
	require.Empty(t, s.listRejectionLines())
}

func TestARebuildErasesTheEventsThatForgetCouldNotIdentify(t *testing.T) {
	s := startTestEnv(t, "views: {brief: {kind: recent, size: 10, fields: [text]}}")
	s.publishAndWait(`{"author":"ada","text":"a"}`, `{"author":"bo","text":"b"}`)
	effects, remains := s.forgetMember("ada", "author")
	require.Equal(t, admin.Effect{UnidentifiedEvents: 2}, effects["brief"])
	require.Contains(t, remains, "`worker rebuild brief`")
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "brief", false))
	s.waitUntilVisible()
	require.Equal(t, []string{`{"text":"b"}`}, s.listRecentEvents("brief"))
}

func TestForgetReportsAMemberFieldThatOtherEntriesKeep(t *testing.T) {
	s := startTestEnv(t, `
views:
  players: {kind: leaderboard, member: user, fields: [user, level]}
  records: {kind: leaderboard, member: level, fields: [user]}
  levels:  {kind: leaderboard, member: level, fields: [user], by: user}
`)
	s.publishAndWait(`{"user":"ada","level":1}`)
	_, remains := s.forgetMember("ada")
	require.Contains(t, remains, "records: the entries of other members may name the member in the field user")
	require.NotContains(t, remains, "levels:")
	require.Equal(t, 1, strings.Count(remains, "in the field user"))
}

func TestForgetKeepsTheRejectedEventsOfOthers(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	s.publishAndWait(scoreEvent("user", `"many"`), scoreEvent("bo", `"many"`), scoreEvent("cy", `"user"`),
		`{"user":"di","friend":{"user":"user"},`, `{"user":"user",`, `"user" is no event`)
	effects, remains := s.forgetMember("user")
	require.Equal(t, 1, effects["points"].Rejections)
	require.Equal(t, admin.Effect{Rejections: 1, UnidentifiedRejections: 1}, effects[""])
	require.Contains(t, remains, "cannot be read: 1")
	require.Len(t, s.listRejectionLines(), 4)
}

func TestForgetReachesAPartOfACompositeMember(t *testing.T) {
	s := startTestEnv(t, `
views:
  points:  {kind: leaderboard, member: [clan, user], value: points}
  first:   {kind: leaderboard, member: [clan, user], value: points, ties: first}
  dense:   {kind: leaderboard, member: [clan, user], value: points, ties: dense}
  online:  {kind: presence, member: [clan, user], ttl: 10m, leave: {points: 0}}
  cards:   {kind: profile, member: [clan, user], fields: [points]}
  brief:   {kind: recent, size: 1000, fields: [points]}
`)
	events := []string{`{"clan":"ada","user":"bo","points":1}`, `{"clan":"red","user":"cy","points":2}`}
	for clan := range 600 { // more than one step of a scan
		events = append(events, fmt.Sprintf(`{"clan":"c/%d","user":"ada","points":%d}`, clan, clan+1))
	}
	s.publishAndWait(strings.Join(events, "\n"))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, `c\/7/ada`, "")))
	require.ErrorContains(t, getError(s.newAdmin().Forget(s.ctx, "ada", "")), "--field")

	effects, _ := s.forgetMember("ada", "user")
	require.Equal(t, 600, effects["brief"].Events)
	effects, _ = s.forgetMember("red/cy")
	require.Equal(t, 1, effects["brief"].Events)
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, `c\/7/ada`, "")))
	s.waitUntilVisible()
	for _, view := range []string{"points", "first", "dense"} {
		require.Equal(t, "1 ada/bo 1", s.readBoard(view))
	}
	require.Len(t, mustRead(s, s.newReader().Online, query{View: "online"}).Members, 1)
	require.ErrorIs(t, getReadError(s, s.newReader().Profile, query{View: "cards", Member: `c\/9/ada`}),
		aggregates.ErrNoMember)
	mustRead(s, s.newReader().Profile, query{View: "cards", Member: "ada/bo"})
}

func TestARebuildPreloadsManyBans(t *testing.T) {
	s := newTestEnv(t, pointsConfig)
	s.publish(scoreEvent("m1", 1), scoreEvent("m2", 2), scoreEvent("m39", 3), scoreEvent("free", 4))
	for member := range 40 {
		require.NoError(t, getError(s.newAdmin().Ban(s.ctx, fmt.Sprint("m", member), "")))
	}
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "m2", "")))
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "m39", "")))
	s.catchUp()
	require.Equal(t, "1 free 4, 2 m39 3, 3 m2 2", s.readBoard("points"))
	require.Len(t, mustRead(s, s.newReader().Bans, query{}).Bans, 38)
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "m1", "")))
	s.catchUp()
	require.Equal(t, "1 free 4, 2 m39 3, 3 m2 2, 4 m1 1", s.readBoard("points"))
}
