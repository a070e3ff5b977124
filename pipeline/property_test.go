package pipeline_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

var firstTrial = flag.Int("trials.from", 0, "the first seed of TestEveryViewEqualsTheOracleWhateverGoesWrong")

const (
	trialCount = 6 // between them, they have every view, alone and with concurrent writers
	trialUsers = 3000
	// So many events in one message write more members than one slice holds.
	journalEvents = 1000
)

// faultStep is some traffic, and the fault that meets it.
type faultStep struct {
	Fault                         fault
	After                         int // chances to let pass
	Seed                          uint64
	Events, PerMessage            int
	Retractions                   int
	RetryInterval, ReplayInterval int // every nth earlier message is sent again, and every nth earlier commit
}

var faultSchedules = rapid.Custom(func(t *rapid.T) (all []faultStep) {
	faults := []fault{callLost, replyLost, callRepeated, crashAfterCommit, crashWhenStaged, crashBetweenSlices,
		readsMisrouted}
	for _, m := range rapid.Permutation(faults).Draw(t, "mishaps") {
		b := faultStep{
			Fault: m, After: rapid.IntRange(0, 1).Draw(t, "after"), Seed: rapid.Uint64().Draw(t, "seed"),
			Events: rapid.IntRange(30, 150).Draw(t, "events"), PerMessage: rapid.IntRange(1, 40).Draw(t, "per message"),
			RetryInterval: rapid.IntRange(5, 20).Draw(t, "retry"), ReplayInterval: rapid.IntRange(1, 5).Draw(t, "echo"),
		}
		if m == crashWhenStaged || m == crashBetweenSlices {
			b.After, b.Events, b.PerMessage = 0, journalEvents, journalEvents
		}
		all = append(all, b)
	}
	all[rapid.IntRange(0, len(all)-1).Draw(t, "retraction")].Retractions = 2
	return all
})

// The workers race, so a failure cannot be shrunk: each trial is one example
// from rapid, named by its seed. scripts/mutate shows that this test can fail.
func TestEveryViewEqualsTheOracleWhateverGoesWrong(t *testing.T) {
	nats, server := testserver.NATS(t), testserver.Redis(t, "--appendonly", "no")
	conn, direct, empty := nats.Connect(), server.Client(), testserver.Redis(t).Client()
	var trials sync.WaitGroup // not t.Parallel, which would run only a few at once: they mostly wait
	freshSeed := *firstTrial + trialCount + rand.IntN(1_000_000)
	t.Logf("fresh seed: %d; repeat it with -trials.from=%d", freshSeed, freshSeed)
	seeds := []int{freshSeed}
	for i := range trialCount {
		seeds = append(seeds, *firstTrial+i)
	}
	for _, seed := range seeds {
		trials.Go(func() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				tr := newTrial(t, seed, pipeline.Deployment{NATS: conn, Redis: direct}, empty)
				tr.run(faultSchedules.Example(seed))
			})
		})
	}
	trials.Wait()
}

type trial struct {
	t        *testing.T
	injector *faultInjector
	operator pipeline.Deployment
	js       jetstream.JetStream
	streams  []jetstream.Stream
	workers  int
	model    *oracle.Oracle
	sent     []workload.Message
}

func newTrial(t *testing.T, seed int, operator pipeline.Deployment, empty *redis.Client) *trial {
	js, err := jetstream.New(operator.NATS)
	require.NoError(t, err)
	tr := &trial{t: t, injector: newFaultInjector(operator.Redis.(*redis.Client), empty, seed%2 == 1), js: js,
		workers: 1}

	every := workload.EveryKind(200)
	views, streamCount := []workload.View{workload.Plain, every[0]}, 1
	for i, view := range every[1:] {
		if i%4 == seed%trialCount%4 || seed%trialCount >= 4 && i%2 == seed%2 {
			views = append(views, view)
		}
	}
	if seed%trialCount >= 4 {
		views, streamCount = workload.ForManyStreams(views), 3
	}
	rules, observedViews := workload.ListRules(streamCount)
	views = append(views, observedViews...)
	if tr.injector.hasConcurrentWriters || streamCount > 1 {
		tr.workers = 2
	}
	var names []string
	for i := range streamCount {
		name := fmt.Sprintf("trial%d_%d", seed, i)
		stream, err := js.CreateStream(t.Context(),
			jetstream.StreamConfig{Name: name, Storage: jetstream.MemoryStorage})
		require.NoError(t, err)
		names, tr.streams = append(names, name), append(tr.streams, stream)
	}
	head := fmt.Sprintf("namespace: trial%d\nsource: {streams: [%s]}\n%s", seed, strings.Join(names, ", "),
		workload.Identified)
	yaml := workload.Config(head, views...) + workload.FormatRules(rules)
	operator.Config, err = schema.ParseConfig("trial.yaml", []byte(yaml))
	require.NoError(t, err)
	tr.model, err = oracle.New(operator.Config)
	require.NoError(t, err)
	tr.operator, tr.model.MaxLookups = operator, 10
	tr.model.KeepsHistory = true
	return tr
}

