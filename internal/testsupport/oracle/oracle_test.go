package oracle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

func newModel(t *testing.T, header string, views ...workload.View) (*oracle.Oracle, *schema.Config) {
	t.Helper()
	config, err := schema.ParseConfig("test.yaml", []byte(workload.Config(header, views...)))
	require.NoError(t, err)
	model, err := oracle.New(config)
	require.NoError(t, err)
	return model, config
}

func TestIDLookupPrecedesCapacityCheck(t *testing.T) {
	model, _ := newModel(t, "events: {id: id, id_capacity: 2}\n", workload.Plain)
	first := testevent.Event{ID: 1, Points: "10"}
	conflict := testevent.Event{ID: 1, Points: "11"}
	model.Add(0, time.Now(), first, first, conflict, testevent.Event{ID: 2}, testevent.Event{ID: 3}, first, conflict)
	assert.Equal(t, aggregates.EventCounts{Accepted: 2, Replay: 2, Conflict: 2, Full: 1}, model.Events())
}

func TestNewRejectsUnknownField(t *testing.T) {
	config, err := schema.ParseConfig("test.yaml", []byte("views: {v: {kind: distinct, member: login}}"))
	require.NoError(t, err)
	_, err = oracle.New(config)
	assert.ErrorContains(t, err, `no field "login"`)
}

// The fault suite relies on this workload to exercise every rejection path.
func TestHostileWorkloadProducesEveryOutcome(t *testing.T) {
	model, _ := newModel(t, workload.Identified, workload.EveryKind(200)...)
	workload.Backlog(1, 10_000, 200).Hostile().Feed(model, nil)

	events := model.Events()
	outcomeCounts := []int64{events.Accepted, events.Replay, events.Conflict, events.Invalid, events.WithoutID}
	assert.NotContains(t, outcomeCounts, int64(0))
	var rejectionCounts [6]int64
	for view, c := range model.Counts() {
		assert.Positive(t, c.Applied, view)
		for i, count := range []int64{c.Missing, c.BadValue, c.Overflow, c.Late, c.OverCap, c.OverSize} {
			rejectionCounts[i] += count
		}
	}
	assert.NotContains(t, rejectionCounts, int64(0))
}

// Both models get the same number of events, so their counters agree, and only reading the view finds the difference.
func TestCheckFindsOneWrongMemberInEveryKind(t *testing.T) {
	nats := testserver.NATS(t).Connect()
	redis := testserver.Redis(t).Client()
	now := time.Now().Truncate(time.Second).UnixMicro()
	sent := testevent.Event{Time: now, Due: now, User: "a", Name: "Ann", Points: "1"}
	other := testevent.Event{Time: now, Due: now, User: "b", Name: "Bob", Points: "2"}
	for kind, keys := range map[string]string{
		"leaderboard": "member: user", "presence": "member: user, ttl: 1h", "distinct": "member: user",
		"counter": "value: points", "recent": "size: 5", "set": "member: user, max_members: 5",
		"seen": "member: user, capacity: 100", "profile": "member: user, fields: [name]",
		"due": "member: user, at: due",
	} {
		t.Run(kind, func(t *testing.T) {
			header := "namespace: " + kind + "\n" + workload.Timed
			view := workload.View{Name: "v", Definition: "kind: " + kind + ", " + keys}
			matching, config := newModel(t, header, view)
			differing, _ := newModel(t, header, view)
			events := slices.Repeat([]testevent.Event{sent}, 2)
			matching.Add(0, time.Now(), events...)
			differing.Add(0, time.Now(), sent, other)

			deployment := pipeline.Deployment{Config: config, NATS: nats, Redis: redis}
			require.NoError(t, deployment.Prepare(t.Context()))
			_, err := nats.Request(kind+".events", workload.Message{Events: events}.Body(), time.Minute)
			require.NoError(t, err)
			require.NoError(t, pipeline.NewWorker(deployment).RunUntilCaughtUp(t.Context()))

			reader := aggregates.NewReader(redis, kind)
			require.NoError(t, matching.Check(t.Context(), reader))
			err = differing.Check(t.Context(), reader)
			require.ErrorContains(t, err, "view v: group")
		})
	}
}
