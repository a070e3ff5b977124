// Package embedded runs the servers of a data directory when no external server is configured.
//
// Any number of processes may use one data directory. The first that finds a server missing takes the server's
// file lock and starts it, and the others connect to it. The lock is released when its holder exits, and the next
// process to dial then starts the server. This package has the directory and Redis; natshost has NATS.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ErrNoData means that the data directory has not been created.
var ErrNoData = errors.New("no data")

// DataDirectory is the path of a data directory.
type DataDirectory string

// Path returns the path of a file in the directory.
func (d DataDirectory) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Create creates the directory and its subdirectories with mode 0700.
func (d DataDirectory) Create() error {
	for _, name := range []string{"locks", "nats", "redis"} { // Check tests for the last one
		if err := os.MkdirAll(d.Path(name), 0o700); err != nil {
			return fmt.Errorf("create the data directory (--data chooses another): %w", err)
		}
	}
	return nil
}

// Check returns ErrNoData unless the directory has been created.
func (d DataDirectory) Check() error {
	_, err := os.Stat(d.Path("redis"))
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w in %s: run `worker publish FILE` or `worker run` first, "+
			"or say where the data is with --data or --redis", ErrNoData, d)
	}
	return err
}

// uncountedMarker is the marker file for all namespaces. A namespace's own marker has its name as a suffix.
const uncountedMarker = "uncounted"

// MarkUncounted records that NATS may hold events of namespace that are not counted in Redis.
// The marker file stays until MarkCounted is called, so it survives a crash.
func (d DataDirectory) MarkUncounted(namespace string) error {
	return os.WriteFile(d.Path("locks", uncountedMarker+"."+namespace), nil, 0o600)
}

// MarkCounted removes the markers that apply to namespace.
func (d DataDirectory) MarkCounted(namespace string) error {
	return errors.Join(
		os.RemoveAll(d.Path("locks", uncountedMarker+"."+namespace)),
		os.RemoveAll(d.Path("locks", uncountedMarker)),
	)
}

// IsIdle reports whether the views of namespace are final for now: it has no worker and no uncounted marker.
func (d DataDirectory) IsIdle(namespace string) bool {
	return !d.HasWorker(namespace) && !d.hasMarker(uncountedMarker) && !d.hasMarker(uncountedMarker+"."+namespace)
}

func (d DataDirectory) hasMarker(pattern string) bool {
	matches, _ := fs.Glob(os.DirFS(d.Path("locks")), pattern) // fails only for a malformed pattern
	return len(matches) > 0
}

// Sleep waits for delay. It returns ctx.Err() if ctx is done first.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
