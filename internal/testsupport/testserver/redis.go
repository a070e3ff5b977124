package testserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/child"
	"github.com/tallyline/tallyline/internal/servers/embedded"
)

// RedisServer is a Redis or Valkey process. It keeps its port and its directory
// when it is stopped and started again.
type RedisServer struct {
	Dir  string
	Port int
	// Args follow the defaults on the command line, and so override them. They
	// may be changed between starts.
	Args []string
	// Process is the latest one started.
	Process *child.Process

	sentinel bool
	clients  []*redis.Client
}

// Redis starts a server that ends with the test. By default it writes an AOF
// without fsync, so its data survives Kill; args are redis-server's own, such
// as "--appendonly", "no".
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	server, err := StartRedis(t.TempDir(), args...)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// StartRedis is Redis outside a test. The caller must Close the server.
func StartRedis(dir string, args ...string) (*RedisServer, error) {
	server := &RedisServer{Dir: dir, Port: FreePort(), Args: args}
	return server, server.Start()
}

// Start starts a stopped server, and returns once it has loaded its data.
func (s *RedisServer) Start() error {
	program, err := embedded.RedisProgram()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.Dir, "redis.log"))
	if err != nil {
		return err
	}
	defer log.Close()

	roleArgs := []string{"--save", "", "--appendonly", "yes", "--appendfsync", "no"}
	readyLine := "ready to accept connections"
	if s.sentinel {
		roleArgs = []string{filepath.Join(s.Dir, sentinelFile), "--sentinel"}
		readyLine = "+monitor"
	}
	locationArgs := []string{"--bind", loopback, "--port", strconv.Itoa(s.Port), "--dir", s.Dir}
	cmd := exec.Command(program, slices.Concat(roleArgs, locationArgs, s.Args)...)
	cmd.Stdout = log
	cmd.Stderr = log
	s.Process, err = child.Start(cmd)
	if err != nil {
		return err
	}
	// Readiness comes from the log, because a PING may need TLS or a password.
	err = waitUntil(program, func() (bool, error) {
		text, err := os.ReadFile(log.Name())
		select {
		case <-s.Process.Done():
			return false, fmt.Errorf("%s exited:\n%s", program, text)
		default:
			return bytes.Contains(bytes.ToLower(text), []byte(readyLine)), err
		}
	})
	if err != nil {
		s.Kill()
	}
	return err
}

// Addr is the server's host:port.
func (s *RedisServer) Addr() string { return formatAddress(s.Port) }

// URL is what --redis takes.
func (s *RedisServer) URL() string { return "redis://" + s.Addr() }

// Client returns a new client, which Close closes.
func (s *RedisServer) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr(), ContextTimeoutEnabled: true})
	s.clients = append(s.clients, client)
	return client
}

// Kill ends the server as kill -9 does.
func (s *RedisServer) Kill() { s.Process.Kill() }

// Stop shuts the server down cleanly.
func (s *RedisServer) Stop() { s.Process.Stop(startTimeout) }

// Close ends the server and its clients.
func (s *RedisServer) Close() {
	for _, client := range s.clients {
		_ = client.Close()
	}
	s.Kill()
}
