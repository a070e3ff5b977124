package pipeline_test

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// createUserStreams makes a stream for each name, and has the environment count points in them all.
func (s *testEnv) createUserStreams(names ...string) (subjects []string) {
	s.t.Helper()
	for _, name := range names {
		subjects = append(subjects, s.namespace+"_"+name)
		_, err := s.newJetStream().CreateOrUpdateStream(s.ctx, jetstream.StreamConfig{Name: s.namespace + "_" + name})
		require.NoError(s.t, err)
	}
	s.configure("source: {streams: [" + strings.Join(subjects, ", ") + "]}" + pointsConfig)
	return subjects
}

func TestWorkersShareTheStreamsEvenly(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	subjects, rounds := s.createUserStreams("a", "b", "c", "d"), 0
	requireShares := func(expected []int64, workers ...*testWorker) {
		s.waitUntil(fmt.Sprint("the shares are ", expected), func() bool {
			for _, w := range workers {
				w.commits.Store(0)
			}
			for _, subject := range subjects {
				s.publishTo(subject, scoreEvent("a", 1))
			}
			rounds++
			s.waitUntilVisible()
			return slices.EqualFunc(workers, expected, func(w *testWorker, streams int64) bool {
				return w.commits.Load() == streams
			})
		})
		require.Equal(t, fmt.Sprint("1 a ", rounds*len(subjects)), s.readBoard("points"))
	}
	first, second := s.startWorker(), s.startWorker()
	requireShares([]int64{2, 2}, first, second)
	third, fourth, standby := s.startWorker(), s.startWorker(), s.startWorker()
	requireShares([]int64{1, 1, 1, 1, 0}, first, second, third, fourth, standby)
	first.stop()
	requireShares([]int64{1, 1, 1, 1}, second, third, fourth, standby)
	require.Equal(t, 4, s.readStatus().Workers)
}

func TestACommandFollowsWhatCameBeforeItInEveryStream(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	subjects := s.createUserStreams("a", "b", "c")
	publishToAll := func(events ...string) {
		for i, subject := range subjects { // of unequal lengths, so that the view writers arrive apart
			s.publishTo(subject, append(slices.Repeat([]string{"{}"}, 20*i), events...)...)
		}
	}
	publishToAll(scoreEvent("a", 100), scoreEvent("b", 100))
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, query{View: "points", Member: "a"}, "10")))
	publishToAll(scoreEvent("a", 1), scoreEvent("b", 100))
	require.NoError(t, getError(s.newAdmin().Forget(s.ctx, "b", "")))
	publishToAll(scoreEvent("b", 1))

	s.startWorker()
	s.startWorker()
	for range 2 {
		s.waitUntilVisible()
		require.Equal(t, "1 a 13, 2 b 3", s.readBoard("points"))
		require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	}
}

func TestAStreamIsAddedWithoutARebuildAndRemovedWithOne(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	s.publishTo(s.createUserStreams("a")[0], scoreEvent("a", 1))
	s.catchUp()
	subjects := s.createUserStreams("a", "b")
	s.publishTo(subjects[1], scoreEvent("a", 2))
	require.Equal(t, admin.ActionKeep, s.readPlan()["points"])
	s.catchUp()
	require.Equal(t, "1 a 3", s.readBoard("points"))
	_, err := s.getDeployment().PublishSubject(s.ctx)
	require.ErrorIs(t, err, aggregates.ErrUsage)

	s.createUserStreams("b")
	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, subjects[0]))
	s.catchUp()
	require.Equal(t, "1 a 2", s.readBoard("points"))
}

func TestAStreamThatIsPutBackWaitsUntilItsOldIngestKeyspaceIsDeleted(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	retireAt := func(timestamp int64) {
		require.NoError(t, store.New(s.Redis, s.namespace).UpdateCatalog(s.ctx, func(c *store.Catalog) error {
			require.NotEmpty(t, c.Retired)
			for keyspace := range c.Retired {
				c.Retired[keyspace] = timestamp
			}
			return nil
		}))
	}
	subjects := s.createUserStreams("a", "b")
	s.publishTo(subjects[0], scoreEvent("a", 1))
	s.catchUp()
	s.createUserStreams("b")
	s.catchUp()
	retireAt(math.MaxInt64)

	s.createUserStreams("a", "b")
	s.startWorker()
	for i := range 3 {
		s.publishTo(subjects[1], scoreEvent("b", 1))
		s.waitUntil("the other stream is counted", func() bool {
			return strings.Contains(s.readBoard("points"), fmt.Sprint("b ", i+1))
		})
	}
	require.Equal(t, "1 b 3", s.readBoard("points"))

	retireAt(1)
	s.waitUntilVisible()
	require.Equal(t, "1 b 3, 2 a 1", s.readBoard("points"))
	require.EqualValues(t, 4, s.readStatus().Events.Accepted)
}

func TestStreamsThatCannotBeReadAreRefused(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {streams: [$NS_jobs]}"+pointsConfig)
	require.ErrorContains(t, s.runOnce(), "does not exist")
	_, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{
		Name: s.namespace + "_jobs", Subjects: []string{s.namespace + ".events"}, Retention: jetstream.WorkQueuePolicy,
	})
	require.NoError(t, err)
	require.ErrorContains(t, s.runOnce(), "use a stream with limits retention")
	s.configure(pointsConfig)
	require.ErrorContains(t, s.runOnce(), "subjects overlap")
}

func TestASmallAccountThatDemandsBoundsIsEnough(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, pointsConfig)
	require.NoError(t,
		s.useDedicatedNATS().Server.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
			"": {MaxStore: 32 << 20, MaxMemory: -1, MaxStreams: 2, MaxConsumers: -1, MaxBytesRequired: true},
		}))
	require.ErrorContains(t, s.runOnce(), "set source.max_bytes")
	s.configure("source: {max_bytes: 1GB}" + pointsConfig)
	require.ErrorContains(t, s.runOnce(), "lower source.max_bytes")
	s.configure("source: {max_bytes: 8MB}" + pointsConfig)
	s.publish(scoreEvent("a", 1))
	s.catchUp()
	require.Equal(t, "1 a 1", s.readBoard("points"))
}

// faultyDialer is a way to NATS that a test can cut.
type faultyDialer struct{ cut atomic.Bool }

func (c *faultyDialer) Dial(network, address string) (net.Conn, error) {
	if c.cut.Load() {
		return nil, net.ErrClosed
	}
	return net.Dial(network, address)
}

func TestAStandbyTakesOverFromAWorkerThatLosesNATS(t *testing.T) {
	t.Parallel()
	s, dialer := newTestEnv(t, pointsConfig), &faultyDialer{}
	conn, err := nats.Connect(sharedNATS.ConnectedUrl(), nats.SetCustomDialer(dialer), nats.MaxReconnects(-1))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	s.NATS = conn
	s.startWorker()
	s.NATS = sharedNATS
	standby := s.startWorker()
	s.publishAndWait(scoreEvent("a", 1))
	require.Zero(t, standby.commits.Load())

	dialer.cut.Store(true)
	require.NoError(t, conn.ForceReconnect())
	s.publishAndWait(scoreEvent("a", 2))
	require.Equal(t, "1 a 3", s.readBoard("points"))
	s.waitUntil("the standby reports its commit", func() bool { return standby.commits.Load() == 1 })
}
