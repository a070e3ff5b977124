package viewtest

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
)

// NewWithRule is New for a view with the rule "r", which has the given settings and started before any event.
func NewWithRule(t require.TestingT, client *redis.Client, definition, settings string) *Writer {
	w := New(t, client, definition+"}\nnotifications:\n  r: {view: "+ViewName+", "+settings)
	w.InstallRule(writer.RuleBounds{})
	return w
}

// InstallRule does what a session does before it reads an event.
func (w *Writer) InstallRule(bounds writer.RuleBounds) {
	_, err := writer.InstallRules(context.Background(), w.Aggregator, []writer.RuleBounds{bounds}, "test")
	require.NoError(w.t, err)
}

// Advance adds duration to Now, and commits a high watermark at that time.
func (w *Writer) Advance(duration time.Duration) {
	w.Now = w.Now.Add(duration)
	accumulator := w.Aggregator.NewAccumulator(w.generation.Streams[0], false)
	err := w.updateCheckpoint(w.Aggregator.Keyspace(), func(tx *store.Tx, checkpoint *store.Checkpoint) error {
		checkpoint.Watermark = w.Now.UnixMicro()
		checkpoint.Sequence = w.sequence
		return accumulator.Commit(tx, checkpoint, true)
	})
	require.NoError(w.t, err)
}

// TakeNotifications removes and returns the JSON of the notifications that the relay would store now.
func (w *Writer) TakeNotifications() []string {
	outboxes, err := writer.OpenOutboxes(w.Store, w.generation)
	require.NoError(w.t, err)
	var bodies []string
	for {
		page, err := outboxes[0].ReadPage(context.Background())
		require.NoError(w.t, err)
		if len(page.Entries) == 0 {
			return bodies
		}
		for _, entry := range page.Entries {
			bodies = append(bodies, string(entry.Body))
		}
		require.NoError(w.t, outboxes[0].RemoveEntries(context.Background(), page.Entries))
	}
}
