// Package scenario holds what the fault suite and the measurements share: how
// a workload is sent and checked, and how a figure is reported.
package scenario

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Scenario declares its flags, and returns what to run once they are parsed.
type Scenario func(*pflag.FlagSet) Run

// Run returns an error for a wrong answer or a failure. A missed target is not one.
type Run func(context.Context, *Session) error

// Session is one invocation of loadtest.
type Session struct {
	ProgramDir    string // the folder of the built programs
	Seed          uint64
	Out           io.Writer
	MissedTargets int // targets
}

// WithServers runs body beside one NATS server and one Redis, configured with yaml.
func (s *Session) WithServers(ctx context.Context, yaml string, body func(*testenv.Env) error) error {
	return testenv.WithEnv(ctx, s.ProgramDir, body, testenv.NATS(1), testenv.Redis(), testenv.Configured(yaml))
}

// WithWorker is WithServers, with a worker that has caught up.
func (s *Session) WithWorker(ctx context.Context, yaml string, body func(*testenv.Env, *testenv.Process) error) error {
	return s.WithServers(ctx, yaml, func(env *testenv.Env) error {
		worker, err := StartWorker(ctx, env)
		if err != nil {
			return err
		}
		return body(env, worker)
	})
}

// PrintHeading starts a part of the report.
func (s *Session) PrintHeading(format string, args ...any) {
	fmt.Fprintf(s.Out, "\n"+format+"\n", args...)
}

// PrintValue reports something that has no target.
func (s *Session) PrintValue(label string, value any) { s.printLine(label, value, "") }

// PrintTarget reports a figure beside its target.
func (s *Session) PrintTarget(label string, value any, target string, met bool) {
	result := "met"
	if !met {
		result = "MISSED"
		s.MissedTargets++
	}
	s.printLine(label, value, "target "+target+": "+result)
}

func (s *Session) printLine(label string, value any, note string) {
	fmt.Fprintln(s.Out, strings.TrimRight(fmt.Sprintf("  %-44s %-24v %s", label, value, note), " "))
}

// PrintDuration reports a time that should be under a limit.
func (s *Session) PrintDuration(label string, elapsed, limit time.Duration) {
	s.PrintTarget(label, RoundDuration(elapsed), "under "+limit.String(), elapsed < limit)
}

// PrintMemory reports a size that should be under a limit. Zero is one that could not be read.
func (s *Session) PrintMemory(label string, size, limit uint64) {
	if size == 0 {
		s.PrintValue(label, "not measured: no /proc, or too short a run")
		return
	}
	s.PrintTarget(label, humanize.Bytes(size), "under "+humanize.Bytes(limit), size < limit)
}

// PrintSlowestCommand reports the longest that Redis was held since the last such report.
func (s *Session) PrintSlowestCommand(ctx context.Context, env *testenv.Env, label string) error {
	const limit = 25 * time.Millisecond
	longest, err := env.RedisNodes[0].TakeSlowestCommand(ctx)
	if err != nil {
		return err
	}
	value := "under " + testenv.SlowCommand.String()
	if longest.Duration > 0 {
		value = RoundDuration(longest.Duration).String()
	}
	s.PrintTarget(label, value, "at most "+limit.String(), longest.Duration <= limit)
	if longest.Duration > limit {
		s.PrintValue("  which was", fmt.Sprintf("%.48q", longest.Args[:min(5, len(longest.Args))]))
	}
	return nil
}

// PrintVerification reports that the oracle agreed, or else returns its error.
func (s *Session) PrintVerification(err error) error {
	if err == nil {
		s.PrintValue("answers", "equal to the oracle's")
	}
	return err
}
