package pipeline_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline/admin"
)

func identifiedEvent(id, user string, points int) string {
	return fmt.Sprintf(`{"id":%q,"user":%q,"points":%d}`, id, user, points)
}

// readRetractedCounts returns the number of events that command removed from each view.
func (s *testEnv) readRetractedCounts(command *admin.Command) map[string]int {
	s.t.Helper()
	report, err := s.newAdmin().ReadReport(s.ctx, command)
	require.NoError(s.t, err)
	counts := map[string]int{}
	for _, change := range report.Views {
		require.False(s.t, change.IsPending, change.View)
		counts[change.View] = change.Effect.Events
	}
	return counts
}

func TestARetractionLetsTheNextBestReplaceAScoreAndSurvivesAWipe(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, `
events: {id: id}
views:
  best:  {kind: leaderboard, member: user, value: points, combine: max, periods: [all, year]}
  quota: {kind: leaderboard, member: user, value: points, max_total: 1000}
  users: {kind: distinct, member: user}
  large: {kind: counter, where: {points: {gte: 900}}}
`)
	s.useDedicatedRedis()
	s.startWorker()
	cheat := identifiedEvent("cheat", "a", 990)
	s.publishAndWait(identifiedEvent("1", "a", 5), cheat, identifiedEvent("2", "a", 20), identifiedEvent("3", "b", 30),
		identifiedEvent("refund", "c", 1))
	require.Equal(t, "1 a 995, 2 b 30, 3 c 1", s.readBoard("quota"))

	first, err := s.newAdmin().Retract(s.ctx, "cheat", "later")
	require.NoError(t, err)
	second, err := s.newAdmin().Retract(s.ctx, "refund", "cheat")
	require.NoError(t, err)
	s.publish(cheat, identifiedEvent("later", "b", 1))
	for _, isWiped := range []bool{false, true} {
		if isWiped {
			require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
		}
		s.waitUntilVisible()
		require.Equal(t, "1 b 30, 2 a 20", s.readBoard("best"))
		require.Equal(t, "1 b 30, 2 a 20", s.readTop(query{View: "best", Period: "year"}))
		require.Equal(t, "1 b 31, 2 a 25", s.readBoard("quota"), "the cap now admits the event that it had refused")
		require.EqualValues(t, 2, mustRead(s, s.newReader().Distinct, query{View: "users"}).Estimate)
		require.Equal(t, map[string]int{"best": 1, "quota": 1, "users": 1, "large": 1}, s.readRetractedCounts(first))
		require.Equal(t, map[string]int{"best": 1, "quota": 1, "users": 1, "large": 0}, s.readRetractedCounts(second))
	}

	reply, err := s.NATS.RequestWithContext(s.ctx, s.namespace+".submit", []byte(cheat))
	require.NoError(t, err)
	var receipt struct {
		Views map[string]struct{ Reason string }
	}
	require.NoError(t, json.Unmarshal(reply.Data, &receipt))
	require.Equal(t, "retracted", receipt.Views["quota"].Reason)
}

func TestRetractionsThatArriveTogetherShareOneRebuild(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "events: {id: [shop, id]}\nviews: {points: {kind: leaderboard, member: user, value: points}}")
	const event = `{"shop":%q,"id":%d,"user":"a","points":1}`
	for id := range 10 {
		s.publish(fmt.Sprintf(event, "eu/1", id), fmt.Sprintf(event, "us", id))
	}
	s.catchUp()
	for id := range 10 {
		require.NoError(t, getError(s.newAdmin().Retract(s.ctx, fmt.Sprint(`eu\/1/`, id))))
	}
	s.catchUp()
	require.Equal(t, "1 a 10", s.readBoard("points"))
	require.Equal(t, 1, strings.Count(s.logged.String(), "caught up"))

	err := getError(s.newAdmin().Retract(s.ctx, "7"))
	require.ErrorIs(t, err, aggregates.ErrUsage)
	require.ErrorContains(t, err, "shop/id")
}

func TestARetractionThatCannotBeExactIsRefused(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	require.ErrorContains(t, getError(s.newAdmin().Retract(s.ctx, "1")), "no events.id")

	s.configure("events: {id: id}\n" + pointsConfig)
	s.publish(identifiedEvent("1", "a", 1), identifiedEvent("2", "a", 2))
	s.catchUp()
	for _, ids := range [][]string{nil, {""}, {"\xff"}, make([]string, 10_001), {strings.Repeat("x", 1<<20)}} {
		require.ErrorIs(t, getError(s.newAdmin().Retract(s.ctx, ids...)), aggregates.ErrUsage)
	}
	stream, err := s.newJetStream().Stream(s.ctx, s.Config.OwnStream())
	require.NoError(t, err)
	require.NoError(t, stream.Purge(s.ctx, jetstream.WithPurgeSequence(2)))
	err = getError(s.newAdmin().Retract(s.ctx, "2"))
	require.ErrorIs(t, err, admin.ErrNotRetractable)
	require.ErrorContains(t, err, "is missing the messages 1 to 1")
	s.catchUp()
	require.Equal(t, "1 a 3", s.readBoard("points"))
}
