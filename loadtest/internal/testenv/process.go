package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tallyline/tallyline/internal/servers/child"
)

// Process is a program that the environment runs. It can be killed and started again,
// and all its output goes to one log file. It is safe for concurrent use.
type Process struct {
	Name string
	dir  string
	argv []string
	env  []string

	mu        sync.Mutex
	latestRun *child.Process
}

// Start runs the program. The run before must have ended.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.logPath(), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.newCommand(context.Background())
	cmd.Stdout = log
	cmd.Stderr = log
	run, err := child.Start(cmd)
	if err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latestRun = run
	return nil
}

func (p *Process) newCommand(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.argv[0], p.argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = p.env
	return cmd
}

func (p *Process) getLatestRun() *child.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latestRun
}

// PID is the id of the latest run.
func (p *Process) PID() int { return p.getLatestRun().PID() }

// Signal sends a signal. A process that has ended ignores it.
func (p *Process) Signal(signal syscall.Signal) { _ = p.getLatestRun().Signal(signal) }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() { p.getLatestRun().Kill() }

// Stop sends SIGTERM and waits for a clean exit.
func (p *Process) Stop(ctx context.Context) error {
	p.Signal(syscall.SIGTERM)
	return p.Wait(ctx)
}

// Wait returns once the process has exited. A failure carries the log's end.
func (p *Process) Wait(ctx context.Context) error {
	run := p.getLatestRun()
	select {
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s: %w", p.Name, context.Cause(ctx))
	case <-run.Done():
	}
	if err := run.Wait(); err != nil {
		return fmt.Errorf("%s: %w; its log ends:\n%s", p.Name, err, p.LogTail())
	}
	return nil
}

// IsRunning reports whether the process has not exited. A paused one has not.
func (p *Process) IsRunning() bool {
	select {
	case <-p.getLatestRun().Done():
		return false
	default:
		return true
	}
}

// CheckRunning returns an error, with the log's end, if the process has exited.
func (p *Process) CheckRunning() error {
	if p.IsRunning() {
		return nil
	}
	return fmt.Errorf("%s exited by itself; its log ends:\n%s", p.Name, p.LogTail())
}

func (p *Process) logPath() string { return filepath.Join(p.dir, p.Name+".log") }

// ReadLog returns all that the process wrote.
func (p *Process) ReadLog() (string, error) {
	text, err := os.ReadFile(p.logPath())
	return string(text), err
}

// LogTail returns the last lines that the process wrote.
func (p *Process) LogTail() string {
	text, err := p.ReadLog()
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}

// Usage is what a process has consumed.
type Usage struct {
	RSS, PeakRSS uint64 // bytes
	CPU          time.Duration
}

// ReadUsage reads the figures of a running process from /proc, so it needs Linux.
// The peak in rusage will not do: it includes that of the parent at the fork.
func (p *Process) ReadUsage() (Usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return Usage{}, fmt.Errorf("memory and CPU are read from /proc: %w", err)
	}
	status, err := proc.NewStatus()
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	return Usage{status.VmRSS, status.VmHWM, time.Duration(stat.CPUTime() * float64(time.Second))}, err
}

// RunStats is what one run of a program took.
type RunStats struct {
	Elapsed time.Duration
	PeakRSS uint64   // 0 where there is no /proc
	RSS     []uint64 // at even intervals
}

// WaitAndMeasure waits for a process that was just started, and measures it.
func (p *Process) WaitAndMeasure(ctx context.Context) (RunStats, error) {
	var stats RunStats
	start := time.Now()
	sample := time.NewTicker(10 * time.Millisecond)
	defer sample.Stop()
	for {
		select {
		case <-sample.C:
			if usage, err := p.ReadUsage(); err == nil {
				stats.PeakRSS = max(stats.PeakRSS, usage.PeakRSS)
				stats.RSS = append(stats.RSS, usage.RSS)
			}
			continue
		case <-p.getLatestRun().Done():
		case <-ctx.Done():
		}
		stats.Elapsed = time.Since(start)
		return stats, p.Wait(ctx)
	}
}
