package main

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// outputBuffer collects output that a test reads while the command runs.
type outputBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *outputBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *outputBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *outputBuffer) waitForText(t *testing.T, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Contains(c, b.String(), text) },
		testviews.Timeout, 10*time.Millisecond)
}

// execution is a run of the command.
type execution struct {
	stdout, stderr outputBuffer
	interrupt      func()
	waitForExit    func() int // waits for the end
}

// runner runs the command against one Redis.
type runner struct {
	t        *testing.T
	redisURL string
	columns  uint16 // of the terminal; 0: stdout is a pipe
}

func newRunner(t *testing.T, views *testviews.Views) runner {
	return runner{t: t, redisURL: views.Redis.URL()}
}

func (r runner) withTerminal(columns uint16) runner {
	r.columns = columns
	return r
}

func (r runner) start(args ...string) *execution {
	ctx, cancel := context.WithCancel(r.t.Context())
	s := &execution{interrupt: cancel}
	root := newRootCommand()
	root.SetErr(&s.stderr)
	stdout, drain := r.openStdout(&s.stdout)
	root.SetOut(stdout)
	require.NoError(r.t, root.PersistentFlags().Set("redis", r.redisURL))
	s.waitForExit = sync.OnceValue(func() int {
		defer drain()
		return cli.Execute(ctx, root, args)
	})
	go s.waitForExit()
	return s
}

// openStdout returns the command's stdout, and a function that waits for all that was written to it.
func (r runner) openStdout(destination io.Writer) (stdout io.Writer, drain func()) {
	if r.columns == 0 {
		return destination, func() {}
	}
	controller, terminal, err := pty.Open()
	require.NoError(r.t, err)
	require.NoError(r.t, pty.Setsize(terminal, &pty.Winsize{Cols: r.columns, Rows: 24}))
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(destination, controller) }) // ends with EIO once the terminal closes
	return terminal, func() {
		_ = terminal.Close()
		copying.Wait()
		_ = controller.Close()
	}
}

func (r runner) run(args ...string) (status int, stdout, stderr string) {
	s := r.start(args...)
	status = s.waitForExit()
	return status, strings.ReplaceAll(s.stdout.String(), "\r\n", "\n"), s.stderr.String()
}

// getOutput runs a command line that must succeed.
func (r runner) getOutput(line string) string {
	r.t.Helper()
	status, stdout, stderr := r.run(strings.Fields(line)...)
	require.Zero(r.t, status, "query %s: %s", line, stderr)
	return stdout
}
