package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

func TestEveryReadOfAnEventGetsTheSameOutcome(t *testing.T) {
	config, err := schema.ParseConfig("tally.yaml",
		[]byte("events: {id: id, id_capacity: 2}\nviews: {n: {kind: counter}}"))
	require.NoError(t, err)
	decoder, err := event.NewDecoder(config.Events.NewLayout())
	require.NoError(t, err)
	requireOutcomes := func(setOutcomes func(*source.Batch) error) {
		t.Helper()
		batch := &source.Batch{End: store.Position{Sequence: 1}}
		data := []byte(`{"id":1}` + "\n" + `{"id":1}` + "\n" + `{"id":1,"x":0}` + "\n" + `{"id":2}` + "\n" + `{"id":3}`)
		batch.AddMessage(event.Message{Data: data, Sequence: 1, Stored: time.Now().UnixNano()})
		decoder.Decode(&batch.Data)
		require.NoError(t, setOutcomes(batch))
		var actual []event.Outcome
		for _, e := range batch.Data.Events {
			actual = append(actual, e.Outcome)
		}
		require.Equal(t, []event.Outcome{event.Accepted, event.Replay, event.Conflict, event.Accepted, event.Full},
			actual)
	}

	db := store.New(testserver.Redis(t).Client(), "test")
	options := Options{Keyspace: db.GetLedgerKeyspace(&store.Generation{}, "events"), Stream: "events", WriterName: "w"}
	checkpoint := &store.Checkpoint{}
	require.NoError(t, options.Keyspace.Update(t.Context(), "w", func(tx *store.Tx) error {
		tx.SaveCheckpoint("events", checkpoint)
		return nil
	}))
	settings := []Settings{{IDHorizon: config.Events.IDHorizon, IDCapacity: config.Events.IDCapacity}}
	writer := NewWriter(options, checkpoint, settings, 1<<20)
	for range 2 {
		requireOutcomes(func(b *source.Batch) error { return writer.SetOutcomes(t.Context(), []*source.Batch{b}) })
	}
	options.WriterName = "follower"
	requireOutcomes(func(b *source.Batch) error {
		return NewFollower(options).SetOutcomes(t.Context(), []*source.Batch{b})
	})
	requireOutcomes(func(b *source.Batch) error {
		NewSimulator(2).SetOutcomes(b.Data.Events)
		return nil
	})

	staleWriter := NewWriter(options, checkpoint, settings, 1<<20)
	require.ErrorIs(t, staleWriter.SetOutcomes(t.Context(), nil), store.ErrConflict)

	require.NoError(t, writer.SetOutcomes(t.Context(), nil))
	_, _, err = UpdateSettings(t.Context(), options, func(stored *store.Checkpoint) ([]Settings, error) {
		return append(settings, Settings{AfterSequence: stored.Sequence, IDHorizon: time.Hour}), nil
	})
	require.NoError(t, err)
	require.ErrorIs(t, writer.SetOutcomes(t.Context(), nil), store.ErrConflict, "its settings have been replaced")
}
