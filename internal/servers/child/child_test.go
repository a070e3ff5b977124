package child

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startShell returns a shell that has run script and is blocked on its standard input.
func startShell(t *testing.T, script string) *Process {
	t.Helper()
	command := exec.CommandContext(t.Context(), "/bin/sh", "-c", script+"; echo ready; read line")
	_, err := command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	process, err := Start(command)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return process
}

func TestStartFailsForMissingProgram(t *testing.T) {
	_, err := Start(exec.CommandContext(t.Context(), filepath.Join(t.TempDir(), "missing")))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestChildLeadsItsOwnProcessGroup(t *testing.T) {
	process := startShell(t, "true")
	groupID, err := syscall.Getpgid(process.PID())
	require.NoError(t, err)
	assert.Equal(t, process.PID(), groupID)
}

func TestStopSendsSIGTERMFirst(t *testing.T) {
	process := startShell(t, "true")
	process.Stop(time.Minute)
	require.EqualError(t, process.Wait(), "signal: terminated")
	require.NoError(t, process.Signal(syscall.SIGTERM), "signalling an exited child")
}

func TestStopKillsChildThatIgnoresSIGTERM(t *testing.T) {
	process := startShell(t, "trap '' TERM")
	process.Stop(time.Millisecond)
	require.EqualError(t, process.Wait(), "signal: killed")
}
