package main_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/child"
)

// runningCommand is a command whose standard input stays open.
type runningCommand struct {
	process *child.Process
	stdin   io.WriteCloser
	stderr  *bufio.Reader
}

// pipeInto starts `worker ARGS -`, and returns once it has been handed the input.
func (p *project) pipeInto(input string, args ...string) runningCommand {
	p.t.Helper()
	command := p.startCommand(append(args, "-")...)
	_, err := io.WriteString(command.stdin, input)
	require.NoError(p.t, err)
	return command
}

// startCommand starts `worker ARGS`, which is killed at the end of the test.
func (p *project) startCommand(args ...string) runningCommand {
	p.t.Helper()
	cmd := p.newCommand("worker", args...)
	stdin, err := cmd.StdinPipe()
	require.NoError(p.t, err)
	stderr, stderrWriter, err := os.Pipe()
	require.NoError(p.t, err)
	defer stderrWriter.Close()
	cmd.Stderr = stderrWriter
	process, err := child.Start(cmd)
	require.NoError(p.t, err)
	deadline := time.AfterFunc(waitTimeout, process.Kill)
	p.t.Cleanup(func() {
		deadline.Stop()
		process.Kill()
		stderr.Close()
	})
	return runningCommand{process, stdin, bufio.NewReader(stderr)}
}

func (c runningCommand) readMessage() string {
	line, _ := c.stderr.ReadString('\n')
	return line
}

func TestATableInAPipeSaysWhyItWaits(t *testing.T) {
	p := newProject(t, pointsConfig)
	publish := p.pipeInto("user,points\nann,1\n", "publish")
	assert.Contains(t, publish.readMessage(), "only when the pipe ends")
	require.NoError(t, publish.stdin.Close())
	require.NoError(t, publish.process.Wait())
	assert.Equal(t, "ann=1", p.readBoard("points"))
}

func TestCheckStopsAtAnInterruptWhileItWaitsOnAPipe(t *testing.T) {
	p := newProject(t, pointsConfig)
	// More than a pipe holds, so the command has started to read.
	check := p.pipeInto("user,points\n"+strings.Repeat("ann,1\n", 50_000), "check")
	require.NoError(t, check.process.Signal(os.Interrupt))
	assert.Equal(t, "worker: interrupted\n", check.readMessage())
}

func TestStatusWaitsForWhatAnUnfinishedPublishStored(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.send(annScores)
	p.query("status", "--wait")

	const eventCount = 10_000 // more than a pipe and the reader's buffers hold
	line := `{"user":"bob","points":1,"pad":"` + strings.Repeat("x", 100) + "\"}\n"
	publish := p.pipeInto(strings.Repeat(line, eventCount), "publish")
	require.NoError(t, publish.process.Signal(os.Interrupt))
	require.Error(t, publish.process.Wait())
	assert.Contains(t, p.run("query", "status", "--wait", "--timeout", "100ms").stderr, "did not catch up")

	p.worker("run", "--until-caught-up")
	p.query("status", "--wait")
	assert.Contains(t, p.readBoard("points"), "bob=")
}