func (tr *trial) run(plan []faultStep) {
	ctx, cancel := context.WithTimeout(tr.t.Context(), 2*time.Minute)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range tr.workers {
		workers.Go(func() { tr.runWorkers(ctx, cancel) })
	}
	reader := aggregates.NewReader(tr.injector.direct, tr.operator.Config.Namespace)
	require.NoError(tr.t, reader.Wait(ctx))

	for _, b := range plan {
		tr.injector.arm(b.Fault, b.After)
		// A concurrent writer may prevent a fault, by finishing the journal first.
		for attempt := 0; attempt < 4 && tr.injector.count(b.Fault) == 0; attempt++ {
			tr.send(ctx, b)
			require.NoError(tr.t, reader.Wait(ctx), b.Fault)
			b.Seed = b.Seed*31 + 1
		}
		require.Positive(tr.t, tr.injector.count(b.Fault), "this never happened: %s", b.Fault)
		require.NoError(tr.t, tr.injector.replayCommits(ctx, b.ReplayInterval))
	}
	require.NoError(tr.t, reader.Wait(ctx))
	tr.checkNotifications(ctx)
	require.NoError(tr.t, tr.model.Check(ctx, reader), "the views differ from the oracle")

	assert.Positive(tr.t, tr.injector.count(callReplayed))
	assert.Positive(tr.t, tr.model.Events().Replay)
	if tr.injector.hasConcurrentWriters {
		assert.Positive(tr.t, tr.injector.count(lockContended))
	}
}

func (tr *trial) checkNotifications(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	counts, err := tr.model.CheckNotifications(ctx, newAdmin(tr.operator), time.Now())
	require.NoError(tr.t, err, "the notifications differ from the oracle")
	tr.t.Log("notifications:", counts)
	assert.Positive(tr.t, counts["leaders"])
}

// runWorkers starts a new worker whenever the last has crashed.
func (tr *trial) runWorkers(ctx context.Context, abort func()) {
	for ctx.Err() == nil {
		workerCtx, stop := context.WithCancel(ctx)
		d, client := tr.operator, redis.NewClient(&redis.Options{Addr: tr.injector.direct.Options().Addr})
		client.AddHook(&faultHook{injector: tr.injector, stop: stop})
		d.Redis = client
		if !assert.NoError(tr.t, pipeline.NewWorker(d).Run(workerCtx)) {
			abort()
		}
		stop()
		_ = client.Close()
	}
}

func (tr *trial) send(ctx context.Context, b faultStep) {
	spec := workload.Backlog(b.Seed+uint64(len(tr.sent))<<40, b.Events, trialUsers).Hostile()
	spec.PerMessage, spec.Streams, spec.Rooms, spec.Commands = b.PerMessage, len(tr.streams), 6, 1
	spec.Headers = true
	spec.Retractions = b.Retractions
	if b.Events < journalEvents {
		spec.Zipf = 1.3
	}
	for i, earlier := b.RetryInterval, len(tr.sent); i < earlier; i += b.RetryInterval {
		tr.publish(ctx, tr.sent[i])
	}
	for m := range spec.Messages() {
		m.Events = slices.Clone(m.Events)
		tr.sent = append(tr.sent, m)
		tr.publish(ctx, m)
		if m.Command != nil {
			require.NoError(tr.t, m.Command.Send(ctx, newAdmin(tr.operator)))
			tr.model.ApplyCommand(*m.Command, time.Now())
		}
	}
}

func (tr *trial) publish(ctx context.Context, m workload.Message) {
	stream := tr.streams[m.Stream]
	message := &nats.Msg{Subject: stream.CachedInfo().Config.Name, Header: m.Header(), Data: m.Body()}
	ack, err := tr.js.PublishMsg(ctx, message)
	require.NoError(tr.t, err)
	stored, err := stream.GetMsg(ctx, ack.Sequence)
	require.NoError(tr.t, err)
	tr.model.Add(m.Stream, stored.Time, m.Events...)
}
