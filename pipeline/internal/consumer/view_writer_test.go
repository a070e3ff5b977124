package consumer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/schema/event"
)

func newTestFanOut() (*fanOut, *viewWriter) {
	f := newFanOut(writer.NewColumns(&event.Layout{}), 1<<20, &Tuning{})
	f.addWriter(&store.Checkpoint{}, viewWriterOptions{sink: ingestSink{}, flushInterval: minFlushInterval})
	return f, f.writers[0]
}

func TestTheFlushIntervalDoublesUpToItsMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, w := newTestFanOut()
		isFlushedAfter := func(delay time.Duration) bool {
			time.Sleep(delay)
			require.NoError(t, w.addBatch(&batch{}))
			_, isRequested := w.sealAccumulator()
			return isRequested
		}
		for _, millis := range []int{250, 500, 1000, 2000, 4000, 8000, 8000} {
			require.False(t, isFlushedAfter(time.Duration(millis)*time.Millisecond), millis)
			require.True(t, isFlushedAfter(time.Nanosecond), millis)
		}
	})
}

func TestTheFanOutPausesUntilACommandIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, w := newTestFanOut()
		command := &control.Command{}
		command.Body.Op = "forget"
		command.Body.Stored = 9
		require.NoError(t, w.addBatch(&batch{command: command}))
		time.AfterFunc(time.Second, func() { w.finishCommit(command) })
		start := time.Now()
		require.NoError(t, f.waitForWriters(t.Context()))
		require.Equal(t, time.Second, time.Since(start))

		require.NoError(t, w.addBatch(&batch{command: command}))
		_, hasCommand := w.getLoad()
		require.False(t, hasCommand, "a command is applied once")
	})
}

func TestAFillingGenerationGetsItsOwnReaderAndFollowsTheLedger(t *testing.T) {
	filling := &store.Generation{ID: "filling", IngestID: "a", Filling: true}
	first := &store.Generation{ID: "first", IngestID: "a"}
	second := &store.Generation{ID: "second", IngestID: "a"}
	plans := planReaders([]*store.Generation{filling, first, second}, nil)
	require.Len(t, plans, 2)
	require.Equal(t, []*store.Generation{first, second}, plans[0].generations)
	require.True(t, plans[0].ownsIngest)
	require.Equal(t, []*store.Generation{filling}, plans[1].generations)
	require.False(t, plans[1].ownsIngest)
}
