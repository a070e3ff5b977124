package measure

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/baseline"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// lowLatencyPolicy gives the baseline its lowest latency at rates that it sustains easily.
var lowLatencyPolicy = batchPolicy{maxAge: 250 * time.Millisecond, flushWhenIdle: true}

// Steady measures the time from publishing to visibility under a constant load.
func Steady(flags *pflag.FlagSet) scenario.Run {
	var load steadyLoad
	flags.IntVar(&load.rate, "rate", 20_000, "events per second; with --search, the first rate to try")
	flags.DurationVar(&load.duration, "duration", time.Minute, "duration of the load")
	flags.IntVar(&load.perMessage, "per-message", 100, "events per message")
	flags.IntVar(&load.users, "users", standardUsers, "users to draw from")
	useBaseline := flags.Bool("baseline", false, "measure the baseline instead of the product")
	search := flags.Bool("search", false, "find the highest rate with p99 under 1 s, for the baseline and the product")
	return func(ctx context.Context, s *scenario.Session) error {
		if *search {
			return compareHighestRates(ctx, s, load)
		}
		s.PrintHeading("%v for %v, %d per message", scenario.Rate(load.rate), load.duration, load.perMessage)
		runTrial := runProductTrial
		if *useBaseline {
			runTrial = newBaselineTrial(lowLatencyPolicy)
		}
		limit := time.Second
		if load.rate <= 20_000 {
			limit = 25 * time.Millisecond
		}
		return runTrial(ctx, s, load, func(latencies []time.Duration) bool {
			printLatency(s, "publish to visible", latencies, limit)
			return true
		})
	}
}

// latencyHandler receives a trial's latencies, and returns whether the trial should go on to verify its results.
type latencyHandler = func([]time.Duration) bool

// trialFunc runs a load against one consumer, on new servers.
type trialFunc = func(context.Context, *scenario.Session, steadyLoad, latencyHandler) error

func runProductTrial(ctx context.Context, s *scenario.Session, load steadyLoad, handle latencyHandler) error {
	return s.WithWorker(ctx, newStandardConfig(), func(env *testenv.Env, worker *testenv.Process) error {
		spec := load.newSpec(s.Seed)
		readRSS := func() (uint64, error) {
			usage, err := worker.ReadUsage()
			return usage.RSS, err
		}
		var latencies []time.Duration
		samples, err := sampleDuring(ctx, load.duration/100, readRSS, func() (err error) {
			latencies, err = measureLatencies(ctx, env, spec, newVisibleCounter(env, workload.Standard))
			return err
		})
		if err != nil {
			return err
		}
		if shouldVerify := handle(latencies); !shouldVerify {
			return nil
		}
		usage, err := worker.ReadUsage()
		if err != nil {
			return err
		}
		s.PrintMemory("worker's peak memory", usage.PeakRSS, memoryTarget)
		printGrowth(s, "worker's memory", samples)
		if err := s.PrintSlowestCommand(ctx, env, "longest Redis command"); err != nil {
			return err
		}
		const maxOracleEvents = 5_000_000
		if spec.Events > maxOracleEvents {
			return verifyTotals(ctx, s, env, spec.Events)
		}
		return s.PrintVerification(scenario.Verify(ctx, env, spec))
	})
}

func newBaselineTrial(policy batchPolicy) trialFunc {
	return func(ctx context.Context, s *scenario.Session, load steadyLoad, handle latencyHandler) error {
		return s.WithServers(ctx, newStandardConfig(), func(env *testenv.Env) error {
			spec := load.newSpec(s.Seed)
			countWritten := func(ctx context.Context) (int64, error) {
				written, err := env.Redis.Get(ctx, baseline.WrittenKey).Int64()
				if errors.Is(err, redis.Nil) {
					return 0, nil
				}
				return written, err
			}
			var latencies []time.Duration
			tasks, taskCtx := errgroup.WithContext(ctx)
			tasks.Go(func() error { return runBaseline(taskCtx, env, spec, policy) })
			tasks.Go(func() (err error) {
				latencies, err = measureLatencies(taskCtx, env, spec, countWritten)
				return err
			})
			if err := tasks.Wait(); err != nil {
				return err
			}
			if shouldVerify := handle(latencies); !shouldVerify {
				return nil
			}
			expected := newExpectedBoard(spec)
			for message := range spec.Messages() {
				expected.add(message)
			}
			return expected.checkBaseline(ctx, env)
		})
	}
}
