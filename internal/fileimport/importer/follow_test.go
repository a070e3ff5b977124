package importer

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/teststream"
)

// startFollower returns a new follower of app.log, as after a restart. The test calls its poll.
func (env *testEnv) startFollower() *follower {
	f := &follower{importer: env.newImporter(), path: env.getPath("app.log"), options: env.options}
	f.observer = FollowObserver{OnImport: func(string, Result) {}, OnNotice: func(string) {}}
	env.t.Cleanup(func() {
		f.current.close()
		f.rotated.close()
	})
	return f
}

func (env *testEnv) pollAndExpect(f *follower, expected []string) {
	env.t.Helper()
	require.NoError(env.t, f.poll(env.t.Context()))
	require.Equal(env.t, expected, env.nats.ReadEvents())
}

func (env *testEnv) renameFile(from, to string) {
	require.NoError(env.t, os.Rename(env.getPath(from), env.getPath(to)))
}

func TestFollowSendsCompleteLinesOnceAcrossRestarts(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(3000) // more than the preamble holds
	env.writeFile("app.log", joinLines(events[:2000])+events[2000][:5])
	f := env.startFollower()
	env.pollAndExpect(f, events[:2000])
	env.appendToFile("app.log", joinLines(events[2000:2500])[5:])
	env.pollAndExpect(f, events[:2500])

	env.appendToFile("app.log", joinLines(events[2500:]))
	env.pollAndExpect(env.startFollower(), events)
	assert.True(t, env.importText(compress(joinLines(events))).AlreadyPublished)
	info, err := env.nats.Control.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, info.State.Msgs, "superseded checkpoints are deleted")
}

func TestFollowContinuesAPublishedFileWithAnIncompleteLine(t *testing.T) {
	env := newTestEnv(t)
	env.importText(header + "ann,1\nbo")
	env.writeFile("app.log", header+"ann,1\nbo")
	f := env.startFollower()
	env.pollAndExpect(f, []string{annRow})
	env.appendToFile("app.log", "b,25\n")
	env.pollAndExpect(f, []string{annRow, bobRow})
}

func TestFollowThroughRotation(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(6)
	env.writeFile("app.log", joinLines(events[:1]))
	f := env.startFollower()
	env.pollAndExpect(f, events[:1])

	env.renameFile("app.log", "app.log.1")
	env.appendToFile("app.log.1", joinLines(events[1:2]))
	env.pollAndExpect(f, events[:2])
	env.writeFile("app.log", joinLines(events[2:3]))
	env.appendToFile("app.log.1", events[3])
	env.pollAndExpect(f, events[:3])
	f.rotated.lastGrowth = time.Now().Add(-2 * rotatedIdleTimeout)
	env.pollAndExpect(f, events[:4])

	// The next rotation, with compression, happens while no follower runs.
	env.renameFile("app.log.1", "app.log.2")
	env.writeFile("app.log.1.gz", compress(joinLines([]string{events[2], events[4]})))
	later := time.Now().Add(time.Minute)
	require.NoError(t, os.Chtimes(env.getPath("app.log.1.gz"), later, later))
	env.writeFile("app.log", joinLines(events[5:]))
	env.pollAndExpect(env.startFollower(), events)
	env.pollAndExpect(env.startFollower(), events)
}

func TestFollowThroughCopyAndTruncate(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(10)
	env.writeFile("app.log", joinLines(events[:2]))
	f := env.startFollower()
	env.pollAndExpect(f, events[:2])

	env.writeFile("app.log.1", joinLines(events[:3]))
	env.writeFile("app.log", joinLines(events[3:9])) // already longer than before
	env.pollAndExpect(f, events[:9])
	env.writeFile("app.log", "")
	env.pollAndExpect(f, events[:9])
	env.appendToFile("app.log", joinLines(events[9:]))
	env.pollAndExpect(f, events)
}

func TestFollowATableOneByteAtATime(t *testing.T) {
	env := newTestEnv(t)
	const table = header + "ann,1\n\"two\nlines\",2\n\nTotal,3\nbob,25\n"
	env.writeFile("app.log", "")
	f := env.startFollower()
	for _, character := range table {
		env.appendToFile("app.log", string(character))
		require.NoError(t, f.poll(t.Context()))
	}
	expected := []string{annRow, `{"user":"two\u000alines","points":"2"}`, `{"user":"Total","points":"3"}`, bobRow}
	assert.JSONEq(t, "["+strings.Join(expected, ",")+"]", "["+strings.Join(env.nats.ReadEvents(), ",")+"]")
	assert.Equal(t, Result{Before: 4, Stored: 5, Grown: true}, env.importText(table+"ann,1\n"))
}

func TestConcurrentFollowers(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(400)
	env.writeFile("app.log", "")
	var followers sync.WaitGroup
	written := make(chan struct{})
	for range 2 {
		f := env.startFollower()
		followers.Go(func() {
			for isLast := false; !isLast; {
				select {
				case <-written:
					isLast = true
				case <-time.After(time.Millisecond):
				}
				assert.NoError(t, f.poll(t.Context()))
			}
		})
	}
	for _, event := range events {
		env.appendToFile("app.log", fmt.Sprintln(event))
		require.NoError(t, env.nats.Conn.Flush()) // a round trip, during which the followers run
	}
	close(written)
	followers.Wait()
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestFollowRefusesFilesThatDoNotGrowByLines(t *testing.T) {
	env := newTestEnv(t)
	for _, text := range []string{`[{"n":1}]` + "\n", compress(header)} {
		env.writeFile("app.log", text)
		assert.ErrorContains(t, env.startFollower().poll(t.Context()), "--follow needs uncompressed UTF-8 text")
	}
}
