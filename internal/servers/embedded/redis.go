package embedded

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/servers/child"
	"github.com/tallyline/tallyline/internal/servers/connect"
)

const (
	socketName         = "redis.sock"
	maxSocketPath      = 100 // the systems' limits are 104 and 108 bytes
	shutdownTimeout    = 30 * time.Second
	slowStartThreshold = 3 * time.Second
)

// Redis is a client of a data directory's Redis. Whenever it needs a connection and no server is running, it starts
// one: at first use, after a crash, and when the process that ran the previous server has exited.
type Redis struct {
	Client redis.UniversalClient

	directory DataDirectory
	log       zerolog.Logger

	mu     sync.Mutex
	server *child.Process // nil unless this process started one
	closed bool
}

// OpenRedis returns a client. It starts and creates nothing until it is used.
func OpenRedis(directory DataDirectory, log zerolog.Logger) *Redis {
	r := &Redis{directory: directory, log: log}
	r.Client = connect.NewClient(redis.UniversalOptions{
		Addrs:       []string{"embedded"},
		Dialer:      func(ctx context.Context, _, _ string) (net.Conn, error) { return r.dial(ctx) },
		DialTimeout: time.Hour, // a dial lasts until the data has been loaded
		// Many short commands in a row may each stop the server that they started.
		MaxRetries:      30,
		MinRetryBackoff: time.Millisecond,
		MaxRetryBackoff: 20 * time.Millisecond,
	})
	return r
}

// Close closes the client, and stops the server if this process runs it.
func (r *Redis) Close() error {
	err := r.Client.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.server != nil {
		r.server.Stop(shutdownTimeout)
	}
	return err
}

func (r *Redis) dial(ctx context.Context) (net.Conn, error) {
	if err := r.directory.Check(); err != nil {
		return nil, err
	}
	slowStartTimer := time.AfterFunc(slowStartThreshold, func() {
		r.log.Warn().Msg("waiting for the embedded Redis to load its data")
	})
	defer slowStartTimer.Stop()

	var started *child.Process
	for delay := time.Millisecond; ; delay = min(delay+delay/8, 100*time.Millisecond) {
		conn, err := dialSocket(ctx, r.directory.Path("redis"))
		if err == nil {
			if hasLoaded(conn) {
				return conn, nil
			}
			_ = conn.Close()
		} else {
			started, err = r.ensureServer(started)
			if err != nil {
				return nil, err
			}
		}
		if err := Sleep(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// ensureServer starts a server unless a process holds the "redis" lock. It returns this process's server, if that is
// running, and an error if awaited, the server that the caller is waiting for, has exited.
func (r *Redis) ensureServer(awaited *child.Process) (*child.Process, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, redis.ErrClosed
	}
	if r.server != nil {
		select {
		case <-r.server.Done():
		default:
			return r.server, nil
		}
		if r.server == awaited {
			return nil, describeStartFailure(r.directory, awaited.Wait())
		}
	}
	lock, _, err := r.directory.Claim("redis")
	if lock == nil || err != nil {
		return nil, err
	}
	if r.server != nil {
		r.log.Warn().AnErr("cause", r.server.Wait()).Msg("the embedded Redis stopped; starting it again")
	}
	server, err := startRedis(r.directory)
	r.server = server
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	go func() { // the lock is held for as long as the server can write, so two servers never share the files
		<-server.Done()
		_ = lock.Unlock()
	}()
	return server, nil
}

// dialSocket connects to the socket in dir, through a temporary symlink if its path exceeds maxSocketPath.
func dialSocket(ctx context.Context, dir string) (net.Conn, error) {
	if len(dir)+len(socketName) >= maxSocketPath {
		target, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		short, err := os.MkdirTemp("/tmp", "tally") // $TMPDIR may itself be long
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(short)
		dir = filepath.Join(short, "redis")
		if err := os.Symlink(target, dir); err != nil {
			return nil, err
		}
	}
	return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, socketName))
}

// hasLoaded is false while the server answers every command with LOADING.
func hasLoaded(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		return false
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	return err == nil && !strings.HasPrefix(reply, "-LOADING") && conn.SetDeadline(time.Time{}) == nil
}
