package natshost_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/embedded/natshost"
	"github.com/tallyline/tallyline/pipeline/publish"
)

// authEnv is a server with a namespace's two streams, a worker's connection and a connection with no login.
type authEnv struct {
	seedPath          string
	worker, anonymous *nats.Conn
	events, control   jetstream.Stream
	anonymousErrors   chan error
}

func newAuthEnv(t *testing.T) *authEnv {
	t.Helper()
	t.Parallel()
	directory := createDirectory(t)
	env := &authEnv{seedPath: directory.Path(natshost.SeedFileName), anonymousErrors: make(chan error, 1)}
	env.worker, _ = openHost(t, directory, "")
	js, err := jetstream.New(env.worker)
	require.NoError(t, err)
	env.events, err = js.CreateStream(t.Context(),
		jetstream.StreamConfig{Name: "t_events", Subjects: []string{"t.events", "t.events.>"}})
	require.NoError(t, err)
	env.control, err = js.CreateStream(t.Context(),
		jetstream.StreamConfig{Name: "t_control", Subjects: []string{"t.control.>"}})
	require.NoError(t, err)
	env.anonymous, err = nats.Connect(env.worker.ConnectedAddr(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { env.anonymousErrors <- err }))
	require.NoError(t, err)
	t.Cleanup(env.anonymous.Close)
	return env
}

func countMessages(t *testing.T, stream jetstream.Stream) uint64 {
	t.Helper()
	info, err := stream.Info(t.Context())
	require.NoError(t, err)
	return info.State.Msgs
}

func TestAnonymousClientPublishesAndSubmits(t *testing.T) {
	env := newAuthEnv(t)
	require.NoError(t, env.anonymous.Publish("t.events", []byte("{}")))
	js, err := jetstream.New(env.anonymous)
	require.NoError(t, err)
	_, err = js.AccountInfo(t.Context())
	require.NoError(t, err)
	ack, err := js.Publish(t.Context(), "t.events.eu", []byte("{}"), jetstream.WithMsgID("a"))
	require.NoError(t, err)
	stored, err := env.events.GetMsg(t.Context(), ack.Sequence)
	require.NoError(t, err)
	assert.Equal(t, "t.events.eu", stored.Subject)
	assert.Equal(t, nats.Header{nats.MsgIdHdr: {"a"}}, stored.Header)

	publisher, err := publish.New(t.Context(), env.anonymous, "t.events", publish.Options{})
	require.NoError(t, err)
	require.NoError(t, publisher.Publish(t.Context(), bytes.Repeat([]byte("1"), publisher.MaxEventBytes())))
	require.NoError(t, publisher.Close(t.Context()))
	assert.EqualValues(t, 3, countMessages(t, env.events))

	_, err = env.anonymous.Request("t.submit", []byte("{}"), time.Minute)
	require.ErrorIs(t, err, nats.ErrNoResponders)
	_, err = env.worker.QueueSubscribe("t.submit", "workers", func(request *nats.Msg) {
		_ = request.Respond(request.Data)
	})
	require.NoError(t, err)
	require.NoError(t, env.worker.Flush())
	reply, err := env.anonymous.Request("t.submit", []byte("{}"), time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "{}", string(reply.Data))
}

func TestAnonymousClientIsDeniedEverythingElse(t *testing.T) {
	env := newAuthEnv(t)
	for _, subject := range []string{
		"$JS.API.STREAM.PURGE.t_events", "$JS.API.STREAM.DELETE.t_events", "$JS.API.STREAM.UPDATE.t_events",
		"$JS.API.STREAM.MSG.GET.t_events", "$JS.API.STREAM.MSG.DELETE.t_events", "$JS.API.DIRECT.GET.t_events",
		"$JS.API.CONSUMER.CREATE.t_events", "$JS.API.STREAM.SNAPSHOT.t_events", "$JS.API.STREAM.CREATE.copy",
		"t.control.command", "t.notifications.rule",
	} {
		require.NoError(t, env.anonymous.Publish(subject, nil))
		assert.ErrorIs(t, <-env.anonymousErrors, nats.ErrPermissionViolation, subject)
	}
	for _, subject := range []string{">", "t.events", "t.submit", "t.control.>"} {
		_, err := env.anonymous.SubscribeSync(subject)
		require.NoError(t, err)
		assert.ErrorIs(t, <-env.anonymousErrors, nats.ErrPermissionViolation, subject)
	}
}

func TestRepliesStayInTheRequestersAccount(t *testing.T) {
	env := newAuthEnv(t)
	require.NoError(t, env.anonymous.PublishRequest("t.events", "t.control.command", []byte("{}")))
	_, err := env.anonymous.Request("t.events", []byte("{}"), time.Minute) // acknowledged after the first
	require.NoError(t, err)

	inboxes, err := env.anonymous.SubscribeSync("_INBOX.>")
	require.NoError(t, err)
	require.NoError(t, env.anonymous.Flush())
	assert.Zero(t, countMessages(t, env.control))
	require.NoError(t, env.anonymous.Flush())
	received, _, err := inboxes.Pending()
	require.NoError(t, err)
	assert.Zero(t, received, "replies to the worker")
}

func TestOnlyTheDirectorysKeyGivesFullAccess(t *testing.T) {
	env := newAuthEnv(t)
	info, err := os.Stat(env.seedPath)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())

	login, err := nats.NkeyOptionFromSeed(env.seedPath)
	require.NoError(t, err)
	operator, err := nats.Connect(env.worker.ConnectedAddr(), login)
	require.NoError(t, err)
	defer operator.Close()
	js, err := jetstream.New(operator)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), "t_events"))

	otherKey, err := nkeys.CreateUser()
	require.NoError(t, err)
	_, err = nats.Connect(env.worker.ConnectedAddr(), nats.Nkey(operator.Opts.Nkey, otherKey.Sign))
	assert.ErrorIs(t, err, nats.ErrAuthorization)
}
