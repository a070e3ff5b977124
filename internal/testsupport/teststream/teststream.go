// Package teststream gives the tests of publishers a NATS server with the two streams of the namespace "t".
package teststream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/schema/event"
)

// Subject is the subject of the events stream.
const Subject = "t.events"

// Env is a server whose max_payload is so small that a few events need many messages.
type Env struct {
	Server          *testserver.NATSServer
	Conn            *nats.Conn
	JetStream       jetstream.JetStream
	Events, Control jetstream.Stream

	t      *testing.T
	config jetstream.StreamConfig
}

// New starts a server that stops with the test, and marks the test as parallel.
func New(t *testing.T, configure ...func(*server.Options)) *Env {
	t.Parallel()
	configure = append(configure, func(o *server.Options) { o.MaxPayload = 4096 })
	env := &Env{t: t, Server: testserver.NATS(t, configure...)}
	env.Conn = env.Server.Connect()
	var err error
	env.JetStream, err = jetstream.New(env.Conn)
	require.NoError(t, err)
	env.config = jetstream.StreamConfig{
		Name: "t_events", Subjects: []string{Subject, Subject + ".>"}, Discard: jetstream.DiscardNew, AllowDirect: true,
	}
	env.ConfigureStream(func(*jetstream.StreamConfig) {})
	env.Control, err = env.JetStream.CreateStream(t.Context(),
		jetstream.StreamConfig{Name: "t_control", Subjects: []string{"t.control.>"}, AllowRollup: true})
	require.NoError(t, err)
	return env
}

// ConfigureStream changes the events stream's configuration, and creates the stream if it is absent.
func (env *Env) ConfigureStream(change func(*jetstream.StreamConfig)) {
	change(&env.config)
	var err error
	env.Events, err = env.JetStream.CreateOrUpdateStream(env.t.Context(), env.config)
	require.NoError(env.t, err)
}

// ReadEvents returns the events that were sent to Subject, split as the worker splits them.
func (env *Env) ReadEvents() (events []string) {
	storedSubject := Subject
	if env.config.SubjectTransform != nil {
		storedSubject = env.config.SubjectTransform.Destination
	}
	var batch event.Batch
	for next := uint64(1); ; {
		message, err := env.Events.GetMsg(env.t.Context(), next, jetstream.WithGetMsgSubject(storedSubject))
		if err != nil {
			require.ErrorIs(env.t, err, jetstream.ErrMsgNotFound)
			break
		}
		batch.Messages = append(batch.Messages, event.Message{Data: message.Data})
		next = message.Sequence + 1
	}
	decoder, err := event.NewDecoder(&event.Layout{Settings: event.Settings{Timezone: "UTC"}})
	require.NoError(env.t, err)
	decoder.Decode(&batch)
	for _, decoded := range batch.Events {
		events = append(events, decoded.Raw)
	}
	return events
}

// GenerateEvents returns count distinct events of varying size.
func GenerateEvents(count int) (events []string) {
	for n := range count {
		events = append(events, fmt.Sprintf(`{"n":%d,"pad":%q}`, n, strings.Repeat("x", n%200)))
	}
	return events
}
