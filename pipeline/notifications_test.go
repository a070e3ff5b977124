package pipeline_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/pipeline/admin"
)

const (
	notifiedViews = `
events: {id: id}
views:
  points: {kind: leaderboard, member: user, value: points}
  trials: {kind: due, member: user, at: due}
`
	quotaRule  = "notifications:\n  quota: {view: points, trigger: threshold, at: 10}\n"
	leaderRule = "notifications:\n  leader: {view: points, trigger: top_changed, top: 1}\n"
)

func formatPoints(id int, user string, points int) string {
	return fmt.Sprintf(`{"id":%d,"user":%q,"points":%d}`, id, user, points)
}

// readNotifications returns the member, or the members who entered, of each stored notification.
func (s *testEnv) readNotifications() []string {
	var members []string
	err := s.newAdmin().ReadNotifications(s.ctx, admin.NotificationQuery{}, func(body []byte) error {
		var decoded struct {
			Member  string
			Entered []string
		}
		err := json.Unmarshal(body, &decoded)
		members = append(members, decoded.Member+strings.Join(decoded.Entered, ","))
		return err
	})
	require.NoError(s.t, err)
	return members
}

// expectNotifications waits for the last of expected, and then compares all.
func (s *testEnv) expectNotifications(expected ...string) {
	s.t.Helper()
	s.waitUntil("the notifications are stored", func() bool { return len(s.readNotifications()) >= len(expected) })
	assert.Equal(s.t, expected, s.readNotifications())
}

func (s *testEnv) openNotificationStream() jetstream.Stream {
	stream, err := s.newJetStream().Stream(s.ctx, s.namespace+"_notifications")
	require.NoError(s.t, err)
	return stream
}

func TestANotificationIsNotRepeatedAfterItsStreamAndRedisAreEmptied(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews+quotaRule)
	s.useDedicatedRedis("--appendonly", "no")
	s.publish(formatPoints(1, "ada", 10), formatPoints(2, "bo", 9))
	s.catchUp()
	assert.Equal(t, []string{"ada"}, s.readNotifications())
	config := s.openNotificationStream().CachedInfo().Config
	assert.Positive(t, config.MaxAge)
	assert.Positive(t, config.MaxMsgsPerSubject)

	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, config.Name))
	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	s.publish(formatPoints(3, "bo", 1), formatPoints(4, "ada", 1))
	s.catchUp()
	assert.Equal(t, []string{"bo"}, s.readNotifications())
}

// overfillNotificationStream stops a worker whose batch is ada, bo and cy, after a full stream has stored only ada.
func (s *testEnv) overfillNotificationStream() jetstream.Stream {
	t := s.t
	s.publish("[" + formatPoints(1, "ada", 10) + "," + formatPoints(2, "bo", 10) + "," + formatPoints(3, "cy", 10) + "]")
	stream := s.openNotificationStream()
	config := stream.CachedInfo().Config
	config.MaxMsgs = 1
	_, err := s.newJetStream().UpdateStream(s.ctx, config)
	require.NoError(t, err)

	worker := s.startWorker()
	s.waitUntil("the worker reports the full stream", func() bool {
		err := worker.worker.Ready()
		return err != nil && strings.Contains(err.Error(), "maximum messages")
	})
	worker.stop()
	assert.Equal(t, []string{"ada"}, s.readNotifications())
	return stream
}

func TestARelayFinishesTheBatchOfOneThatStoppedHalfWay(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews+quotaRule)
	s.useDedicatedRedis("--appendonly", "no")
	stream := s.overfillNotificationStream()

	require.NoError(t, stream.Purge(s.ctx))
	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	config := stream.CachedInfo().Config
	config.MaxMsgs = -1
	_, err := s.newJetStream().UpdateStream(s.ctx, config)
	require.NoError(t, err)
	s.catchUp()
	assert.Equal(t, []string{"bo", "cy"}, s.readNotifications())
}

