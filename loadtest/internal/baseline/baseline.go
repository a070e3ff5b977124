// Package baseline is the consumer that an expert would write by hand for the standard views. It aggregates a batch
// by user, writes it in pipelines while it aggregates the next, and acknowledges once per batch. It is at-least-once
// and does not deduplicate.
package baseline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/valyala/fastjson"
	"golang.org/x/sync/errgroup"
)

// WrittenKey is the Redis key that counts the events that are visible.
const WrittenKey = "baseline:written"

// BacklogBatchAge equals the time for which the worker may batch events while it drains a backlog.
const BacklogBatchAge = 8 * time.Second

const (
	rowsPerPipeline = 5000
	prefetchEvents  = 10_000
)

// BoardKey returns the Redis key of a group's all-time board. The group is "" unless Options.GroupByRoom is set.
func BoardKey(group string) string { return "baseline:all:" + group }

// Options describes one run.
type Options struct {
	Stream           string
	EventCount       int // Run returns after this many events
	EventsPerMessage int
	GroupByRoom      bool          // keep the boards per room
	MaxBatchAge      time.Duration // a batch is written once its first event was read this long ago
	FlushWhenIdle    bool          // a batch is also written when the stream has no more messages
}

// batch holds the aggregated events of one hour.
type batch struct {
	hour        int64
	start       time.Time
	rowIndexes  map[string]int // by the user's name followed by the group
	rows        []row
	eventCount  int64
	lastMessage jetstream.Msg // the last message whose events are all in this batch or an earlier one
}

type row struct {
	user, group      string
	points, lastSeen int64
}

func newBatch() *batch { return &batch{rowIndexes: map[string]int{}} }

// Run consumes options.EventCount events and writes the views to client.
func Run(ctx context.Context, js jetstream.JetStream, client redis.Cmdable, options Options) error {
	consumer, err := js.CreateConsumer(ctx, options.Stream, jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckAllPolicy, AckWait: time.Hour, MaxAckPending: -1, MemoryStorage: true,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(max(64, prefetchEvents/options.EventsPerMessage)))
	if err != nil {
		return err
	}
	defer messages.Stop()

	batches := make(chan *batch, 1)
	tasks, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, messages.Stop)()
	tasks.Go(func() error {
		defer close(batches)
		return readBatches(ctx, messages, options, batches)
	})
	tasks.Go(func() error {
		for b := range batches {
			if err := b.write(ctx, client); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

func readBatches(ctx context.Context, messages jetstream.MessagesContext, options Options, out chan<- *batch) error {
	var parser fastjson.Parser
	var key []byte
	iterator := messageIterator{messages: messages}
	current := newBatch()
	flush := func() {
		select {
		case out <- current:
		case <-ctx.Done():
		}
		current = newBatch()
	}
	for remaining := options.EventCount; remaining > 0; {
		message, err := iterator.next(ctx)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(message.Data()) {
			event, err := parser.ParseBytes(line)
			if err != nil {
				return fmt.Errorf("the baseline requires valid JSON: %w", err)
			}
			millis := event.GetInt64("time")
			hour := millis / time.Hour.Milliseconds()
			if hour != current.hour && current.eventCount > 0 {
				flush()
			}
			if current.eventCount == 0 {
				current.hour = hour
				current.start = time.Now()
			}
			key = append(key[:0], event.GetStringBytes("user")...)
			userLength := len(key)
			if options.GroupByRoom {
				key = append(key, event.GetStringBytes("room")...)
			}
			current.add(key, userLength, event.GetInt64("points"), millis)
			remaining--
		}
		current.lastMessage = message
		isIdle := options.FlushWhenIdle && len(out) == 0 && isLastInStream(message)
		if remaining <= 0 || isIdle || time.Since(current.start) >= options.MaxBatchAge {
			flush()
		}
	}
	return nil
}

// messageIterator calls Next again at least every pollInterval. The client skips a pull request that falls due while
// it is sending the previous one, and without a new call to Next it then waits many seconds for a missed heartbeat.
type messageIterator struct {
	messages jetstream.MessagesContext
	deadline jetstream.NextOpt // shared by many calls, because a timer for each message would slow the baseline
}

func (it *messageIterator) next(ctx context.Context) (jetstream.Msg, error) {
	const pollInterval = 20 * time.Millisecond
	for {
		if it.deadline == nil {
			pollCtx, cancel := context.WithCancel(ctx)
			time.AfterFunc(pollInterval, cancel)
			it.deadline = jetstream.NextContext(pollCtx)
		}
		message, err := it.messages.Next(it.deadline)
		if !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return message, err
		}
		it.deadline = nil
	}
}

// isLastInStream reads the pending count at the end of the reply subject, which is cheaper than Metadata.
func isLastInStream(message jetstream.Msg) bool { return strings.HasSuffix(message.Reply(), ".0") }

// add aggregates one event. key is the user's name, userLength bytes long, followed by the group.
func (b *batch) add(key []byte, userLength int, points, millis int64) {
	index, exists := b.rowIndexes[string(key)]
	if !exists {
		index = len(b.rows)
		text := string(key)
		b.rowIndexes[text] = index
		b.rows = append(b.rows, row{user: text[:userLength], group: text[userLength:]})
	}
	b.rows[index].points += points
	b.rows[index].lastSeen = max(b.rows[index].lastSeen, millis)
	b.eventCount++
}

func (b *batch) write(ctx context.Context, client redis.Cmdable) error {
	dayPrefix := "baseline:day:" + strconv.FormatInt(b.hour/24, 10) + ":"
	for rows := range slices.Chunk(b.rows, rowsPerPipeline) {
		lastSeen := make([]redis.Z, len(rows))
		users := make([]any, len(rows))
		pipe := client.Pipeline()
		for i, r := range rows {
			pipe.ZIncrBy(ctx, BoardKey(r.group), float64(r.points), r.user)
			pipe.ZIncrBy(ctx, dayPrefix+r.group, float64(r.points), r.user)
			users[i] = r.user
			lastSeen[i] = redis.Z{Score: float64(r.lastSeen), Member: users[i]}
		}
		pipe.ZAddGT(ctx, "baseline:online", lastSeen...)
		pipe.PFAdd(ctx, "baseline:visitors:"+strconv.FormatInt(b.hour, 10), users...)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	if err := client.IncrBy(ctx, WrittenKey, b.eventCount).Err(); err != nil || b.lastMessage == nil {
		return err
	}
	return b.lastMessage.Ack()
}
