package pipeline_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// createAppStream creates the stream $NS_app, with the subjects below $NS_app unless it is a mirror.
func (s *testEnv) createAppStream(config jetstream.StreamConfig) jetstream.Stream {
	s.t.Helper()
	config.Name = s.namespace + "_app"
	if config.Mirror == nil {
		config.Subjects = []string{config.Name + ".>"}
	}
	stream, err := s.newJetStream().CreateStream(s.ctx, config)
	require.NoError(s.t, err)
	return stream
}

func (s *testEnv) publishToApp(token string, messages ...string) {
	s.t.Helper()
	s.publishTo(s.namespace+"_app."+token, messages...)
}

func (s *testEnv) deleteAllKeys() { require.NoError(s.t, s.Redis.Del(s.ctx, s.listKeys("")...).Err()) }

func (s *testEnv) readViewCheckpoint() *store.Checkpoint {
	db := store.New(s.Redis, s.namespace)
	snapshot, err := db.ReadCatalog(s.ctx)
	require.NoError(s.t, err)
	state, err := db.GetViewKeyspace(snapshot.Catalog.Views[0].Current).ReadState(s.ctx)
	require.NoError(s.t, err)
	return state.Checkpoints[s.namespace+"_app"]
}

const (
	appSource         = "source: {streams: [$NS_app]}\n"
	deletingAppSource = "source: {streams: [$NS_app], allow_deletes: true}\n"
)

func TestOnlySourceSubjectsAreEventsAndGapsAreStillDetected(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {streams: [$NS_app], subjects: [$NS_app.score.>]}\n"+ledgerConfig)
	stream := s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("auth", orderEvent("1", 100))
	s.publishToApp("score.eu", orderEvent("1", 1))
	s.publishToApp("auth", "password")
	s.catchUp()
	require.Equal(t, "1 a 1", s.readBoard("points"))
	require.Equal(t, aggregates.EventCounts{Accepted: 1}, s.readStatus().Events)
	require.EqualValues(t, 3, s.readViewCheckpoint().Sequence)

	s.publishToApp("score.eu", orderEvent("2", 2))
	s.publishToApp("auth", "password")
	require.NoError(t, stream.DeleteMsg(s.ctx, 4))
	require.ErrorContains(t, s.runOnce(), "unread messages 4 to 4")
}

func TestOtherSubjectsAreReportedAndTheirTextIsNotStored(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+pointsConfig)
	s.createAppStream(jetstream.StreamConfig{MaxAge: time.Hour})
	s.publishToApp("score", scoreEvent("a", 1))
	s.publishToApp("auth", "password")
	reports, err := s.newAdmin().InspectStreams(s.ctx)
	require.NoError(t, err)
	require.Len(t, reports[0].Warnings, 2)
	require.Contains(t, reports[0].Warnings[0], "max_age")
	require.Contains(t, reports[0].Warnings[1], "latest message on "+s.namespace+"_app.auth:")

	s.catchUp()
	rejected, err := json.Marshal(mustRead(s, s.newReader().Rejected, query{}))
	require.NoError(t, err)
	require.Contains(t, string(rejected), "source.subjects")
	require.NotContains(t, string(rejected), "password")
	s.waitForWarning("no view takes", s.namespace+"_app.auth:", "source.subjects")

	s.configure("source: {streams: [$NS_app], subjects: [$NS_app.score]}" + pointsConfig)
	s.catchUp()
	require.Equal(t, []string{"no worker is running"}, s.readStatus().Warnings)
}

func TestASubjectWithAFewFilteredEventsOrManySiblingsIsNotReported(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+"views: {wins: {kind: counter, where: {won: yes}}}")
	s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("game", `{"won":"yes"}`, `{"won":"no"}`)
	for user := range 210 {
		s.publishToApp(fmt.Sprint("user.", user), fmt.Sprintf(`{"won":%q}`, []string{"yes", "no", "no"}[user%3]))
	}
	s.publishToApp("auth.eu", "password")
	warnings, err := s.newAdmin().ListSubjectWarnings(s.ctx)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "latest message on "+s.namespace+"_app.auth.>:")
}

