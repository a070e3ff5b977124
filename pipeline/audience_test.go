package pipeline_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/schema"
)

func visitEvent(user, timestamp string) string {
	return fmt.Sprintf(`{"user":%q,"time":%q}`, user, timestamp)
}

func TestNobodyStaysOnlineWhenNothingIsWritten(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, `views: {online: {kind: presence, member: user, ttl: 3s}}`)
	worker := s.startWorker()
	s.waitUntilVisible()
	s.publishAndWait(`{"user":"a"}`)
	require.EqualValues(t, 1, mustRead(s, s.newReader().Online, query{View: "online"}).Count)
	worker.stop()
	s.waitUntil("nobody is online", func() bool {
		return mustRead(s, s.newReader().Online, query{View: "online"}).Count == 0
	})
	require.False(t, mustRead(s, s.newReader().IsOnline, query{View: "online", Member: "a"}).Online)
}

func TestAMemberIsOnlineUntilTheLastDeviceLeaves(t *testing.T) {
	s := startTestEnv(t,
		`views: {online: {kind: presence, member: user, ttl: 10m, device: device, leave: {type: leave}}}`)
	s.publishAndWait(`{"user":"a","device":"phone"}`, `{"user":"a","device":"desk"}`, `{"user":"b","device":"desk"}`)
	s.publishAndWait(`{"user":"a","device":"phone","type":"leave"}`)
	among := query{View: "online", Among: []string{"a", "nobody"}}
	require.EqualValues(t, 1, mustRead(s, s.newReader().Online, among).Count)
	s.publishAndWait(`{"user":"a","device":"desk","type":"leave"}`)
	require.Zero(t, mustRead(s, s.newReader().Online, among).Count)
	require.EqualValues(t, 1, mustRead(s, s.newReader().Online, query{View: "online"}).Count)
}

func TestAFastClockKeepsLeavesAndRejoinsInOrder(t *testing.T) {
	s := startTestEnv(t,
		"events: {time: time}\nviews: {online: {kind: presence, member: user, ttl: 10m, leave: {type: leave}}}")
	signal := func(user, kind, timestamp string) string {
		return fmt.Sprintf(`{"user":%q,"type":%q,"time":%q}`+"\n", user, kind, timestamp)
	}
	past, soon, later := formatTimeAgo(time.Minute), formatTimeAgo(-time.Minute), formatTimeAgo(-2*time.Minute)
	s.publishAndWait(signal("back", "leave", soon)+signal("back", "join", later),
		signal("gone", "join", soon)+signal("gone", "leave", later),
		signal("tied", "leave", past)+signal("tied", "join", past),
		signal("dropped", "join", later))
	s.publishAndWait(signal("dropped", "leave", formatTimeAgo(0))) // by a true clock
	for member, expected := range map[string]bool{"back": true, "gone": false, "tied": true, "dropped": false} {
		require.Equal(t, expected, mustRead(s, s.newReader().IsOnline, query{View: "online", Member: member}).Online,
			member)
	}
}

func TestHoursMergeIntoADayOnOneServerAndOnACluster(t *testing.T) {
	t.Parallel()
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{testserver.RedisCluster(t, 3)[0].Addr()}})
	t.Cleanup(func() { _ = cluster.Close() })
	for _, client := range []redis.UniversalClient{sharedRedis, cluster} {
		s := newTestEnv(t, `
events: {time: time, id: [user, time]}
views:
  visitors: {kind: distinct, member: user}
  points:   {kind: leaderboard, member: user, ties: dense, periods: [all, day]}
`)
		s.Redis = client
		s.publish(visitEvent("a", "2026-03-09 10:00:00"), visitEvent("b", "2026-03-09 10:30:00"),
			visitEvent("b", "2026-03-09 10:30:00"),
			visitEvent("b", "2026-03-09 11:00:00"), visitEvent("c", "2026-03-09 11:30:00"))
		require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "c", "")))
		s.catchUp()

		whole := mustRead(s, s.newReader().Distinct, query{View: "visitors", At: []string{"2026-03-09"}})
		require.EqualValues(t, 3, whole.Estimate)
		require.True(t, whole.Approximate)
		hours := mustRead(s, s.newReader().Distinct,
			query{View: "visitors", From: "2026-03-09 10:00:00", To: "2026-03-09 13:00:00", Step: "hour"})
		require.EqualValues(t, 3, hours.Estimate)
		require.Len(t, hours.Series, 3)
		require.Equal(t, []uint64{2, 2, 0},
			[]uint64{hours.Series[0].Estimate, hours.Series[1].Estimate, hours.Series[2].Estimate})
		require.Equal(t, "1 b 2, 2 a 1", s.readBoard("points"))
		require.NoError(t, s.newAdmin().Drop(s.ctx, "points"))
	}
	require.NoError(t, cluster.ForEachMaster(t.Context(), func(ctx context.Context, node *redis.Client) error {
		assert.Empty(t, node.Keys(ctx, "*{points.*").Val())
		return nil
	}))
}

