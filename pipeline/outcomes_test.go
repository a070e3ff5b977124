package pipeline_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline"
)

const seatsConfig = `
events: {id: id}
views:
  seats: {kind: leaderboard, member: user, value: points, decimals: 0, max_total: 10}
`

func orderEvent(id string, points int) string {
	return fmt.Sprintf(`{"id":%q,"user":"a","points":%d}`, id, points)
}

func (s *testEnv) submitEvent(event string) string {
	s.t.Helper()
	reply, err := s.NATS.Request(s.namespace+".submit", []byte(event), timeout)
	require.NoError(s.t, err)
	return string(reply.Data)
}

func (s *testEnv) parseReceipt(reply string) (receipt pipeline.Receipt) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(reply), &receipt))
	return receipt
}

func TestReusedIDs(t *testing.T) {
	const config = "events: {id: id, id_capacity: 2}" + pointsConfig
	oneByOne, together := startTestEnv(t, config), newTestEnv(t, config)
	events := []string{orderEvent("x", 10), orderEvent("x", 10), orderEvent("x", 11), orderEvent("y", 20),
		orderEvent("z", 30), orderEvent("x", 10), orderEvent("x", 11)}
	for i, expected := range []string{"accepted", "replay", "conflict", "accepted", "full", "replay", "conflict"} {
		require.Equal(t, expected, oneByOne.parseReceipt(oneByOne.submitEvent(events[i])).Outcome, "event %d", i)
	}
	oneByOne.waitUntilVisible()
	together.publish(strings.Join(events, "\n"))
	together.catchUp()
	for _, s := range []*testEnv{oneByOne, together} {
		require.Equal(t, "1 a 30", s.readBoard("points"))
		require.Equal(t, aggregates.EventCounts{Accepted: 2, Replay: 2, Conflict: 2, Full: 1}, s.readStatus().Events)
		require.Equal(t, []string{"conflict " + events[6], "full " + events[4], "conflict " + events[2]},
			s.listRejectionLines())
	}
}

func TestAnIDIsForgottenAfterItsHorizonAndFreesCapacity(t *testing.T) {
	s := startTestEnv(t, "events: {id: id, id_horizon: 2s, id_capacity: 1}"+pointsConfig)
	start := time.Now()
	s.publish(orderEvent("x", 1), orderEvent("x", 1))
	s.waitUntil("there is room for another id", func() bool {
		return s.parseReceipt(s.submitEvent(orderEvent("y", 10))).Outcome == "accepted"
	})
	require.GreaterOrEqual(t, time.Since(start), 2*time.Second)
	s.waitUntil("the first id is new again", func() bool {
		return s.parseReceipt(s.submitEvent(orderEvent("x", 1))).Outcome == "accepted"
	})
	require.Equal(t, "1 a 12", s.readBoard("points"))

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.waitUntilVisible()
	require.Equal(t, "1 a 12", s.readBoard("points"))
}

func TestBrokenJSONBlocksNothing(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	const broken = "{\"user\":\"a\",\"points\":\xff"
	s.publishAndWait(scoreEvent("a", 1), broken, scoreEvent("a", 2),
		scoreEvent("b", 1)+"\n"+broken+"\n"+scoreEvent("b", 2))
	require.Equal(t, "1 a 3, 1 b 3", s.readBoard("points"))
	require.Equal(t, []string{"invalid " + broken, "invalid " + broken}, s.listRejectionLines())
	newest := s.readRejected()[0]
	require.Equal(t, []any{s.Config.OwnStream(), uint64(4), 1, []byte(broken)},
		[]any{newest.Stream, newest.Sequence, newest.Index, newest.EventBase64})
}

func TestAMessageThatLooksLikeASignalBlocksNothing(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	for _, status := range []string{"100", "404", "409"} {
		_, err := s.newJetStream().PublishMsg(s.ctx,
			&nats.Msg{Subject: s.namespace + ".events", Header: nats.Header{"Status": {status}}})
		require.NoError(t, err)
		s.publishAndWait(scoreEvent("a", 1))
	}
	require.Equal(t, "1 a 3", s.readBoard("points"))
	require.NotContains(t, s.logged.String(), "trying again")
}