func TestAStreamThatDeletesByDesignNeedsAllowDeletes(t *testing.T) {
	t.Parallel()
	for setting, config := range map[string]jetstream.StreamConfig{
		"max_msgs_per_subject": {MaxMsgsPerSubject: 1},
		"allow_msg_ttl":        {AllowMsgTTL: true},
		"allow_rollup_hdrs":    {AllowRollup: true},
	} {
		t.Run(setting, func(t *testing.T) {
			if config.AllowMsgTTL {
				testserver.SkipBeforeNATS(t, 11)
			}
			s := newTestEnv(t, appSource+pointsConfig)
			s.createAppStream(config)
			_, inspectErr := s.newAdmin().InspectStreams(s.ctx)
			for _, err := range []error{inspectErr, s.runOnce()} {
				require.ErrorIs(t, err, pipeline.ErrSetup)
				require.ErrorContains(t, err, setting)
				require.ErrorContains(t, err, "source.allow_deletes")
			}
		})
	}
}

func TestAllowDeletesCountsGapsAndContinues(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, deletingAppSource+ledgerConfig)
	s.createAppStream(jetstream.StreamConfig{MaxMsgsPerSubject: 1})
	s.publishToApp("a", orderEvent("1", 1))
	s.catchUp()
	start := time.Now()
	s.publishToApp("a", orderEvent("2", 2), orderEvent("3", 4))
	s.catchUp()
	s.requirePartial("1 a 5", start)
	require.EqualValues(t, 1, s.readViewCheckpoint().Counts["deleted_messages"])
	require.EqualValues(t, 1, s.readStatus().DeletedMessages)
	require.ErrorContains(t, s.newAdmin().Rebuild(s.ctx, "points", false), "--accept-gap")

	s.deleteAllKeys()
	s.catchUp()
	s.requirePartial("1 a 4", start)
}

func TestAScheduledMessageCountsOnceWhenItFires(t *testing.T) {
	testserver.SkipBeforeNATS(t, 12)
	t.Parallel()
	s := newTestEnv(t, deletingAppSource+pointsConfig)
	s.createAppStream(jetstream.StreamConfig{AllowMsgSchedules: true})
	s.startWorker()
	s.waitUntilVisible()
	_, err := s.newJetStream().PublishMsg(s.ctx, &nats.Msg{
		Subject: s.namespace + "_app.schedule",
		Data:    []byte(scoreEvent("a", 1)),
		Header: nats.Header{
			"Nats-Schedule":        {"@at " + time.Now().Add(time.Second).Format(time.RFC3339Nano)},
			"Nats-Schedule-Target": {s.namespace + "_app.score"},
		},
	})
	require.NoError(t, err)
	s.waitUntil("the fired message is read", func() bool { return s.readViewCheckpoint().Sequence == 2 })
	require.Equal(t, "1 a 1", s.readBoard("points"))
}

func (s *testEnv) restoreStream(name string) {
	s.t.Helper()
	require.NoError(s.t, testserver.BackUpAndRestoreStream(s.ctx, s.NATS, name))
}

func TestRestoredStreamsKeepTheirCommandOffsets(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+ledgerConfig)
	s.createAppStream(jetstream.StreamConfig{})
	s.catchUp()
	for range 2 { // the second round has barriers under two former IDs
		s.publishToApp("score", scoreEvent("a", 100), scoreEvent("b", 100))
		require.NoError(t, getError(s.newAdmin().Set(s.ctx, query{View: "points", Member: "a"}, "10")))
		require.NoError(t, getError(s.newAdmin().Forget(s.ctx, "b", "")))
		s.publishToApp("score", scoreEvent("a", 1))
		s.restoreStream(s.namespace + "_app")
		s.restoreStream(s.namespace + "_control")
		s.catchUp()
		require.Equal(t, "1 a 11", s.readBoard("points"))
		s.deleteAllKeys()
		s.catchUp()
		require.Equal(t, "1 a 11", s.readBoard("points"))
	}

	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, s.namespace+"_app"))
	s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("score", scoreEvent("a", 1))
	s.deleteAllKeys()
	require.ErrorContains(t, s.runOnce(), "deleted and made again")
}

func TestARestoredStreamKeepsTheHistoryOfTheLedgersSettings(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+"events: {id: id, id_capacity: 1}"+pointsConfig)
	s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("score", orderEvent("1", 1), orderEvent("2", 2))
	s.catchUp()
	s.configure(appSource + "events: {id: id}" + pointsConfig)
	s.catchUp()
	s.restoreStream(s.namespace + "_app")
	s.deleteAllKeys()
	s.publishToApp("score", orderEvent("3", 4))
	s.catchUp()
	require.Equal(t, "1 a 5", s.readBoard("points"))
}

