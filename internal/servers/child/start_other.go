//go:build !linux

package child

import (
	"os/exec"
	"strconv"
	"syscall"
)

// startWithParentDeathKill starts cmd, and a shell that reads a pipe from this process.
// When this process exits for any reason, the pipe closes and the shell kills the child.
func startWithParentDeathKill(cmd *exec.Cmd) (cleanup func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watcher := exec.Command("/bin/sh", "-c", `read _ || kill -9 "$0"`, strconv.Itoa(cmd.Process.Pid))
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	watcherStdin, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	return func() {
		_, _ = watcherStdin.Write([]byte("\n"))
		_ = watcher.Wait()
	}, nil
}
