// Package natshost runs a data directory's NATS server inside the first process that needs it, as package embedded
// does with Redis.
//
// Publishers connect to the address that `worker run` was given. So while a `worker run` is alive, only a worker
// hosts the server: a short command (any other command) stops its own server, and starts none.
package natshost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/servers/connect/natsconn"
	"github.com/tallyline/tallyline/internal/servers/embedded"
)

const (
	anyLoopbackPort    = "127.0.0.1:0"
	shortCommandName   = "tallyline command" // the connection name of a short command
	drainTimeout       = 2 * time.Second     // for other short commands to disconnect before the server stops
	pollInterval       = 10 * time.Millisecond
	slowStartThreshold = 3 * time.Second
)

// Host is a connection to a data directory's NATS, and the server itself while this process runs it.
type Host struct {
	Conn *nats.Conn

	directory embedded.DataDirectory
	listen    string // empty in a short command
	key       nkeys.KeyPair
	log       zerolog.Logger
	cancel    context.CancelFunc

	mu     sync.Mutex
	server *server.Server
	lock   *flock.Flock
	// maxStore keeps the storage limit across a restart. The server would otherwise derive a new one from the free
	// space, which may still be small.
	maxStore int64
}

// hostRecord is the content of the "nats" lock file.
type hostRecord struct {
	Addr   string `json:"addr"`
	Worker bool   `json:"worker"`
}

// Open connects to the directory's NATS with full access, and starts the server if necessary. A worker, which must
// have called RegisterWorker, passes the address to listen on. A short command passes "" for any free loopback port.
func Open(ctx context.Context, directory embedded.DataDirectory, listen string, log zerolog.Logger) (*Host, error) {
	key, err := loadOrCreateKey(directory)
	if err != nil {
		return nil, err
	}
	publicKey, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	// The connection outlives ctx: an interrupted worker still has to commit.
	hostCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	h := &Host{directory: directory, listen: listen, key: key, log: log, cancel: cancel}
	options := append(natsconn.Options(log.Level(zerolog.ErrorLevel)), // a change of host is routine
		nats.SetCustomDialer(dialer(func() (net.Conn, error) { return h.dial(hostCtx) })),
		nats.SkipHostLookup(), nats.ReconnectWait(pollInterval), nats.ReconnectJitter(0, 0),
		nats.Nkey(publicKey, key.Sign))
	if listen == "" {
		options = append(options, nats.Name(shortCommandName))
		go h.yieldToWorkers(hostCtx)
	}
	go h.restartAfterFullDisk(hostCtx)
	defer context.AfterFunc(ctx, cancel)()
	defer time.AfterFunc(slowStartThreshold, func() { log.Warn().Msg("waiting for the embedded NATS to start") }).Stop()

	if err := h.connect(hostCtx, options); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// connect sets h.Conn. It retries a failed connection, as the server may be moving to another process.
func (h *Host) connect(ctx context.Context, options []nats.Option) error {
	for {
		if _, err := h.waitForServer(ctx); err != nil {
			return err
		}
		conn, err := nats.Connect("nats://embedded", options...)
		if err == nil {
			h.Conn = conn
			if h.listen != "" {
				_, err = conn.QueueSubscribe(checkedPrefix+">", "workers", h.forwardConsumerRequest)
			}
			return err
		}
		if errors.Is(err, nats.ErrAuthorization) {
			return fmt.Errorf("the embedded NATS refused the key in %s, which has changed since the server started: "+
				"restart the process that runs it", h.directory.Path(SeedFileName))
		}
		_ = embedded.Sleep(ctx, pollInterval)
	}
}

// Close closes the connection, and stops the server if this process runs it.
func (h *Host) Close() {
	h.cancel()
	if h.Conn != nil {
		h.Conn.Close()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waitForShortCommands()
	h.stopServer()
}

type dialer func() (net.Conn, error)

func (d dialer) Dial(_, _ string) (net.Conn, error) { return d() }

func (h *Host) dial(ctx context.Context) (net.Conn, error) {
	addr, err := h.waitForServer(ctx)
	if err != nil {
		if ctx.Err() == nil {
			h.log.Error().Err(err).Msg("cannot take over the embedded NATS; trying again")
			_ = embedded.Sleep(ctx, time.Second)
		}
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// waitForServer waits until a process, possibly this one, runs the server, and returns its address.
func (h *Host) waitForServer(ctx context.Context) (string, error) {
	for {
		if addr, err := h.findOrStartServer(ctx); addr != "" || err != nil {
			return addr, err
		}
		_ = embedded.Sleep(ctx, pollInterval)
	}
}

func (h *Host) findOrStartServer(ctx context.Context) (addr string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if h.server != nil {
		return h.server.Addr().String(), nil
	}
	lock, content, err := h.directory.Claim("nats")
	if err != nil {
		return "", err
	}
	workerMustHost := h.listen == "" && h.directory.WorkerRunning()
	if lock == nil {
		var host hostRecord
		_ = json.Unmarshal(content, &host) // empty while the host is starting
		if !host.Worker && (h.listen != "" || workerMustHost) {
			return "", nil // that host is about to yield
		}
		return host.Addr, nil
	}
	if workerMustHost {
		return "", lock.Close()
	}
	h.lock = lock
	if err := h.startServer(); err != nil {
		h.stopServer()
		return "", err
	}
	addr = h.server.Addr().String()
	record, err := json.Marshal(hostRecord{Addr: addr, Worker: h.listen != ""})
	if err != nil {
		return "", err
	}
	return addr, os.WriteFile(lock.Path(), record, 0o600)
}

func (h *Host) yieldToWorkers(ctx context.Context) {
	for embedded.Sleep(ctx, 10*pollInterval) == nil {
		h.mu.Lock()
		if h.server != nil && h.directory.WorkerRunning() {
			h.stopServer()
		}
		h.mu.Unlock()
	}
}