func TestARepublishedWorkQueueKeepsItsJobsAndCountsOnceWithAllowDirect(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+pointsConfig)
	stream := s.createAppStream(jetstream.StreamConfig{AllowDirect: true})
	queue, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{
		Name:      s.namespace + "_jobs",
		Retention: jetstream.WorkQueuePolicy,
		RePublish: &jetstream.RePublish{Source: s.namespace + "_jobs", Destination: s.namespace + "_app.jobs"},
	})
	require.NoError(t, err)
	s.publishTo(s.namespace+"_jobs", scoreEvent("a", 1), scoreEvent("a", 1), scoreEvent("a", 1))
	s.waitForMessages(stream, 3)
	s.catchUp()
	s.catchUp()
	require.Equal(t, "1 a 3", s.readBoard("points"))
	s.waitForMessages(queue, 3)
}

func (s *testEnv) waitForMessages(stream jetstream.Stream, expected uint64) {
	s.waitUntil(fmt.Sprint("the stream holds ", expected), func() bool {
		info, err := stream.Info(s.ctx)
		require.NoError(s.t, err)
		return info.State.Msgs == expected
	})
}

func TestTheWatermarkOfAMirrorNeverPassesItsLastMessage(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+ledgerConfig)
	origin := s.namespace + "_origin"
	_, err := s.newJetStream().CreateStream(s.ctx, jetstream.StreamConfig{Name: origin})
	require.NoError(t, err)
	s.publishTo(origin, orderEvent("1", 1))
	s.waitForMessages(s.createAppStream(jetstream.StreamConfig{Mirror: &jetstream.StreamSource{Name: origin}}), 1)
	s.catchUp()
	checkpoint := s.readViewCheckpoint()
	require.Equal(t, time.Unix(0, checkpoint.Stored).Add(-time.Second).UnixMicro(), checkpoint.Watermark)
}

func TestAMirrorThatLagsClosesNoPeriodAndForgetsNoID(t *testing.T) {
	t.Parallel()
	minuteEnd := time.Now().Truncate(time.Minute)
	closeAfter := time.Since(minuteEnd).Truncate(time.Second) + 3*time.Second
	s := newTestEnv(t, appSource+"events: {id: id, id_horizon: 1s, time: time}\n"+
		fmt.Sprintf("views: {calls: {kind: counter, periods: [minute], close_after: %s}}", closeAfter))
	origin := jetstream.StreamConfig{Name: s.namespace + "_origin", Subjects: []string{s.namespace + "_origin.*"}}
	_, err := s.newJetStream().CreateStream(s.ctx, origin)
	require.NoError(t, err)
	eventTime := minuteEnd.Add(-time.Second).UTC().Format(time.RFC3339)
	formatEvent := func(id int) string { return fmt.Sprintf(`{"id":%d,"time":%q}`, id, eventTime) }
	s.publishTo(origin.Name+".first", formatEvent(1))
	s.publishTo(origin.Name+".late", formatEvent(1)+"\n"+formatEvent(2))
	minute := query{View: "calls", At: []string{eventTime}}

	// The filter stands for the lag: this mirror has only the first message.
	lagging := &jetstream.StreamSource{Name: origin.Name, FilterSubject: origin.Name + ".first"}
	s.waitForMessages(s.createAppStream(jetstream.StreamConfig{Mirror: lagging}), 1)
	time.Sleep(time.Until(minuteEnd.Add(closeAfter + source.ClockMargin))) // the stream's clock is the server's
	s.catchUp()
	require.False(t, *mustRead(s, s.newReader().Count, minute).Final)

	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, s.namespace+"_app"))
	s.waitForMessages(s.createAppStream(jetstream.StreamConfig{Mirror: &jetstream.StreamSource{Name: origin.Name}}), 2)
	for range 2 {
		s.catchUp()
		require.Equal(t, "2", s.readTotal(minute))
		s.deleteAllKeys()
	}
}

