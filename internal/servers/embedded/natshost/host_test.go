package natshost_test

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/internal/servers/embedded/natshost"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func createDirectory(t *testing.T) embedded.DataDirectory {
	t.Helper()
	directory := embedded.DataDirectory(t.TempDir())
	require.NoError(t, directory.Create())
	return directory
}

// openHost acts as a short command or, given an address, as `worker run`.
func openHost(t *testing.T, directory embedded.DataDirectory, listen string) (conn *nats.Conn, exit func()) {
	t.Helper()
	unregister := func() error { return nil }
	if listen != "" {
		var err error
		unregister, err = directory.RegisterWorker("tally")
		require.NoError(t, err)
	}
	host, err := natshost.Open(t.Context(), directory, listen, zerolog.Nop())
	require.NoError(t, err)
	exit = func() {
		host.Close()
		_ = unregister()
	}
	t.Cleanup(exit)
	return host.Conn, exit
}

func waitForServer(t *testing.T, conn *nats.Conn, isExpected func(addr string) bool) {
	t.Helper()
	isConnected := func() bool { return conn.IsConnected() && isExpected(conn.ConnectedAddr()) }
	require.Eventually(t, isConnected, time.Minute, time.Millisecond)
}

// storeMessage adds a message to a stream, and returns how many it then holds.
func storeMessage(t *testing.T, conn *nats.Conn) (uint64, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return 0, err
	}
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"}); err != nil {
		return 0, err
	}
	ack, err := js.Publish(t.Context(), "S", nil)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func TestTheServerPassesFromACommandToAWorkerToItsStandbyAndBack(t *testing.T) {
	t.Parallel()
	directory, firstAddr, secondAddr := createDirectory(t), testserver.FreeAddr(), testserver.FreeAddr()
	command, _ := openHost(t, directory, "")
	storeAndExpectCount := func(expected uint64) {
		t.Helper()
		count, err := storeMessage(t, command)
		require.NoError(t, err)
		require.Equal(t, expected, count)
	}
	storeAndExpectCount(1)

	worker, stopWorker := openHost(t, directory, firstAddr)
	assert.Equal(t, firstAddr, worker.ConnectedAddr())
	waitForServer(t, command, func(addr string) bool { return addr == firstAddr })
	storeAndExpectCount(2)

	standby, stopStandby := openHost(t, directory, secondAddr)
	assert.Equal(t, firstAddr, standby.ConnectedAddr())
	stopWorker()
	waitForServer(t, command, func(addr string) bool { return addr == secondAddr })
	storeAndExpectCount(3)

	stopStandby()
	waitForServer(t, command, func(addr string) bool { return addr != secondAddr })
	storeAndExpectCount(4)
}

func TestManyShortCommandsAtOnce(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t)
	var commands errgroup.Group
	commands.SetLimit(8)
	for range 40 {
		commands.Go(func() error {
			host, err := natshost.Open(t.Context(), directory, "", zerolog.Nop())
			if err != nil {
				return err
			}
			defer host.Close()
			_, err = storeMessage(t, host.Conn)
			return err
		})
	}
	require.NoError(t, commands.Wait())
	conn, _ := openHost(t, directory, "")
	count, err := storeMessage(t, conn)
	require.NoError(t, err)
	assert.EqualValues(t, 41, count)
}

func TestPortInUseIsReportedAndLeavesTheDirectoryUsable(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	directory := createDirectory(t)
	_, err = natshost.Open(t.Context(), directory, listener.Addr().String(), zerolog.Nop())
	require.ErrorContains(t, err, "--listen")

	conn, _ := openHost(t, directory, "")
	assert.NoError(t, conn.Flush())
}
