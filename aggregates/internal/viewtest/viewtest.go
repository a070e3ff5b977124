// Package viewtest writes events to one view on a real Redis, as a worker would but without NATS.
package viewtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// ViewName is the name of the one view.
const ViewName = "v"

var namespaceCount atomic.Int64

// StartRedis returns a client of a server that stops with the test.
func StartRedis(t testing.TB) *redis.Client {
	return testserver.Redis(t, "--appendonly", "no").Client()
}

// Writer commits to one view. Each commit starts in preaggregated mode, as after a restart.
type Writer struct {
	Config     *schema.Config
	Reader     *aggregates.Reader
	Store      *store.Store
	Aggregator *writer.Aggregator
	// Now is the stream's time for the events that Send commits.
	Now time.Time

	t          require.TestingT
	client     *redis.Client
	generation *store.Generation
	columns    *writer.Columns
	decoder    *event.Decoder
	sequence   uint64
}

// New returns the writer of a view in a new namespace. Its events have the fields time and id.
func New(t require.TestingT, client *redis.Client, definition string) *Writer {
	header := fmt.Sprintf("namespace: n%d\n%s", namespaceCount.Add(1), workload.Identified)
	yaml := workload.Config(header, workload.View{Name: ViewName, Definition: definition})
	config, err := schema.ParseConfig("test.yaml", []byte(yaml))
	require.NoError(t, err)
	return open(t, client, config)
}

// NewRival returns a second writer of the same view.
func (w *Writer) NewRival() *Writer { return open(w.t, w.client, w.Config) }

func open(t require.TestingT, client *redis.Client, config *schema.Config) *Writer {
	w := &Writer{
		Config:  config,
		Reader:  aggregates.NewReader(client, config.Namespace),
		Store:   store.New(client, config.Namespace),
		Now:     time.Now(),
		t:       t,
		client:  client,
		columns: writer.NewColumns(config.Events.NewLayout()),
		generation: &store.Generation{
			ID: "g", IngestID: "i", View: config.Views[0], Events: config.Events, Streams: config.Streams(),
		},
	}
	catalog := &store.Catalog{Format: schema.FormatVersion, Revision: 1, Views: []*store.Entry{{Current: w.generation}}}
	require.NoError(t, w.Store.RestoreCatalog(context.Background(), catalog))
	var err error
	w.Aggregator, err = writer.NewAggregator(w.Store, w.generation, w.columns, writer.MemberField{Name: "user"})
	require.NoError(t, err)
	w.decoder, err = event.NewDecoder(w.columns.Layout())
	require.NoError(t, err)
	return w
}

// Decode returns the events of messages.
func (w *Writer) Decode(messages ...event.Message) []event.Event {
	batch := event.Batch{Messages: messages}
	w.decoder.Decode(&batch)
	return batch.Events
}

// Send commits events together. Each is the members of a JSON object; its time is Now unless it has its own.
func (w *Writer) Send(events ...string) {
	messages := make([]event.Message, len(events))
	for i, members := range events {
		w.sequence++
		data := fmt.Appendf(nil, `{%s,"time":%d}`, members, w.Now.UnixMilli()) // of two equal keys, the first counts
		messages[i] = event.Message{Data: data, Sequence: w.sequence, Stored: w.Now.UnixNano()}
	}
	w.Commit(messages...)
}

// Commit commits messages together.
func (w *Writer) Commit(messages ...event.Message) {
	events := w.Decode(messages...)
	err := w.commitEvents(events, false, nil)
	if errors.Is(err, writer.ErrSequentialModeRequired) {
		err = w.commitEvents(events, true, nil)
	}
	require.NoError(w.t, err)
	ingest := w.Store.GetIngestKeyspace(w.generation, w.generation.Streams[0])
	require.NoError(w.t, w.updateCheckpoint(ingest, func(_ *store.Tx, checkpoint *store.Checkpoint) error {
		checkpoint.AddCount(event.Accepted.String(), int64(len(events)))
		return nil
	}))
}

// FailCommit prepares a commit of messages, and fails just before its writes are sent.
func (w *Writer) FailCommit(messages ...event.Message) {
	failure := errors.New("injected failure")
	require.ErrorIs(w.t, w.commitEvents(w.Decode(messages...), true, failure), failure)
}

func (w *Writer) commitEvents(events []event.Event, sequential bool, failure error) error {
	accumulator := w.Aggregator.NewAccumulator(w.generation.Streams[0], sequential)
	w.columns.Load(events)
	accumulator.Add(events)
	return w.updateCheckpoint(w.Aggregator.Keyspace(), func(tx *store.Tx, checkpoint *store.Checkpoint) error {
		checkpoint.Watermark = events[len(events)-1].Received()
		return cmp.Or(accumulator.Commit(tx, checkpoint, true), failure)
	})
}

func (w *Writer) updateCheckpoint(keyspace store.Keyspace, change func(*store.Tx, *store.Checkpoint) error) error {
	stream := w.generation.Streams[0]
	return keyspace.Update(context.Background(), "test", func(tx *store.Tx) error {
		if tx.State.Checkpoints[stream] == nil {
			tx.State.Checkpoints[stream] = &store.Checkpoint{Counts: map[string]int64{}}
		}
		checkpoint := tx.State.Checkpoints[stream]
		err := change(tx, checkpoint)
		tx.SaveCheckpoint(stream, checkpoint)
		return err
	})
}

// ResetDictionary does what a worker does when the names take too much memory.
func (w *Writer) ResetDictionary() { w.columns.ResetDictionary() }

// Apply applies a command, at Now.
func (w *Writer) Apply(command writer.Command) {
	command.Stored = w.Now.UnixNano()
	if w.Config.Views[0].History != nil { // its clock follows the commit that a worker makes before a command
		accumulator := w.Aggregator.NewAccumulator(w.generation.Streams[0], false)
		accumulator.SetNextCommand(&command)
		require.NoError(w.t, w.updateCheckpoint(w.Aggregator.Keyspace(), func(tx *store.Tx, c *store.Checkpoint) error {
			return accumulator.Commit(tx, c, false)
		}))
	}
	require.NoError(w.t, w.Aggregator.Keyspace().Update(context.Background(), "test", func(tx *store.Tx) error {
		return w.Aggregator.ApplyCommand(tx, &command)
	}))
}

// Forget erases a member whom events name in the field user.
func (w *Writer) Forget(member string) {
	w.Apply(writer.Command{Op: writer.OpForget, Member: member, Fields: []string{"user"}})
}

// ReadTop returns the first rows of a board of a leaderboard, as in "ada=3 bo=1".
func (w *Writer) ReadTop(q aggregates.Query) string {
	q.View = ViewName
	ranking, err := w.Reader.Top(context.Background(), q)
	require.NoError(w.t, err)
	rows := make([]string, len(ranking.Entries))
	for i, entry := range ranking.Entries {
		rows[i] = fmt.Sprint(entry.Member, "=", entry.Score)
	}
	return strings.Join(rows, " ")
}

// ReadCounts returns what the view has made of its events.
func (w *Writer) ReadCounts() aggregates.ViewCounts {
	status, err := w.Reader.Status(context.Background(), aggregates.Query{})
	require.NoError(w.t, err)
	return status.Views[ViewName].ViewCounts
}
