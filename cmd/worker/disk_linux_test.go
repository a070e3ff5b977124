package main_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// A limit on the size of files stands in for a full disk, and needs no privilege.
func TestTheEmbeddedNATSTakesEventsAgainOnceTheDiskHasRoom(t *testing.T) {
	p := newProject(t, pointsConfig)
	addr := testserver.FreeAddr()
	worker := p.start("--listen", addr).waitUntilReady()
	conn, err := nats.Connect(addr, nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	require.NoError(t, err)
	stored := func(id string) func() bool {
		return func() bool {
			_, err := js.Publish(t.Context(), "tally.events", []byte(annScores), jetstream.WithMsgID(id))
			return err == nil
		}
	}
	waitUntil(t, stored("before"))
	p.query("status", "--wait")

	var original unix.Rlimit
	require.NoError(t, unix.Prlimit(worker.process.PID(), unix.RLIMIT_FSIZE, nil, &original))
	oneByte := &unix.Rlimit{Cur: 1, Max: original.Max}
	require.NoError(t, unix.Prlimit(worker.process.PID(), unix.RLIMIT_FSIZE, oneByte, nil))
	require.False(t, stored("refused")())
	require.NoError(t, unix.Prlimit(worker.process.PID(), unix.RLIMIT_FSIZE, &original, nil))

	waitUntil(t, stored("refused"))
	p.query("status", "--wait")
	assert.Equal(t, "ann=2", p.readBoard("points"))
}
