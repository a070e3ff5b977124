package natshost_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnonymousClientReadsNotificationsThroughPullConsumersOnly(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t)
	unregister, err := directory.RegisterWorker("t")
	require.NoError(t, err)
	defer func() { assert.NoError(t, unregister()) }()
	worker, _ := openHost(t, directory, "127.0.0.1:0")
	denied := make(chan error, 1)
	anonymous, err := nats.Connect(worker.ConnectedAddr(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err }))
	require.NoError(t, err)
	defer anonymous.Close()
	live, err := anonymous.SubscribeSync("t.notifications.>")
	require.NoError(t, err)
	require.NoError(t, anonymous.Flush())

	workerJS, err := jetstream.New(worker)
	require.NoError(t, err)
	_, err = workerJS.CreateStream(t.Context(),
		jetstream.StreamConfig{Name: "t_notifications", Subjects: []string{"t.notifications.*"}})
	require.NoError(t, err)
	for _, body := range []string{"1", "2"} {
		_, err = workerJS.Publish(t.Context(), "t.notifications.rule", []byte(body))
		require.NoError(t, err)
	}
	_, err = live.NextMsg(time.Minute)
	require.NoError(t, err)

	js, err := jetstream.New(anonymous)
	require.NoError(t, err)
	durable, err := js.CreateConsumer(t.Context(), "t_notifications",
		jetstream.ConsumerConfig{Durable: "payer", FilterSubject: "t.notifications.rule"})
	require.NoError(t, err)
	batch, err := durable.Fetch(2)
	require.NoError(t, err)
	var bodies []string
	for message := range batch.Messages() {
		bodies = append(bodies, string(message.Data()))
		require.NoError(t, message.DoubleAck(t.Context()))
	}
	assert.Equal(t, []string{"1", "2"}, bodies)
	ordered, err := js.OrderedConsumer(t.Context(), "t_notifications", jetstream.OrderedConsumerConfig{})
	require.NoError(t, err)
	first, err := ordered.Next()
	require.NoError(t, err)
	assert.Equal(t, "1", string(first.Data()))

	_, err = js.CreatePushConsumer(t.Context(), "t_notifications", jetstream.ConsumerConfig{DeliverSubject: "t.events"})
	assert.ErrorContains(t, err, "leave out deliver_subject")
	for _, subject := range []string{
		"t.notifications.rule", "$JS.API.STREAM.PURGE.t_notifications", "$JS.API.STREAM.MSG.DELETE.t_notifications",
		"$JS.API.CONSUMER.CREATE.t_events", "$JS.API.CONSUMER.MSG.NEXT.t_events.c",
	} {
		require.NoError(t, anonymous.Publish(subject, nil))
		assert.ErrorIs(t, <-denied, nats.ErrPermissionViolation, subject)
	}
}
