// Package child runs a program that cannot outlive the process that started
// it, even if that process is killed.
package child

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a running or finished child.
type Process struct {
	process *os.Process
	done    chan struct{}
	err     error
}

// Start starts cmd in a process group of its own, so that Ctrl-C reaches only
// the parent, which may need the child while it finishes.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the starting thread exits, so the thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		cleanup, err := startWithParentDeathKill(cmd)
		p.process = cmd.Process
		started <- err
		if err != nil {
			return
		}
		p.err = cmd.Wait()
		cleanup()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the child's process id.
func (p *Process) PID() int { return p.process.Pid }

// Done is closed once the child has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns what exec.Cmd.Wait did, and may be called many times.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends a signal. A child that has already exited is no error.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Kill ends the child at once, as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM, and kills the child if it has not exited after timeout.
func (p *Process) Stop(timeout time.Duration) {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(timeout):
		p.Kill()
	}
}
