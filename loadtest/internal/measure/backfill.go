package measure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Backfill measures the live views while a new one fills from the stream's history.
func Backfill(flags *pflag.FlagSet) scenario.Run {
	l := steadyLoad{perMessage: 100}
	events := flags.Int("events", 10_000_000, "events of history")
	flags.IntVar(&l.users, "users", standardUsers, "users to draw from")
	flags.IntVar(&l.rate, "rate", 20_000, "events a second meanwhile")
	flags.DurationVar(&l.duration, "duration", 30*time.Second, "how long those go on; it must outlast the filling")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading(
			"A new view fills from %s events, beside %s events/s",
			scenario.FormatCount(*events),
			scenario.FormatCount(l.rate),
		)
		history := newStandardSpec(s.Seed, *events, l.users)
		return s.WithWorker(ctx, newStandardConfig(), func(env *testenv.Env, old *testenv.Process) error {
			if err := errors.Join(
				scenario.PublishAll(ctx, env, history),
				scenario.WaitUntilCaughtUp(ctx, env, old),
			); err != nil {
				return err
			}
			if err := env.Configure(
				workload.Config(workload.Timed, append(slices.Clone(workload.Standard), workload.Plain)...),
			); err != nil {
				return err
			}
			live := l.newSpec(s.Seed + 1)
			var (
				times        []time.Duration
				fillDuration time.Duration
			)
			tasks, taskCtx := errgroup.WithContext(ctx)
			tasks.Go(func() (err error) {
				times, err = measureLatencies(taskCtx, env, live, newVisibleCounter(env, workload.Standard))
				return err
			})
			tasks.Go(func() error {
				err := upgradeWorker(taskCtx, env, old, int64(*events))
				fillDuration = time.Since(live.Start)
				return err
			})
			if err := tasks.Wait(); err != nil {
				return err
			}
			s.PrintTarget(
				"upgraded and filled in",
				scenario.RoundDuration(fillDuration),
				"within the load's "+l.duration.String(),
				fillDuration <= l.duration,
			)
			sampleCount := max(1, int(float64(len(times))*min(1, fillDuration.Seconds()/l.duration.Seconds())))
			printLatency(s, "live views meanwhile", times[:sampleCount], time.Second)
			if err := scenario.WaitUntilCaughtUp(ctx, env); err != nil {
				return err
			}
			return s.PrintVerification(scenario.Verify(ctx, env, history, live))
		})
	}
}

// upgradeWorker replaces a worker as a rolling upgrade does, and waits until the new view is live.
func upgradeWorker(ctx context.Context, env *testenv.Env, old *testenv.Process, history int64) error {
	if _, err := env.Spawn("worker", "run"); err != nil {
		return err
	}
	waitForStatus := func(label string, reached func(*aggregates.Status) bool) error {
		return testenv.WaitUntil(ctx, label, func() error {
			status, err := env.Reader.Status(ctx, aggregates.Query{})
			if err == nil && !reached(status) {
				return errors.New("it has not happened")
			}
			return err
		})
	}
	if err := waitForStatus(
		"the new worker to join",
		func(s *aggregates.Status) bool { return s.Workers == 2 },
	); err != nil {
		return err
	}
	if err := old.Stop(ctx); err != nil {
		return err
	}
	return waitForStatus("the new view to fill", func(s *aggregates.Status) bool {
		view := s.Views[workload.Plain.Name]
		return view.State == aggregates.StateLive && view.Applied >= history
	})
}
