package faults

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Takeover times a standby: from the end of the lease holder until events sent after it are visible.
func Takeover(flags *pflag.FlagSet) scenario.Run {
	trials := flags.Int("trials", 3, "takeovers after each signal")
	events := flags.Int("events", 1000, "events sent after each")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("A standby's takeover, the slowest of %d", *trials)
		return s.WithServers(ctx, workload.Config(workload.Identified, workload.Plain), func(env *testenv.Env) error {
			workers := &workerPool{env: env}
			if err := workers.startWorkers(ctx, 2); err != nil {
				return err
			}
			var sent []workload.Spec
			for _, end := range []struct {
				name   string
				signal syscall.Signal
				limit  time.Duration
			}{{"after kill -9", syscall.SIGKILL, 5 * time.Second}, {"after SIGTERM", syscall.SIGTERM, time.Second}} {
				var times []time.Duration
				for range *trials {
					spec := workload.Backlog(s.Seed+uint64(len(sent)), *events, 1000)
					spec.IDs = true
					spec.PerMessage = 100
					elapsed, err := measureTakeover(ctx, workers, end.signal, spec, int64((len(sent)+1)*spec.Events))
					if err != nil {
						return err
					}
					sent = append(sent, spec)
					times = append(times, elapsed)
				}
				s.PrintDuration(end.name, slices.Max(times), end.limit)
			}
			return s.PrintVerification(scenario.Verify(ctx, env, sent...))
		})
	}
}

func measureTakeover(
	ctx context.Context,
	workers *workerPool,
	signal syscall.Signal,
	spec workload.Spec,
	total int64,
) (elapsed time.Duration, err error) {
	err = workers.replaceHolder(func(holder *testenv.Process) error {
		start := time.Now()
		holder.Signal(signal)
		if err := holder.Wait(ctx); err != nil && signal != syscall.SIGKILL {
			return err
		}
		if err := scenario.PublishAll(ctx, workers.env, spec); err != nil {
			return err
		}
		// Reader.Wait would notify the standby, and so shorten the takeover.
		err := testenv.WaitUntil(ctx, "the standby", func() error {
			status, err := workers.env.Reader.Status(ctx, aggregates.Query{})
			if err == nil && status.Views[workload.Plain.Name].Applied < total {
				return errors.New("the events are not visible")
			}
			return err
		})
		elapsed = time.Since(start)
		return err
	})
	if err != nil {
		return 0, err
	}
	return elapsed, workers.waitForLeases(ctx)
}
