package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Programs holds the paths of the two commands.
type Programs struct{ Worker, Query string }

var builtPrograms = sync.OnceValues(buildPrograms)

// Binaries builds worker and query, once per test process.
func Binaries(t testing.TB) Programs {
	t.Helper()
	programs, err := builtPrograms()
	require.NoError(t, err)
	return programs
}

// buildPrograms builds worker and query under the checkout's .cache directory,
// where the go command reuses them until their source changes. They have the
// race detector if this program has, which also spares a second compilation of
// every package.
func buildPrograms() (Programs, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return Programs{}, fmt.Errorf("find the checkout (run this inside it): %w", err)
	}
	moduleDir := strings.TrimSpace(string(root))
	dir := filepath.Join(moduleDir, ".cache", "programs")
	args := []string{"build", "-buildvcs=false"}
	if info, ok := debug.ReadBuildInfo(); ok &&
		slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir += "-race"
		args = append(args, "-race")
		// By default such a program sleeps for a second as it exits.
		if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
			return Programs{}, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Programs{}, err
	}
	lock := flock.New(filepath.Join(dir, "lock")) // packages are tested in parallel
	if err := lock.Lock(); err != nil {
		return Programs{}, err
	}
	defer lock.Close()

	build := exec.Command("go", append(args, "-o", dir, "./cmd/...")...)
	build.Dir = moduleDir
	if output, err := build.CombinedOutput(); err != nil {
		return Programs{}, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return Programs{Worker: filepath.Join(dir, "worker"), Query: filepath.Join(dir, "query")}, nil
}
