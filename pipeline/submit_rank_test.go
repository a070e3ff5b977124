package pipeline_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/pipeline/publish"
)

// submitForRanks returns the outcome, and each rank as "view period label group: member is rank/total with score".
func (s *testEnv) submitForRanks(event string, views ...string) (lines []string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	receipt, err := publish.Submit(ctx, s.NATS, s.namespace, []byte(event), views...)
	require.NoError(s.t, err)
	lines = []string{receipt.Outcome}
	for _, r := range receipt.Ranks {
		board := strings.Join(strings.Fields(r.View+" "+r.Period+" "+r.Label+" "+r.Group), " ")
		lines = append(lines, fmt.Sprintf("%s: %s is %d/%d with %s", board, r.Member, r.Rank, r.Total, r.Score))
	}
	return lines
}

func TestSubmitReturnsTheRanksOfTheEventsBoards(t *testing.T) {
	s := startTestEnv(t, `
events: {id: id, time: time}
views:
  points: {kind: leaderboard, member: user, value: points, periods: [all, day], by: level, timezone: Asia/Tokyo}
  tags:   {kind: leaderboard, for_each: tags, member: $item}
`)
	s.publishAndWait(`{"user":"bo","points":7,"level":"a/1","time":"2026-03-01T00:00:00Z"}`)
	const event = `{"id":1,"user":"ada","points":5,"level":"a/1","tags":["x","y","x"],"time":"2026-03-09T20:00:00Z"}`
	ranks := []string{
		"points all a/1: ada is 2/2 with 5", "points day 2026-03-10 a/1: ada is 1/1 with 5",
		"tags all: x is 1/2 with 2", "tags all: y is 2/2 with 1",
	}
	assert.Equal(t, append([]string{"accepted"}, ranks...), s.submitForRanks(event, "points", "tags"))
	assert.Equal(t, append([]string{"replay"}, ranks...), s.submitForRanks(event, "points, tags,points"))
	assert.Equal(t, []string{"conflict"}, s.submitForRanks(strings.Replace(event, "5", "6", 1), "points"))
	assert.Equal(t, []string{"replay"}, s.submitForRanks(event))

	_, err := s.newAdmin().Ban(s.ctx, "ada", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"accepted"}, s.submitForRanks(strings.Replace(event, "1", "2", 1), "points"))
}

func TestSubmitRanksOnCustomRollingAndOverallBoards(t *testing.T) {
	s := startTestEnv(t, `
periods: {era: {every: 10y, from: 2000-01-01}}
views:
  laps: {kind: leaderboard, for_each: tracks, member: user, by: $item, periods: [era], rolling: 24h, overall: sum}
`)
	lines := s.submitForRanks(`{"user":"ada","tracks":["a","b"]}`, "laps")
	assert.Equal(t, `accepted
laps era a: ada is 1/1 with 1
laps 24h a: ada is 1/1 with 1
laps era: ada is 1/1 with 2
laps 24h: ada is 1/1 with 2
laps era b: ada is 1/1 with 1
laps 24h b: ada is 1/1 with 1`, regexp.MustCompile(`era \S+Z`).ReplaceAllString(strings.Join(lines, "\n"), "era"))
}

func TestSubmitStoresNothingIfItCannotRank(t *testing.T) {
	s := startTestEnv(t, "views: {total: {kind: counter}}")
	for _, view := range []string{"total", "nonesuch", ""} {
		_, err := publish.Submit(s.ctx, s.NATS, s.namespace, []byte(`{}`), view)
		assert.ErrorContains(t, err, "not a running leaderboard; nothing was stored")
	}
	s.waitUntilVisible()
	assert.Equal(t, "0", s.readTotal(query{View: "total"}))
}

func TestSubmitReadsHeadersInAnyLetterCase(t *testing.T) {
	s := startTestEnv(t, "views: {plays: {kind: leaderboard, member: $header.Player}}")
	header := nats.Header{"PLAYER": {"ada"}, "tally-rank": {"plays"}, "idempotency-key": {"k"}}
	for range 2 {
		reply, err := s.NATS.RequestMsg(&nats.Msg{Subject: s.namespace + ".submit", Header: header, Data: []byte(`{}`)},
			timeout)
		require.NoError(t, err)
		assert.JSONEq(t, `{"outcome":"accepted","views":{},"ranks":[
			{"view":"plays","period":"all","group":"","member":"ada","rank":1,"score":1,"total":1}]}`, string(reply.Data))
	}
}
