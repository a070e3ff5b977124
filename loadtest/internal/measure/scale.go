package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Scale sends the same steady load to a small deployment, to one with many
// groups and to one with many idle views, and compares what it costs.
func Scale(flags *pflag.FlagSet) scenario.Run {
	l := steadyLoad{perMessage: 100, users: 100_000}
	groups := flags.Int("groups", 100_000, "groups in the large case")
	views := flags.Int("views", 50, "views in the wide case; all but two match no event")
	events := flags.Int("events", 1_000_000, "events of history, spread over all the groups")
	flags.IntVar(&l.rate, "rate", 20_000, "events a second, to 50 groups")
	flags.DurationVar(&l.duration, "duration", 10*time.Second, "how long those go on")
	return func(ctx context.Context, s *scenario.Session) error {
		var reference float64
		for i, size := range []struct{ groups, views int }{{50, 2}, {*groups, 2}, {50, *views}} {
			s.PrintHeading("%s groups, %d views", scenario.FormatCount(size.groups), size.views)
			history := newStandardSpec(s.Seed, *events, l.users)
			history.Rooms = size.groups
			stats, err := measureLoadCPU(ctx, s, history, size.views, l)
			if err != nil {
				return err
			}
			if i == 0 {
				reference = stats
			} else {
				s.PrintTarget(
					"CPU over that of the first case",
					fmt.Sprintf("%.2fx", stats/reference),
					"at most 2x",
					stats <= 2*reference,
				)
			}
		}
		return nil
	}
}

func measureLoadCPU(
	ctx context.Context,
	s *scenario.Session,
	history workload.Spec,
	viewCount int,
	l steadyLoad,
) (cores float64, err error) {
	busy := []workload.View{
		{Name: "points", Definition: workload.Plain.Definition + ", by: room"},
		{Name: "online", Definition: "kind: presence, member: user, ttl: 1h, by: room"},
	}
	views := busy
	for i := len(busy); i < viewCount; i++ {
		views = append(
			views,
			workload.View{
				Name:       fmt.Sprint("idle", i),
				Definition: fmt.Sprintf("%s, where: {type: other%d}", workload.Plain.Definition, i),
			},
		)
	}
	err = s.WithServers(ctx, workload.Config(workload.Timed, views...), func(env *testenv.Env) error {
		if err := scenario.PublishAll(ctx, env, history); err != nil {
			return err
		}
		start := time.Now()
		worker, err := scenario.StartWorker(ctx, env)
		if err != nil {
			return err
		}
		s.PrintValue("draining the history", scenario.NewRate(history.Events, time.Since(start)))
		live := l.newSpec(s.Seed + 1)
		// Nothing reads meanwhile, as that would count as Redis's work.
		if cores, err = measureCores(func() error {
			return errors.Join(publishOnSchedule(ctx, env, live), scenario.WaitUntilCaughtUp(ctx, env, worker))
		}, worker, env.RedisNodes[0].Process); err != nil {
			return err
		}
		s.PrintValue("CPU of the worker and Redis under the load", formatCores(cores))
		if err := s.PrintSlowestCommand(ctx, env, "longest Redis command"); err != nil {
			return err
		}
		return s.PrintVerification(verifySampled(ctx, env, history, live))
	})
	return cores, err
}

// Idle measures the CPU of a worker that has nothing to do.
func Idle(flags *pflag.FlagSet) scenario.Run {
	duration := flags.Duration("duration", 30*time.Second, "how long to watch")
	events := flags.Int("events", 100_000, "events that it has counted before")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("An idle worker, for %v", *duration)
		return s.WithWorker(
			ctx,
			workload.Config(workload.Identified, workload.Standard...),
			func(env *testenv.Env, worker *testenv.Process) error {
				spec := newStandardSpec(s.Seed, *events, standardUsers)
				spec.IDs = true
				if err := errors.Join(
					scenario.PublishAll(ctx, env, spec),
					scenario.WaitUntilCaughtUp(ctx, env, worker),
					testenv.Sleep(ctx, time.Second),
				); err != nil {
					return err
				}
				cores, err := measureCores(func() error { return testenv.Sleep(ctx, *duration) }, worker)
				if err != nil {
					return err
				}
				s.PrintTarget("CPU", formatCores(cores), "under 1%", cores < 0.01)
				return s.PrintVerification(scenario.Verify(ctx, env, spec))
			},
		)
	}
}

// measureCores is the processes' CPU time during work, over the time that it took.
func measureCores(work func() error, processes ...*testenv.Process) (float64, error) {
	readCPUTime := func() (total time.Duration, err error) {
		for _, p := range processes {
			usage, failed := p.ReadUsage()
			total += usage.CPU
			err = errors.Join(err, failed)
		}
		return total, err
	}
	start := time.Now()
	before, err := readCPUTime()
	if err := errors.Join(err, work()); err != nil {
		return 0, err
	}
	after, err := readCPUTime()
	return (after - before).Seconds() / time.Since(start).Seconds(), err
}

func formatCores(cores float64) string { return fmt.Sprintf("%.2f%% of a core", 100*cores) }

// verifySampled is scenario.Verify with a bound on the reads of single members.
func verifySampled(ctx context.Context, env *testenv.Env, specs ...workload.Spec) error {
	model, err := scenario.BuildOracle(ctx, env, specs...)
	if err != nil {
		return err
	}
	model.MaxLookups = 2000
	return scenario.Check(ctx, env, model)
}
