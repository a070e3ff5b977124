package pipeline_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline"
)

const ledgerConfig = "events: {id: id}" + pointsConfig

func (s *testEnv) openStream() jetstream.Stream {
	s.t.Helper()
	stream, err := s.newJetStream().Stream(s.ctx, s.Config.OwnStream())
	require.NoError(s.t, err)
	return stream
}

// streamFaults are the ways in which a stream of three or more messages loses its third.
var streamFaults = map[string]func(*testEnv) error{
	"purged":  func(s *testEnv) error { return s.openStream().Purge(s.ctx) },
	"trimmed": func(s *testEnv) error { return s.openStream().Purge(s.ctx, jetstream.WithPurgeSequence(4)) },
	"deleted": func(s *testEnv) error { return s.openStream().DeleteMsg(s.ctx, 3) },
	"remade":  func(s *testEnv) error { return s.newJetStream().DeleteStream(s.ctx, s.Config.OwnStream()) },
}

// acceptLoss checks that an error is the expected loss, and accepts that.
func (s *testEnv) acceptLoss(err error, detail string) {
	s.t.Helper()
	require.ErrorAs(s.t, err, new(*pipeline.LossError))
	require.ErrorContains(s.t, err, detail)
	require.ErrorContains(s.t, err, "worker accept-gap")
	accepted, err := s.newAdmin().AcceptGap(s.ctx)
	require.NoError(s.t, err)
	require.NotEmpty(s.t, accepted)
}

// requirePartial checks a board of points that says that it is complete only from some time after since.
func (s *testEnv) requirePartial(expected string, since time.Time) {
	s.t.Helper()
	answer := mustRead(s, s.newReader().Top, query{View: "points"})
	require.Equal(s.t, expected, formatRanking(answer))
	require.NotNil(s.t, answer.CompleteFrom)
	require.WithinRange(s.t, *answer.CompleteFrom, since, time.Now())
}

func TestLosingUnreadMessagesStopsTheWorkerUntilTheGapIsAccepted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault, detail, expected string
		unread                  []string
	}{
		"purged": {"purged", "unread messages 3 to 4", "1 a 3", []string{orderEvent("3", 4), orderEvent("4", 8)}},
		"trimmed": {"trimmed", "unread messages 3 to 3", "1 a 11",
			[]string{orderEvent("3", 4), orderEvent("4", 8)}},
		"interior": {"deleted", "unread messages 3 to 3", "1 a 11",
			[]string{orderEvent("3", 4), orderEvent("4", 8)}},
		"last message": {"deleted", "unread messages 3 to 3", "1 a 3", []string{orderEvent("3", 4)}},
		"remade":       {"remade", "deleted and made again", "1 a 3", []string{orderEvent("3", 4)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestEnv(t, ledgerConfig)
			s.publish(orderEvent("1", 1), orderEvent("2", 2))
			s.catchUp()
			start := time.Now()
			s.publish(c.unread...)
			require.NoError(t, streamFaults[c.fault](s))

			err := s.runOnce()
			require.Equal(t, "1 a 3", s.readBoard("points"))
			s.acceptLoss(err, c.detail)
			s.startWorker()
			s.waitUntilVisible()
			s.requirePartial(c.expected, start)

			s.publishAndWait(orderEvent("1", 1), scoreEvent("b", 1), scoreEvent("b", 1))
			require.Equal(t, c.expected+", 2 b 2", s.readBoard("points"))
		})
	}
}

func TestLosingWhatIsCountedOnlyBlocksARebuild(t *testing.T) {
	t.Parallel()
	for name, left := range map[string]string{"purged": "1 a 16", "trimmed": "1 a 24", "deleted": "1 a 27",
		"remade": "1 a 16"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, start := newTestEnv(t, ledgerConfig), time.Now()
			worker := s.startWorker()
			s.publishAndWait(orderEvent("1", 1), orderEvent("2", 2), orderEvent("3", 4), orderEvent("4", 8))
			require.NoError(t, streamFaults[name](s))
			if name == "remade" { // nobody can tell what else the old one held
				s.acceptLoss(worker.failure(), "deleted and made again")
				s.startWorker()
			}
			s.publishAndWait(orderEvent("5", 16))
			require.Equal(t, "1 a 31", s.readBoard("points"))

			require.ErrorContains(t, s.newAdmin().Rebuild(s.ctx, "points", false), "worker rebuild points --accept-gap")
			require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", true))
			s.waitUntilVisible()
			s.requirePartial(left, start)

			require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false), "a gap is accepted once")
			s.waitUntilVisible()
			s.requirePartial(left, start)
		})
	}
}

// useDedicatedNATSWithBackup is useDedicatedNATS, with a way to take the events' stream, and only that, back in time.
func (s *testEnv) useDedicatedNATSWithBackup() (backUp, restore func()) {
	server, backup := s.useDedicatedNATS(), s.t.TempDir()
	events := filepath.Join(server.Dir, "jetstream", "$G", "streams", s.Config.OwnStream())
	copyWhileStopped := func(from, to string) {
		server.Stop()
		require.NoError(s.t, os.RemoveAll(to))
		require.NoError(s.t, os.CopyFS(to, os.DirFS(from)))
		require.NoError(s.t, server.Start())
		s.NATS = server.Connect()
	}
	return func() { copyWhileStopped(events, backup) }, func() { copyWhileStopped(backup, events) }
}

