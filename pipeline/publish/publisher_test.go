package publish

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/teststream"
)

func newPublisher(t *testing.T, env *teststream.Env, options Options) *Publisher {
	p, err := New(t.Context(), env.Conn, teststream.Subject, options)
	require.NoError(t, err)
	t.Cleanup(p.stop)
	return p
}

func TestPublisherKeepsOrderAcrossARestart(t *testing.T) {
	env := teststream.New(t)
	p := newPublisher(t, env, Options{})
	events := teststream.GenerateEvents(1000)
	var restart sync.WaitGroup
	for i, event := range events {
		if i == 500 {
			env.Server.Stop()
			restart.Go(func() { assert.NoError(t, env.Server.Start()) })
		}
		require.NoError(t, p.Publish(t.Context(), []byte(event)))
	}
	require.NoError(t, p.Close(t.Context()))
	restart.Wait()
	assert.Equal(t, events, env.ReadEvents())
	assert.EqualValues(t, len(events), p.Stored())
	assert.ErrorIs(t, p.Publish(t.Context(), []byte("{}")), ErrClosed)
}

func TestALostReplyDoesNotDuplicateEvents(t *testing.T) {
	env := teststream.New(t)
	env.ConfigureStream(func(c *jetstream.StreamConfig) { c.NoAck = true })
	p := newPublisher(t, env, Options{RetryFor: 4 * time.Second})
	require.NoError(t, p.Publish(t.Context(), []byte(`{"n":1}`)))
	isStored := func() bool { return len(env.ReadEvents()) > 0 }
	require.Eventually(t, isStored, time.Minute, 10*time.Millisecond, "sent with no Flush")
	env.ConfigureStream(func(c *jetstream.StreamConfig) { c.NoAck = false })
	require.NoError(t, p.Close(t.Context()))
	assert.Equal(t, []string{`{"n":1}`}, env.ReadEvents())
}

func TestConcurrentCallersShareMessages(t *testing.T) {
	env := teststream.New(t)
	p := newPublisher(t, env, Options{})
	events := teststream.GenerateEvents(400)
	var callers sync.WaitGroup
	for part := range 4 {
		callers.Go(func() {
			for _, event := range events[part*100:][:100] {
				assert.NoError(t, p.Publish(t.Context(), []byte(event)))
			}
			assert.NoError(t, p.Flush(t.Context()))
		})
	}
	callers.Wait()
	assert.ElementsMatch(t, events, env.ReadEvents())
}

func TestEachLineIsOneEventWhereverAMessageStarts(t *testing.T) {
	env := teststream.New(t)
	p := newPublisher(t, env, Options{Linger: time.Hour})
	lines := []string{"[", `{"n":1}`, "]", `[{"n":2},{"n":3}]`, `{"n":`, "4}", "[]", "7"}
	var expected []string
	for start := range lines {
		for end := start + 1; end <= len(lines); end++ {
			for _, line := range lines[start:end] {
				require.NoError(t, p.Publish(t.Context(), []byte("  "+line)))
			}
			require.NoError(t, p.Flush(t.Context()))
			expected = append(expected, lines[start:end]...)
		}
	}
	assert.Equal(t, expected, env.ReadEvents())
}

func TestPublishRefusesOnlyTheEventAtFault(t *testing.T) {
	env := teststream.New(t)
	p := newPublisher(t, env, Options{})
	largest := `{"a":"` + strings.Repeat("x", p.MaxEventBytes()-8) + `"}`
	require.ErrorIs(t, p.Publish(t.Context(), []byte(largest+"x")), ErrTooLarge)
	require.ErrorContains(t, p.Publish(t.Context(), []byte("{}\n{}")), "not one JSON value")
	require.ErrorContains(t, p.Publish(t.Context(), []byte(" ")), "empty")
	require.NoError(t, p.Publish(t.Context(), []byte("{\n  \"a\": 1\n}\n")))
	require.NoError(t, p.Publish(t.Context(), []byte(largest)))
	require.NoError(t, p.Close(t.Context()))
	assert.Equal(t, []string{`{"a":1}`, largest}, env.ReadEvents())

	for _, badSubject := range []string{"t.events.*", "t.events.a b", "", "elsewhere"} {
		_, err := New(t.Context(), env.Conn, badSubject, Options{})
		assert.ErrorIs(t, err, ErrSubject, badSubject)
	}
}

func TestAFailureIsFinal(t *testing.T) {
	env := teststream.New(t)
	p := newPublisher(t, env, Options{RetryFor: 50 * time.Millisecond})
	env.Server.Stop()
	require.NoError(t, p.Publish(t.Context(), []byte("{}")))
	require.ErrorContains(t, p.Flush(t.Context()), "NATS has taken nothing on t.events")
	assert.ErrorContains(t, p.Publish(t.Context(), []byte("{}")), "NATS has taken nothing")
	assert.Zero(t, p.Stored())
}
