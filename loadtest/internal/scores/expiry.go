package scores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	step = time.Minute
	// watermarkLag is long enough for a worker's watermark to pass a given time.
	watermarkLag = 2 * time.Second
)

// Expiry gives every member of a rolling board an event in one step, and half of them another in a later step.
// It then measures how long Redis is held while the first step leaves the window, with no events arriving.
func Expiry(flags *pflag.FlagSet) scenario.Run {
	memberCount := flags.Int("members", 1_000_000, "members in the step that expires")
	lifetime := flags.Duration("lifetime", 0, "how long the board has to fill (default: 4s, and 1s for 40,000 members)")
	return func(ctx context.Context, s *scenario.Session) error {
		fillTime := cmp.Or(*lifetime, 4*time.Second+time.Duration(*memberCount)*time.Second/40_000)
		s.PrintHeading("A step of %s members leaves a rolling board after %v", scenario.FormatCount(*memberCount), fillTime)
		expiring := newSpec(s.Seed, *memberCount, *memberCount)
		expiring.Start = time.Now().Truncate(step).Add(-5 * step)
		remaining := newSpec(s.Seed+1, max(1, *memberCount/2), *memberCount)
		expiry := time.Now().Add(fillTime).Truncate(time.Second)
		length := expiry.Sub(expiring.Start.Add(step))
		view := workload.View{
			Name:       "rolling",
			Definition: fmt.Sprintf("%s, rolling: %v, rolling_step: %v", workload.Plain.Definition, length, step),
		}
		config := workload.Config(workload.Timed, view)
		return s.WithWorker(ctx, config, func(env *testenv.Env, worker *testenv.Process) error {
			if err := errors.Join(
				scenario.PublishAll(ctx, env, expiring), scenario.PublishAll(ctx, env, remaining),
				scenario.WaitUntilCaughtUp(ctx, env, worker),
			); err != nil {
				return err
			}
			if time.Now().After(expiry) {
				return fmt.Errorf("the step expired before the board was full: raise --lifetime from %v", fillTime)
			}
			if err := errors.Join(
				checkTotal(ctx, env, view.Name, expiring.Events), s.PrintSlowestCommand(ctx, env, "longest command, writing"),
				testenv.Sleep(ctx, time.Until(expiry)+watermarkLag), scenario.WaitUntilCaughtUp(ctx, env, worker),
			); err != nil {
				return err
			}
			s.PrintValue("from its expiry until the step was gone", scenario.RoundDuration(time.Since(expiry)))
			if err := s.PrintSlowestCommand(ctx, env, "longest command, expiring"); err != nil {
				return err
			}
			if err := checkTotal(ctx, env, view.Name, remaining.Events); err != nil {
				return err
			}
			return s.PrintVerification(scenario.Verify(ctx, env, expiring, remaining))
		})
	}
}

func checkTotal(ctx context.Context, env *testenv.Env, view string, expected int) error {
	ranking, err := env.Reader.Top(ctx, aggregates.Query{View: view})
	if err == nil && ranking.Total != int64(expected) {
		return fmt.Errorf("the board has %d members, expected %d", ranking.Total, expected)
	}
	return err
}