func TestTheMessagesOfAnAtomicBatchKeepTheirOrderOnACluster(t *testing.T) {
	testserver.SkipBeforeNATS(t, 12)
	t.Parallel()
	s := newTestEnv(t, appSource+"views: {level: {kind: leaderboard, member: user, value: points, combine: latest}}")
	ports := []int{testserver.FreePort(), testserver.FreePort(), testserver.FreePort()}
	routes := fmt.Sprintf("nats://127.0.0.1:%d,nats://127.0.0.1:%d", ports[0], ports[1])
	var nodes []*testserver.NATSServer
	for _, port := range ports {
		nodes = append(nodes, testserver.NATS(t, func(options *server.Options) {
			options.ServerName = strconv.Itoa(port)
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
			options.Routes = server.RoutesFromStr(routes)
		}))
	}
	s.NATS = nodes[0].Connect()
	s.waitUntil("the cluster has three peers", func() bool {
		return slices.ContainsFunc(nodes, func(node *testserver.NATSServer) bool {
			return len(node.Server.JetStreamClusterPeers()) == len(nodes)
		})
	})
	s.createAppStream(jetstream.StreamConfig{Replicas: 3, AllowAtomicPublish: true})
	for i, data := range []string{"[" + scoreEvent("bo", 1) + "," + scoreEvent("ada", 1) + "]", scoreEvent("ada", 2)} {
		header := nats.Header{"Nats-Batch-Id": {"batch"}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
		if i == 1 {
			header.Set("Nats-Batch-Commit", "1")
		}
		message := &nats.Msg{Subject: s.namespace + "_app.a", Header: header, Data: []byte(data)}
		_, err := s.NATS.RequestMsg(message, timeout)
		require.NoError(t, err)
	}
	s.catchUp()
	require.Equal(t, "1 ada 2, 2 bo 1", s.readBoard("level"))

	stream, err := source.OpenStream(s.ctx, s.newJetStream(), s.namespace+"_app")
	require.NoError(t, err)
	resumed, err := stream.FindResumePosition(s.ctx, store.Position{Sequence: 1, Stored: stream.FirstTime.UnixNano()})
	require.NoError(t, err)
	require.Zero(t, resumed.Sequence, "a reader that stopped within the batch reads all of it again")
}

// startLeafNode returns a server that is a leaf node of another. Their JetStream domains are "leaf" and "hub".
func startLeafNode(t *testing.T) (leaf, hub *testserver.NATSServer) {
	port := testserver.FreePort()
	hub = testserver.NATS(t, func(options *server.Options) {
		options.ServerName = "hub"
		options.JetStreamDomain = "hub"
		options.LeafNode = server.LeafNodeOpts{Host: "127.0.0.1", Port: port}
	})
	leaf = testserver.NATS(t, func(options *server.Options) {
		options.ServerName = "leaf"
		options.JetStreamDomain = "leaf"
		hubURL := &url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", port)}
		options.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{hubURL}}}
	})
	return leaf, hub
}

func TestAWorkerStartsOnALoneLeafNode(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+pointsConfig)
	leaf, _ := startLeafNode(t)
	s.NATS = leaf.Connect()
	require.NotEmpty(t, s.NATS.ConnectedClusterName())
	s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("score", scoreEvent("a", 1))
	s.catchUp()
	require.Equal(t, "1 a 1", s.readBoard("points"))
}

func TestAWorkerOnALeafNodeReadsTheStreamOfAnotherDomain(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, "source: {streams: [$NS_app], domain: hub}"+pointsConfig)
	leaf, hub := startLeafNode(t)
	s.NATS = hub.Connect()
	s.createAppStream(jetstream.StreamConfig{})
	s.publishToApp("score", scoreEvent("a", 1), scoreEvent("cheat", 100))
	s.NATS = leaf.Connect()
	s.waitUntil("the leaf node reaches the hub", func() bool { return s.getDeployment().Prepare(s.ctx) == nil })
	s.waitUntil("the command is stored", func() bool { return getError(s.newAdmin().Ban(s.ctx, "cheat", "")) == nil })
	s.catchUp()
	require.Equal(t, "1 a 1", s.readBoard("points"))
}

func TestSettingAllowDeletesNeedsNoRebuild(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, appSource+pointsConfig)
	s.createAppStream(jetstream.StreamConfig{})
	s.catchUp()
	s.configure(deletingAppSource + pointsConfig)
	require.Equal(t, "keep", s.readPlan()["points"])
}

func TestAcceptGapOnARedisThatIsAboutToBeReplacedKeepsTheStartOffsets(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.publish(orderEvent("1", 1), orderEvent("2", 2), orderEvent("3", 4), orderEvent("4", 8))
	s.catchUp()
	require.NoError(t, streamFaults["trimmed"](s))

	s.useDedicatedRedis()
	accepted, err := s.newAdmin().AcceptGap(s.ctx)
	require.NoError(t, err)
	require.NotEmpty(t, accepted)
	s.Redis = sharedRedis
	require.ErrorContains(t, s.newAdmin().Rebuild(s.ctx, "points", false), "--accept-gap")
}