func TestALostTailIsNoticedThoughItsSequencesAreUsedAgain(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	backUp, restore := s.useDedicatedNATSWithBackup()
	s.publish(orderEvent("1", 1), scoreEvent("cheat", 100))
	s.catchUp()
	backUp()
	s.publish(orderEvent("1", 1), orderEvent("2", 2))
	s.catchUp()
	s.publish("{}", "{}")
	// it follows a sequence that the stream will not reach again
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "cheat", "")))
	restore()
	start := time.Now()
	s.publish(orderEvent("3", 4), orderEvent("4", 8), orderEvent("5", 16))

	s.acceptLoss(s.runOnce(), "has lost its tail")
	s.startWorker()
	s.waitUntilVisible()
	s.requirePartial("1 a 31", start)

	require.ErrorContains(t, s.newAdmin().Rebuild(s.ctx, "points", false), "--accept-gap")
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", true))
	s.waitUntilVisible()
	s.requirePartial("1 a 29", start) // the replay that was message 3 does not hide the new message 3
}

func TestACommandRevealsALostTailThatNobodyRead(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	backUp, restore := s.useDedicatedNATSWithBackup()
	s.publish(scoreEvent("a", 1), scoreEvent("cheat", 100))
	s.catchUp()
	backUp()
	s.publish("{}", "{}", "{}")
	require.NoError(t, getError(s.newAdmin().Set(s.ctx, query{View: "points", Member: "a"}, "10")))
	restore()
	start := time.Now()
	s.publish(scoreEvent("a", 2))
	require.NoError(t, getError(s.newAdmin().Ban(s.ctx, "cheat", "")))

	err := s.runOnce()
	require.Error(t, err, "the commands are held up in silence: %s", s.readBoard("points"))
	s.acceptLoss(err, "has lost its tail")
	s.startWorker()
	s.waitUntilVisible()
	s.requirePartial("1 a 12", start)

	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false), "the stream holds all that the view counted")
	s.waitUntilVisible()
	s.requirePartial("1 a 12", start)
}

func TestAViewThatBothServersLostNeedsTheGapAccepted(t *testing.T) {
	t.Parallel()
	s, start := newTestEnv(t, ledgerConfig), time.Now()
	s.publish(orderEvent("1", 1), orderEvent("2", 2), orderEvent("3", 4), orderEvent("4", 8))
	s.catchUp()
	accepted, err := s.newAdmin().AcceptGap(s.ctx)
	require.NoError(t, err)
	require.Empty(t, accepted)

	require.NoError(t, streamFaults["trimmed"](s))
	require.NoError(t, s.Redis.Del(s.ctx, s.listKeys("")...).Err())
	s.acceptLoss(s.runOnce(), "which points counted before")
	s.catchUp()
	s.requirePartial("1 a 8", start)
}

func TestAcceptingAGapBesideARunningWorkerCountsNothingTwice(t *testing.T) {
	s := startTestEnv(t, pointsConfig)
	s.publishAndWait(scoreEvent("a", 1))
	operator := &testEnv{Config: s.Config, NATS: s.NATS, Redis: s.Redis, Log: s.Log, t: t}
	var meanwhile sync.Once
	operator.interceptRedis(func(cmd redis.Cmder, send func() error) error {
		if parseScriptCall(cmd).isBegin() {
			meanwhile.Do(func() { s.publishAndWait(scoreEvent("a", 2)) })
		}
		return send()
	})
	accepted, err := operator.newAdmin().AcceptGap(s.ctx)
	require.NoError(t, err)
	s.waitUntilVisible()
	require.Equal(t, "1 a 3", s.readBoard("points"))
	require.Empty(t, accepted)
}

func TestRetainDiscardsOnlyWhatEveryViewHasRead(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {retain: 1s}"+pointsConfig)
	s.publish(scoreEvent("a", 1))
	s.catchUp()
	s.publish(scoreEvent("a", 2))
	stored := time.Now()
	s.waitUntil("the unread event is well past retain", func() bool { return time.Since(stored) > 2*time.Second })

	s.startWorker()
	s.waitUntil("the stream is empty", func() bool { return s.openStream().CachedInfo().State.Msgs == 0 })
	s.publishAndWait(scoreEvent("a", 4))
	answer := mustRead(s, s.newReader().Top, query{View: "points"})
	require.Equal(t, "1 a 7", formatRanking(answer))
	require.Nil(t, answer.CompleteFrom)
}

func TestAFullStreamRefusesPublishersAndDiscardsNothing(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {max_bytes: 2MB}"+pointsConfig)
	require.NoError(t, s.getDeployment().Prepare(s.ctx))
	for i := range 4 {
		_, err := s.newJetStream().Publish(s.ctx, s.namespace+".events", []byte(paddedEvent(600_000)))
		require.Equal(t, i == 3, err != nil, "message %d: %v", i, err)
	}
	s.configure("source: {max_bytes: 1MB}" + pointsConfig)
	require.ErrorContains(t, s.runOnce(), "more than source.max_bytes")

	s.configure("source: {max_bytes: 3MB}" + pointsConfig)
	s.publish(paddedEvent(600_000))
	s.catchUp()
	require.Equal(t, aggregates.ViewCounts{Applied: 4}, s.readCounts("points"))
}
