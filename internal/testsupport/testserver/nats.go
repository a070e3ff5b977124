package testserver

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

// NATSServer is a JetStream server in this process. It keeps its port and its
// directory when it is stopped and started again.
type NATSServer struct {
	Dir  string
	Port int
	// Server is the latest one started.
	Server *server.Server

	configure   []func(*server.Options)
	connections []*nats.Conn
}

// NATS starts a server that ends with the test. The functions may change its
// options before each start.
func NATS(t testing.TB, configure ...func(*server.Options)) *NATSServer {
	t.Helper()
	s, err := StartNATS(t.TempDir(), configure...)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// StartNATS is NATS outside a test. The caller must Close the server.
func StartNATS(dir string, configure ...func(*server.Options)) (*NATSServer, error) {
	s := &NATSServer{Dir: dir, Port: FreePort(), configure: configure}
	return s, s.Start()
}

// Start starts a stopped server, and returns once it takes connections.
func (s *NATSServer) Start() (err error) {
	options := &server.Options{
		Host: loopback, Port: s.Port, JetStream: true, StoreDir: s.Dir, NoSigs: true, NoLog: true,
	}
	for _, configure := range s.configure {
		configure(options)
	}
	s.Server, err = server.NewServer(options)
	if err != nil {
		return err
	}
	s.Server.Start()
	if !s.Server.ReadyForConnections(startTimeout) {
		s.Stop()
		return fmt.Errorf("NATS did not start on port %d", s.Port)
	}
	return nil
}

// Addr is the server's host:port.
func (s *NATSServer) Addr() string { return formatAddress(s.Port) }

// URL is what --nats takes.
func (s *NATSServer) URL() string { return "nats://" + s.Addr() }

// Connect returns a new connection, which Close closes. It reconnects quickly
// and for ever; while the server is stopped, it waits for it.
func (s *NATSServer) Connect() *nats.Conn {
	conn, err := nats.Connect(s.URL(),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0))
	if err != nil {
		panic(err) // with RetryOnFailedConnect, only bad options fail
	}
	s.connections = append(s.connections, conn)
	return conn
}

// Stop shuts the server down cleanly.
func (s *NATSServer) Stop() {
	s.Server.Shutdown()
	s.Server.WaitForShutdown()
}

// Close ends the server and its connections.
func (s *NATSServer) Close() {
	for _, conn := range s.connections {
		conn.Close()
	}
	s.Stop()
}
