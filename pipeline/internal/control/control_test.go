package control

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// newTestLog returns a control log beside the stream "events", which holds two messages.
func newTestLog(t *testing.T) *Log {
	js := natspublish.NewJetStream(testserver.NATS(t).Connect(), "")
	for name, subject := range map[string]string{"events": "events", "test_control": "test.control.>"} {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}})
		require.NoError(t, err)
	}
	for range 2 {
		_, err := js.Publish(t.Context(), "events", nil)
		require.NoError(t, err)
	}
	log, err := Open(t.Context(), js, "test")
	require.NoError(t, err)
	return log
}

func TestEveryReaderGetsTheBarrierThatWasStoredFirst(t *testing.T) {
	ctx, log, streamNames := t.Context(), newTestLog(t), []string{"events"}
	require.NoError(t, log.AppendCommand(ctx, &writer.Command{Op: writer.OpBan, Member: "a"}, streamNames))
	_, err := log.js.Publish(ctx, "events", nil)
	require.NoError(t, err)

	other, err := Open(ctx, log.js, "test")
	require.NoError(t, err)
	commands, stream, err := other.LoadCommandsAndStream(ctx, 0, "events", streamNames)
	require.NoError(t, err)
	require.Len(t, commands, 1)
	require.EqualValues(t, 2, commands[0].GetBarrierSequence(stream))

	stream.LastSequence = 1
	_, loss := FindUnreachableCommand(commands, stream)
	require.ErrorContains(t, loss, "had reached message 2")
}

func TestALossAfterTheStartOffsetFailsUntilItIsAccepted(t *testing.T) {
	ctx, log := t.Context(), newTestLog(t)
	stream, err := source.OpenStream(ctx, log.js, "events")
	require.NoError(t, err)
	_, err = log.EnsureStartOffset(ctx, "points", stream)
	require.NoError(t, err)

	stream.FirstSequence = 2
	_, err = log.EnsureStartOffset(ctx, "points", stream)
	require.ErrorContains(t, err, "is missing the messages 1 to 1")
	loss, err := log.AcceptHistoryLoss(ctx, "points", stream)
	require.NoError(t, err)
	require.NotNil(t, loss)
	_, err = log.EnsureStartOffset(ctx, "points", stream)
	require.NoError(t, err)
}

func TestAStartOffsetKeepsItsStoredForm(t *testing.T) {
	encoded, err := json.Marshal(startOffset{StreamID: "s", Sequence: 1, MissingCount: 2, CompleteFrom: 3,
		LostTail: true})
	require.NoError(t, err)
	require.JSONEq(t, `{"stream_id":"s","sequence":1,"absent":2,"complete_from":3,"lost_tail":true}`, string(encoded))
}

func TestANewLogLoadsOnlyTheCommandsAfterAnID(t *testing.T) {
	ctx, log, streamNames := t.Context(), newTestLog(t), []string{"events"}
	var ids []int64
	for range minPrefetchCount {
		command := &writer.Command{Op: writer.OpBan, Member: "a"}
		require.NoError(t, log.AppendCommand(ctx, command, streamNames))
		ids = append(ids, command.Timestamp)
	}
	for i, id := range slices.Backward(ids) {
		commands, err := log.LoadCommandsAfter(ctx, id, streamNames)
		require.NoError(t, err)
		require.Len(t, commands, len(ids)-1-i)
		require.Len(t, log.cache.commands, len(commands))
	}
	commands, err := log.LoadCommandsAfter(ctx, ids[0]-1, streamNames) // which is no command's timestamp
	require.NoError(t, err)
	require.Len(t, commands, len(ids))
}