func TestAnEstimateWithoutAGroupCoversEveryone(t *testing.T) {
	s := startTestEnv(t,
		"timezone: "+findZoneAtNoon()+"\nviews: {visitors: {kind: distinct, member: user, by: country}}")
	s.publishAndWait(joinLines(40, func(i int) string { return fmt.Sprintf(`{"user":%d,"country":null}`, i) }),
		`{"user":0,"country":"fr"}`, `{"user":40,"country":"fr"}`, `{"user":41,"country":"de"}`)
	for expected, groups := range map[uint64][]string{42: nil, 40: {"(none)"}, 3: {"fr", "de"}} {
		require.Equal(t, expected,
			mustRead(s, s.newReader().Distinct, query{View: "visitors", Groups: groups}).Estimate)
	}
	require.ElementsMatch(t, []string{"(none)", "de", "fr"},
		mustRead(s, s.newReader().Groups, query{View: "visitors"}).Groups)
}

func TestAnOverfullBloomFilterSaysSo(t *testing.T) {
	_, err := schema.ParseConfig("tally.yaml",
		[]byte(`views: {known: {kind: seen, member: user, capacity: 1000, false_positive_rate: 200%}}`))
	require.ErrorContains(t, err, "false_positive_rate")

	s := startTestEnv(t, `
views:
  known:    {kind: seen, member: user, capacity: 1000}
  everyone: {kind: set, member: user, max_members: 10000}
  few:      {kind: set, member: user, max_members: 10}
`)
	s.publishAndWait(joinLines(5000, func(i int) string { return fmt.Sprintf(`{"user":%d}`, i) }))
	const nonMemberCount = 200
	var falsePositives []string
	for i := range nonMemberCount {
		if member := fmt.Sprint("stranger", i); mustRead(s, s.newReader().Seen,
			query{View: "known", Member: member}).Answer != "no" {
			falsePositives = append(falsePositives, member)
		}
	}
	seen := mustRead(s, s.newReader().Seen, query{View: "known", Member: "4999"})
	require.Equal(t, "probably", seen.Answer)
	require.InDelta(t, float64(len(falsePositives))/nonMemberCount, seen.FalsePositiveRate, 0.1)
	require.Contains(t, joinNotes(seen), "past its capacity")
	require.Contains(t, fmt.Sprint(s.readStatus().Warnings), "past its capacity")

	confirm := func(member, set string) string {
		return mustRead(s, s.newReader().Seen, query{View: "known", Member: member, Confirm: set}).Answer
	}
	require.Equal(t, "yes", confirm("4999", "everyone"))
	require.Equal(t, "no", confirm(falsePositives[0], "everyone"))
	require.Equal(t, "probably", confirm("4999", "few"), "a set that refused members rules nobody out")
}

func TestOverlapAndRetention(t *testing.T) {
	s := startTestEnv(t, `
events: {time: time}
views:
  players: {kind: set, member: user, periods: [day], max_members: 3}
  by_time: {kind: set, member: user, by: time, max_members: 10}
`)
	const first, second, third = "2026-03-09", "2026-03-10", "2026-03-11"
	s.publishAndWait(visitEvent("a", first), visitEvent("b", first), visitEvent("c", first), visitEvent("c", second),
		visitEvent("b", second), visitEvent("d", second),
		visitEvent("a", third), visitEvent("d", third))

	both := mustRead(s, s.newReader().Overlap, query{View: "players", At: []string{first, second}})
	require.Equal(t, []string{"b", "c"}, both.Members)
	require.True(t, both.Complete)
	page := mustRead(s, s.newReader().Overlap,
		query{View: "by_time", Groups: []string{first, second}, Offset: 1, Limit: 1})
	require.Equal(t, []string{"c"}, page.Members)
	require.EqualValues(t, 2, page.Count)
	require.Equal(t, []string{},
		mustRead(s, s.newReader().Overlap, query{View: "players", At: []string{first, "2026-04-01"}}).Members)

	cohorts := query{View: "players", From: first, To: "2026-03-12"}
	var actual []string
	for _, c := range mustRead(s, s.newReader().Retention, cohorts).Cohorts {
		actual = append(actual, fmt.Sprint(c.Label, " ", c.Size, c.Returned))
	}
	require.Equal(t, []string{first + " 3 [2 1]", second + " 1 [1]", third + " 0 []"}, actual)

	s.publishAndWait(visitEvent("z", first))
	require.False(t, mustRead(s, s.newReader().Members, query{View: "players", At: []string{first}}).Complete)
	require.False(t, mustRead(s, s.newReader().Retention, cohorts).Complete)
	_, err := s.newReader().Members(s.ctx, query{View: "players", At: []string{first}, Member: "z"})
	require.ErrorIs(t, err, aggregates.ErrNoMember)
}