func TestDeletingAFullStreamLosesNoRefusedNotification(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews+quotaRule)
	name := s.overfillNotificationStream().CachedInfo().Config.Name

	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, name))
	s.catchUp()
	assert.Equal(t, []string{"bo", "cy"}, s.readNotifications())

	require.NoError(t, s.newJetStream().DeleteStream(s.ctx, name))
	s.catchUp()
	assert.Empty(t, s.readNotifications())
}

func TestForgetReportsThatNotificationsMayRemain(t *testing.T) {
	s := startTestEnv(t, notifiedViews+quotaRule)
	s.publishAndWait(formatPoints(1, "ada", 10))
	_, remains := s.forgetMember("ada")
	assert.Contains(t, remains, "points: its notifications")
	assert.NotContains(t, remains, "trials: its notifications")
}

func TestANewRuleAnnouncesNoHistoryAndNeedsNoRebuild(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews)
	s.useDedicatedRedis("--appendonly", "no")
	dueTime := time.Now().Add(3 * time.Second).UnixMilli()
	s.publish(formatPoints(1, "ada", 10), formatPoints(2, "bo", 9),
		`{"user":"past","due":"2020-01-01"}`, fmt.Sprintf(`{"user":"ahead","due":%d}`, dueTime))
	s.catchUp()
	_, err := s.newJetStream().Stream(s.ctx, s.namespace+"_notifications")
	require.ErrorIs(t, err, jetstream.ErrStreamNotFound)

	s.configure(notifiedViews + quotaRule + "  expired: {view: trials, trigger: due}")
	worker := s.startWorker()
	s.publish(formatPoints(3, "ada", 1), formatPoints(4, "bo", 1))
	s.waitUntil("both are stored", func() bool { return len(s.readNotifications()) >= 2 })
	assert.NotContains(t, s.logged.String(), "a new generation")
	worker.stop()

	s.configure(notifiedViews)
	s.catchUp()
	s.publish(formatPoints(5, "cy", 10))
	assert.Empty(t, s.Redis.Keys(s.ctx, "*outbox*").Val())
	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	s.configure(notifiedViews + quotaRule)
	s.catchUp()
	assert.Equal(t, []string{"ahead", "bo"}, slices.Sorted(slices.Values(s.readNotifications())))
}

func TestARebuildAndARetractionAnnounceNoHistory(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews+quotaRule)
	s.useDedicatedRedis("--appendonly", "no")
	worker := s.startWorker()
	// Without the first event of each, ada reaches 10 later, and bo reaches it at all.
	s.publishAndWait(formatPoints(1, "ada", 10), formatPoints(2, "ada", 10),
		formatPoints(3, "bo", -5), formatPoints(4, "bo", 10))
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.waitUntilVisible()
	_, err := s.newAdmin().Retract(s.ctx, "1", "3")
	require.NoError(t, err)
	s.waitUntilVisible()
	worker.stop()
	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	s.publish(formatPoints(5, "cy", 10))
	s.catchUp()
	assert.Equal(t, []string{"ada", "cy"}, s.readNotifications())
}

func TestTopChangedEndsOnTheTrueOrderAfterAWipeAndARetraction(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, notifiedViews+leaderRule)
	s.useDedicatedRedis("--appendonly", "no")
	s.startWorker()
	s.publish(formatPoints(1, "ada", 1))
	s.expectNotifications("ada")
	s.publish(formatPoints(2, "bo", 2))
	s.expectNotifications("ada", "bo")

	require.NoError(t, s.Redis.FlushAll(s.ctx).Err())
	s.waitUntilVisible()
	require.NoError(t, s.newAdmin().Rebuild(s.ctx, "points", false))
	s.waitUntilVisible()
	_, err := s.newAdmin().Retract(s.ctx, "2")
	require.NoError(t, err)
	s.expectNotifications("ada", "bo", "ada")
}
