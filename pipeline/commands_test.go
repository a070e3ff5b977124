package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
)

// getError returns the error of a call that also has a result.
func getError[T any](_ T, err error) error { return err }

func TestABannedMemberKeepsScoringOutOfSight(t *testing.T) {
	s := startTestEnv(t, `
views:
  shared: {kind: leaderboard, member: user, value: points, periods: [all, year]}
  dense:  {kind: leaderboard, member: user, value: points, ties: dense}
  first:  {kind: leaderboard, member: user, value: points, ties: first}
`)
	boards := []query{{View: "shared"}, {View: "shared", Period: "year"}, {View: "dense"}, {View: "first"}}
	s.publish(scoreEvent("b", 5), scoreEvent("c", 20))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "a", "")))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "c", "")))
	s.publishAndWait(scoreEvent("a", 10))
	for _, q := range boards {
		require.Equal(t, "1 b 5", s.readTop(q))
		q.Member = "a"
		require.ErrorIs(t, getReadError(s, s.newReader().Rank, q), aggregates.ErrNoMember)
	}
	require.Len(t, mustRead(s, s.newReader().Bans, query{View: "dense"}).Bans, 2)

	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "a", "")))
	require.NoError(t, getError(s.newAdmin().Unban(s.ctx, "c", "dense")))
	s.waitUntilVisible()
	for i, expected := range []string{"1 a 10, 2 b 5", "1 a 10, 2 b 5", "1 c 20, 2 a 10, 3 b 5", "1 a 10, 2 b 5"} {
		require.Equal(t, expected, s.readTop(boards[i]))
	}
}

func TestACorrectionKeepsItsOrderAmongTheEvents(t *testing.T) {
	s := startTestEnv(t, `
events: {time: time}
views: {points: {kind: leaderboard, member: user, value: points, by: user, periods: [all, day]}}
`)
	all := query{View: "points", Member: "a", Groups: []string{"a"}}
	oneDay := all
	oneDay.At = []string{"2026-03-09"}
	s.publish(scoreEventAt("2026-03-09", 100))
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, oneDay, "2.5")))
	s.publish(scoreEventAt("2026-03-09", 1))
	for range 2 {
		s.waitUntilVisible()
		require.Equal(t, "1 a 3.5", s.readTop(oneDay))
		require.Equal(t, "1 a 101", s.readTop(all))
		require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	}
}

func TestACorrectionPastABoundIsRefused(t *testing.T) {
	s := startTestEnv(t, `
views:
  seats: {kind: leaderboard, member: user, by: room, max_members: 1, max_groups: 1}
`)
	s.publishAndWait(`{"user":"a","room":"r"}`)
	seat := func(member, room string) aggregates.Query {
		return aggregates.Query{View: "seats", Member: member, Groups: []string{room}}
	}
	require.ErrorContains(t, getError(s.newAdmin().Set(s.ctx, seat("b", "r"), "5")), "max_members")
	require.ErrorContains(t, getError(s.newAdmin().Set(s.ctx, seat("a", "other"), "5")), "max_groups")
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, seat("a", "r"), "5")))
	s.waitUntilVisible()
	require.Equal(t, "1 a 5", s.readTop(seat("", "r")))
}

func TestForgetLeavesNoTraceInAnyExactView(t *testing.T) {
	s := startTestEnv(t, pointsConfig+`
  online:  {kind: presence, member: user, ttl: 10m, device: points, leave: {points: 0}}
  players: {kind: set, member: user, max_members: 10}
  names:   {kind: profile, member: user, fields: [points]}
  trials:  {kind: due, member: user, at: ends}
  feed:    {kind: recent, size: 10}
  spent:   {kind: counter, by: user}
`)
	findKeysContaining := func(member string) (keys []string) {
		for _, key := range s.listKeys("") {
			var content any
			switch s.Redis.Type(s.ctx, key).Val() {
			case "zset":
				content = s.Redis.ZRange(s.ctx, key, 0, -1).Val()
			case "hash":
				content = s.Redis.HGetAll(s.ctx, key).Val()
			default:
				content = s.Redis.Get(s.ctx, key).Val()
			}
			if strings.Contains(fmt.Sprint(key, content), member) {
				keys = append(keys, key)
			}
		}
		return keys
	}
	const event = `{"user":%q,"points":1,"ends":"2026-03-09"}`
	s.publishAndWait(fmt.Sprintf(event, "leaver"), fmt.Sprintf(event, "stayer"), scoreEvent("leaver", `"many"`),
		`{"user":"leaver",`)
	require.NoError(t, getError(s.newAdmin().Forget(s.ctx, "leaver", "")))
	s.waitUntilVisible()
	require.Empty(t, findKeysContaining("leaver"))
	require.GreaterOrEqual(t, len(findKeysContaining("stayer")), len(s.Config.Views))

	s.publishAndWait(scoreEvent("leaver", 7))
	require.Equal(t, "1 leaver 7, 2 stayer 1", s.readBoard("points"))
}

