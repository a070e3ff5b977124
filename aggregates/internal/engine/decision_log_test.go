package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

func TestDecisionsAreFoundInOlderTablesUntilTheHorizon(t *testing.T) {
	client, ctx := viewtest.StartRedis(t), t.Context()
	view := viewtest.New(t, client, "kind: counter, value: points, decimals: 0, max_total: 10")
	keyspace := view.Aggregator.Keyspace()
	require.NoError(t, keyspace.Update(ctx, "test", func(tx *store.Tx) error {
		tx.SetNumber(store.DecisionCount, 1<<18-2) // the table can take two more
		return nil
	}))
	readDecision := func(id int) string {
		data := fmt.Appendf(nil, `{"id":%d,"time":%d}`, id, view.Now.Unix())
		events := view.Decode(event.Message{Data: data, Stored: view.Now.UnixNano()})
		state, err := keyspace.ReadState(ctx)
		require.NoError(t, err)
		decisions, err := view.Aggregator.ReadLimitDecisions(view.Store.NewReads(ctx), state, []*event.Event{&events[0]})
		require.NoError(t, err)
		if decisions[0] == nil {
			return "none"
		}
		return fmt.Sprintf("%v %s %v", decisions[0].Applied, decisions[0].Reason, decisions[0].Total)
	}

	view.Send(`"id":1,"points":8`, `"id":2,"points":5`, `"id":3,"points":1`, `"id":4,"points":"x"`)
	for id, expected := range []string{"none", "true  8", "false over_cap 8", "true  9", "false bad_value <nil>"} {
		require.Equal(t, expected, readDecision(id), id)
	}

	view.Now = view.Now.Add(view.Config.Events.IDHorizon)
	view.Send(`"id":3,"points":-2`)
	require.Equal(t, "true  7", readDecision(3), "an id that is used again has its latest decision")
	require.Equal(t, "true  8", readDecision(1))

	view.Now = view.Now.Add(view.Config.Events.IDHorizon / 2)
	view.Send(`"id":5,"points":1`)
	require.Equal(t, "none", readDecision(1))
	require.Equal(t, "true  7", readDecision(3))
	require.Len(t, client.Keys(ctx, "*:verdicts:*").Val(), 3)
}
