package source

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

func TestAdvanceSkipsTheEventsThatTheCheckpointCovers(t *testing.T) {
	progress := NewProgress("events", &store.Checkpoint{Position: store.Position{Sequence: 2}})
	batch := &Batch{End: store.Position{Sequence: 3}}
	batch.Data.Events = make([]event.Event, 3)
	for i := range batch.Data.Events {
		batch.Data.Events[i].Message = &event.Message{Sequence: uint64(i + 1)}
	}
	events, err := progress.Advance(batch)
	require.NoError(t, err)
	require.Equal(t, batch.Data.Events[2:], events)

	require.EqualValues(t, 2, progress.Seal().start.Sequence)
	require.EqualValues(t, 3, progress.start.Sequence)
	events, err = progress.Advance(batch)
	require.NoError(t, err)
	require.Empty(t, events)
}

func TestAdvancePassesOnlyAnAcceptedGap(t *testing.T) {
	batch := &Batch{End: store.Position{Sequence: 6}, Gaps: []SequenceGap{{First: 2, Last: 5, EndTime: 77}}}
	checkpoint := &store.Checkpoint{Position: store.Position{Sequence: 2}, AcceptedGapEnd: 4}
	_, err := NewProgress("events", checkpoint).Advance(batch)
	require.ErrorAs(t, err, new(*LossError))
	require.ErrorContains(t, err, "unread messages 3 to 5")

	checkpoint.AcceptedGapEnd = 5
	progress := NewProgress("events", checkpoint)
	_, err = progress.Advance(batch)
	require.NoError(t, err)
	require.EqualValues(t, 77, progress.end.CompleteFrom)
}