func TestABanOfOneViewDoesNotPauseAnotherLeaderboardWhileAStreamIsStalled(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, `
source: {streams: [$NS_running, $NS_stalled]}
events: {id: id}
views:
  points: {kind: leaderboard, member: user, value: points}
  others: {kind: leaderboard, member: user, value: points}
`)
	running, stalled, js := s.namespace+"_running", s.namespace+"_stalled", s.newJetStream()
	require.NoError(t, getError(js.CreateStream(s.ctx, jetstream.StreamConfig{Name: running})))
	require.NoError(t, getError(js.CreateStream(s.ctx, jetstream.StreamConfig{Name: stalled, MaxConsumers: 2})))
	for _, name := range []string{"first", "second"} {
		require.NoError(t, getError(js.CreateConsumer(s.ctx, stalled, jetstream.ConsumerConfig{Durable: name})))
	}
	s.publishTo(stalled, identifiedEvent("1", "a", 100))
	s.publishTo(running, identifiedEvent("2", "a", 1))
	worker := s.startWorker()
	s.waitUntil("the running stream is counted", func() bool { return worker.commits.Load() >= 2 })

	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "a", "points")))
	s.publishTo(running, identifiedEvent("3", "b", 2))
	s.waitUntil("the other view continues", func() bool { return s.readBoard("others") == "1 b 2, 2 a 1" })
	require.Equal(t, "1 a 1", s.readBoard("points"))

	for _, name := range []string{"first", "second"} {
		require.NoError(t, js.DeleteConsumer(s.ctx, stalled, name))
	}
	s.waitUntilVisible()
	require.Equal(t, "1 b 2", s.readBoard("points"))
	require.Equal(t, "1 a 101, 2 b 2", s.readBoard("others"))
}

func TestTheRevisionOfAFinalResultRisesWithEachCommandAndSurvivesARebuild(t *testing.T) {
	s := startTestEnv(t, `
events: {id: id}
views: {points: {kind: leaderboard, member: user, value: points, periods: [day], close_after: 1h}}
`)
	closed := query{View: "points", Member: "a", At: []string{"2026-03-09"}}
	readRevision := func() int64 {
		s.waitUntilVisible()
		return *mustRead(s, s.newReader().Top, closed).Revision
	}
	s.publish(identifiedEvent("1", "a", 1))
	require.Zero(t, readRevision())
	require.Nil(t, mustRead(s, s.newReader().Top, query{View: "points"}).Revision, "today is not final")
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, closed, "5")))
	require.EqualValues(t, 1, readRevision())
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "a", "")))
	require.EqualValues(t, 2, readRevision())
	require.NoError(t, getError(s.newAdmin().Retract(s.ctx, "1")))
	require.EqualValues(t, 3, readRevision())
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	require.EqualValues(t, 3, readRevision())
}

// With no worker running, every command but the last is preloaded, or replayed in a view with a limit.
func TestEveryViewEqualsTheOracleWhenItIsBuiltAfterManyCommands(t *testing.T) {
	t.Parallel()
	views := append(workload.EveryKind(20),
		workload.View{Name: "own", Definition: "kind: leaderboard, member: room, value: points, by: [device, user]"},
		workload.View{Name: "rooms", Definition: "kind: distinct, member: room, by: user"})
	s := newTestEnv(t, workload.Config(workload.Identified, views...))
	model, err := oracle.New(s.Config)
	require.NoError(t, err)
	model.KeepsHistory = true
	model.MaxLookups = 10
	s.publish()
	stream, err := s.newJetStream().Stream(s.ctx, s.Config.OwnStream())
	require.NoError(t, err)

	spec := workload.Backlog(1, 1500, 20).Hostile()
	spec.PerMessage = 15
	spec.Rooms = 4
	spec.Commands = 60
	spec.Retractions = 1
	for message := range spec.Messages() {
		s.publishTo(s.namespace+".events", string(message.Body()))
		stored, err := stream.GetMsg(s.ctx, uint64(message.Number+1))
		require.NoError(t, err)
		model.Add(0, stored.Time, message.Events...)
		if message.Command != nil {
			require.NoError(t, message.Command.Send(s.ctx, s.newAdmin()))
			model.ApplyCommand(*message.Command, time.Now())
		}
	}
	s.catchUp()
	require.NoError(t, model.Check(s.ctx, s.newReader()))
}