func TestSubmitDoesNotLetNATSHideAConflict(t *testing.T) {
	s := startTestEnv(t, seatsConfig)
	for points, expected := range []string{"accepted", "conflict"} {
		request := &nats.Msg{Subject: s.namespace + ".submit", Data: []byte(orderEvent("x", points)),
			Header: nats.Header{nats.MsgIdHdr: {"x"}}}
		reply, err := s.NATS.RequestMsg(request, timeout)
		require.NoError(t, err)
		require.Equal(t, expected, s.parseReceipt(string(reply.Data)).Outcome)
	}
}

func TestCapsTakeEventsInOrderAndReleasesFreeCapacity(t *testing.T) {
	s := startTestEnv(t, seatsConfig)
	s.publishAndWait(orderEvent("1", 8) + "\n" + orderEvent("2", 5) + "\n" + orderEvent("3", 1))
	require.Equal(t, "1 a 9", s.readBoard("seats"))
	s.publishAndWait(orderEvent("4", -4), orderEvent("2", 5), orderEvent("5", 5), scoreEvent("a", -1))
	require.Equal(t, "1 a 10", s.readBoard("seats"))
	s.publishAndWait(orderEvent("6", -25), orderEvent("7", 3))
	require.Equal(t, "1 a 3", s.readBoard("seats"), "a release stops at zero")
	require.Equal(t, aggregates.ViewCounts{Applied: 6, OverCap: 1, Missing: 1}, s.readCounts("seats"))
	require.Equal(t, []string{"over_cap " + orderEvent("2", 5)}, s.listRejectionLines())
}

func TestSubmitAnswersWithTheLimitDecision(t *testing.T) {
	s := startTestEnv(t, seatsConfig+"  orders: {kind: counter}")
	const refused = `"views":{"seats":{"applied":false,"reason":"over_cap","total":9,"remaining":1}}}`
	require.JSONEq(t, `{"outcome":"accepted","views":{"seats":{"applied":true,"total":9,"remaining":1}}}`,
		s.submitEvent(orderEvent("x", 9)))
	require.JSONEq(t, `{"outcome":"accepted",`+refused, s.submitEvent(orderEvent("y", 2)))
	s.waitUntilVisible()
	s.submitEvent(orderEvent("release", -9))
	require.Equal(t, "3", s.readTotal(query{View: "orders"}), "an answer means that every live view has it")
	require.JSONEq(t, `{"outcome":"replay",`+refused, s.submitEvent(orderEvent("y", 2)))
	require.JSONEq(t, `{"outcome":"accepted","views":{"seats":{"applied":false,"reason":"missing"}}}`,
		s.submitEvent(scoreEvent("a", 1)))
	require.Equal(t, "bad_value",
		s.parseReceipt(s.submitEvent(`{"id":"z","user":"a","points":"many"}`)).Views["seats"].Reason)

	for event, outcome := range map[string]string{orderEvent("y", 3): "conflict", `{"id":`: "invalid",
		orderEvent("", 1): "invalid"} {
		receipt := s.parseReceipt(s.submitEvent(event))
		require.Equal(t, outcome, receipt.Outcome)
		require.NotEmpty(t, receipt.Detail)
		require.Empty(t, receipt.Views)
	}
	require.Contains(t, s.parseReceipt(s.submitEvent(orderEvent("p", 1)+"\n"+orderEvent("q", 1))).Error,
		"one event, not 2")
	s.waitUntilVisible()
	require.Equal(t, "1 a 0", s.readBoard("seats"))
}

func TestConcurrentSubmissionsNeverPassTheCap(t *testing.T) {
	s := startTestEnv(t, seatsConfig)
	s.startWorker() // a standby answers too
	replies := make([]string, 60)
	var callers sync.WaitGroup
	for i := range replies {
		callers.Go(func() { replies[i] = s.submitEvent(orderEvent(fmt.Sprint(i/2), 1)) })
	}
	callers.Wait()
	seated := 0
	for i := 0; i < len(replies); i += 2 {
		one, other := s.parseReceipt(replies[i]), s.parseReceipt(replies[i+1])
		require.ElementsMatch(t, []string{"accepted", "replay"}, []string{one.Outcome, other.Outcome})
		require.Equal(t, one.Views, other.Views)
		if one.Views["seats"].Applied {
			seated++
		}
	}
	require.Equal(t, 10, seated)
	require.Equal(t, "1 a 10", s.readBoard("seats"))
}
