package importer

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/testsupport/teststream"
)

// minDuplicateWindow is the shortest that NATS allows.
const minDuplicateWindow = 100 * time.Millisecond

func TestAFinishedFileNeedsAgain(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(300)
	text := joinLines(events)
	assert.Equal(t, Result{Stored: 300}, env.importText(text))
	assert.Equal(t, Result{AlreadyPublished: true, Before: 300, Stored: 300}, env.importText(text))
	assert.Equal(t, events, env.nats.ReadEvents())

	env.interruptImport(text, true)
	result, err := env.importWithHook(text, true, nil)
	require.NoError(t, err)
	assert.Positive(t, result.Before, "again resumes too")
	assert.Equal(t, slices.Concat(events, events), env.nats.ReadEvents())
}

// The checkpoint is rewound to what a kill, or the loss of its last writes, would have left.
func TestResumeFindsMessagesAfterTheCheckpoint(t *testing.T) {
	busy := make([]nats.Header, 2*maxDirectScan)
	transform := &jetstream.SubjectTransformConfig{Source: teststream.Subject, Destination: "stored.events"}
	for name, test := range map[string]struct {
		traffic   []nats.Header
		transform *jetstream.SubjectTransformConfig
	}{
		"quiet":                   {},
		"busy":                    {traffic: busy},
		"status header":           {traffic: slices.Concat(busy, []nats.Header{{"Status": {"100"}}})},
		"subject transform":       {transform: transform},
		"busy, subject transform": {traffic: busy, transform: transform},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			events := teststream.GenerateEvents(300)
			text := joinLines(events)
			env.nats.ConfigureStream(func(c *jetstream.StreamConfig) {
				c.Duplicates = minDuplicateWindow
				c.SubjectTransform = test.transform
			})
			env.interruptImport(text, false)

			store := env.newImporter().store
			entry, err := store.load(t.Context(), env.openFile(text).fingerprint.version.key)
			require.NoError(t, err)
			entry.Stored = 0
			entry.Sequence = 0
			_, err = store.save(t.Context(), entry)
			require.NoError(t, err)
			for _, header := range test.traffic {
				message := &nats.Msg{Subject: teststream.Subject, Header: header, Data: []byte("{}")}
				_, err = env.nats.JetStream.PublishMsg(t.Context(), message)
				require.NoError(t, err)
			}
			time.Sleep(3 * minDuplicateWindow) // the server's message ids expire

			assert.Positive(t, env.importText(text).Before)
			isTraffic := func(event string) bool { return event == "{}" }
			assert.Equal(t, events, slices.DeleteFunc(env.nats.ReadEvents(), isTraffic))
		})
	}
}

func TestConcurrentImportsWithDifferentBatchSizes(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(1500)
	var imports sync.WaitGroup
	for _, batchBytes := range []int{500, 1700, 3800} {
		importer := env.newImporter()
		importer.target.MaxEventBytes = batchBytes
		file := env.openFile(joinLines(events))
		imports.Go(func() {
			result, err := importer.Import(t.Context(), file, false)
			assert.NoError(t, err)
			assert.EqualValues(t, len(events), result.Stored)
		})
	}
	imports.Wait()
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestAnImportThatContinuesAfterAnotherFinished(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(300)
	env.nats.ConfigureStream(func(c *jetstream.StreamConfig) { c.Duplicates = 3 * minDuplicateWindow })
	_, err := env.importWithHook(joinLines(events), false, func(index int) error {
		if index == 100 {
			env.importText(joinLines(events))
			time.Sleep(7 * minDuplicateWindow) // the server's message ids expire
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestAnImportSurvivesAServerRestart(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(600)
	env.nats.ConfigureStream(func(c *jetstream.StreamConfig) { c.Duplicates = 16 * time.Second }) // shorter timeouts
	_, err := env.importWithHook(joinLines(events), false, func(index int) error {
		if index != 300 {
			return nil
		}
		env.nats.Server.Stop()
		return env.nats.Server.Start()
	})
	require.NoError(t, err)
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestAFullStreamStopsAnImportUntilItsLimitIsRaised(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(300)
	env.nats.ConfigureStream(func(c *jetstream.StreamConfig) { c.MaxBytes = 15_000 })
	result, err := env.importWithHook(joinLines(events), false, nil)
	require.ErrorIs(t, err, natspublish.ErrFull)
	assert.Equal(t, events[:result.Stored], env.nats.ReadEvents())

	env.nats.ConfigureStream(func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	env.importText(joinLines(events))
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestAServerOutOfStorageIsFullToo(t *testing.T) {
	env := newTestEnv(t, func(o *server.Options) {
		o.JetStreamMaxStore = 15_000
		o.JetStreamMaxMemory = 1 << 20 // NATS 2.10 ignores either limit without the other
	})
	events := teststream.GenerateEvents(300)
	result, err := env.importWithHook(joinLines(events), false, nil)
	require.ErrorIs(t, err, natspublish.ErrFull)
	assert.Equal(t, events[:result.Stored], env.nats.ReadEvents())
}

func TestAnImportIsNotResumedAfterTheStreamLostMessages(t *testing.T) {
	for name, loseMessages := range map[string]func(*testing.T, *teststream.Env){
		"purged": func(t *testing.T, env *teststream.Env) {
			_, err := env.JetStream.Publish(t.Context(), teststream.Subject, []byte("{}"))
			require.NoError(t, errors.Join(err, env.Events.Purge(t.Context())))
		},
		"recreated and refilled": func(t *testing.T, env *teststream.Env) {
			require.NoError(t, env.JetStream.DeleteStream(t.Context(), "t_events"))
			env.ConfigureStream(func(*jetstream.StreamConfig) {})
			for range 50 {
				_, err := env.JetStream.Publish(t.Context(), teststream.Subject+".other", []byte("{}"))
				require.NoError(t, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			events := teststream.GenerateEvents(300)
			env.interruptImport(joinLines(events), false)
			loseMessages(t, env.nats)
			_, err := env.importWithHook(joinLines(events), false, nil)
			require.ErrorIs(t, err, ErrCannotResume)

			_, err = env.importWithHook(joinLines(events), true, nil)
			require.NoError(t, err)
			assert.Equal(t, events, env.nats.ReadEvents())
		})
	}
}
