// Package measure times the product on real processes, prints each result beside its target, and checks the
// product's answers.
package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/baseline"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	standardUsers = 1_000_000
	standardZipf  = 1.1
	standardBatch = 500
	memoryTarget  = 512e6
	// minGrowthDuration is the shortest drain in which the worker's memory reaches a steady state.
	minGrowthDuration = 30 * time.Second
)

// newStandardSpec returns a backlog with Zipf-distributed users and batched messages.
func newStandardSpec(seed uint64, eventCount, userCount int) workload.Spec {
	spec := workload.Backlog(seed, eventCount, userCount)
	spec.Zipf = standardZipf
	spec.PerMessage = standardBatch
	return spec
}

func newStandardConfig() string { return workload.Config(workload.Timed, workload.Standard...) }

// backlogWorkload is one comparison with the baseline. Its boards are grouped by room if spec.Rooms is set.
type backlogWorkload struct {
	name        string
	targetRatio float64
	spec        workload.Spec
}

var backlogWorkloads = []backlogWorkload{
	{"single", 2, workload.Spec{Events: 2_000_000, Zipf: standardZipf, PerMessage: 1}},
	{"batched", 2, workload.Spec{Events: 5_000_000, Zipf: standardZipf, PerMessage: standardBatch}},
	{"uniform", 3, workload.Spec{Events: 2_000_000, PerMessage: standardBatch}},
	{"groups", 2, workload.Spec{Events: 2_000_000, PerMessage: standardBatch, Rooms: 100_000}},
	{"ids", 1.5, workload.Spec{Events: 5_000_000, Zipf: standardZipf, PerMessage: standardBatch, IDs: true}},
	{"wide", 1.5, workload.Spec{Events: 500_000, Zipf: standardZipf, PerMessage: 100, Wide: true}},
}

// Backlog drains each backlog workload with the baseline and with the product.
func Backlog(flags *pflag.FlagSet) scenario.Run { return declareBacklog(flags, 1) }

// Quick is Backlog at a quarter of its size.
func Quick(flags *pflag.FlagSet) scenario.Run { return declareBacklog(flags, 0.25) }

func declareBacklog(flags *pflag.FlagSet, defaultScale float64) scenario.Run {
	scale := flags.Float64("scale", defaultScale, "multiplies the events of each workload")
	userCount := flags.Int("users", standardUsers, "users to draw from")
	useOracle := flags.Bool("oracle", false, "also compare every member with the oracle, which is slow")
	only := addOnlyFlag(flags, "workloads")
	return func(ctx context.Context, s *scenario.Session) error {
		selected, err := selectByName(only, backlogWorkloads, func(w backlogWorkload) string { return w.name })
		if err != nil {
			return err
		}
		for _, w := range selected {
			w.spec.Seed = s.Seed
			w.spec.Users = *userCount
			w.spec.Events = max(1, int(*scale*float64(w.spec.Events)))
			w.spec.Start = time.Now().Add(-time.Minute)
			w.spec.Span = time.Minute
			s.PrintHeading("%s: %s events, %d per message", w.name, scenario.FormatCount(w.spec.Events),
				w.spec.PerMessage)
			err := s.WithServers(ctx, newBacklogConfig(w.spec), func(env *testenv.Env) error {
				if err := compareDrainRates(ctx, s, env, w); err != nil || !*useOracle {
					return err
				}
				return s.PrintVerification(scenario.Verify(ctx, env, w.spec))
			})
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
		return nil
	}
}

func newBacklogConfig(spec workload.Spec) string {
	header := workload.Timed
	if spec.IDs {
		header = workload.Identified
	}
	views := slices.Clone(workload.Standard)
	if spec.Rooms > 0 {
		views[0].Definition += ", by: room"
	}
	return workload.Config(header, views...)
}

func compareDrainRates(ctx context.Context, s *scenario.Session, env *testenv.Env, w backlogWorkload) error {
	// The expected board is computed while publishing, so that the events are generated once.
	expected := newExpectedBoard(w.spec)
	err := scenario.PublishAsync(ctx, env, w.spec, func(message workload.Message) error {
		expected.add(message)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	start := time.Now()
	if err := runBaseline(ctx, env, w.spec, batchPolicy{maxAge: baseline.BacklogBatchAge}); err != nil {
		return err
	}
	baselineRate := scenario.NewRate(w.spec.Events, time.Since(start))
	if err := errors.Join(expected.checkBaseline(ctx, env), resetRedis(ctx, env)); err != nil {
		return err
	}
	stats, err := scenario.Drain(ctx, env)
	if err != nil {
		return err
	}
	productRate := scenario.NewRate(w.spec.Events, stats.Elapsed)
	s.PrintValue("baseline", baselineRate)
	s.PrintValue("Tallyline", productRate)
	printRatio(s, "ratio", float64(productRate/baselineRate), w.targetRatio)
	s.PrintMemory("worker's peak memory", stats.PeakRSS, memoryTarget)
	if stats.Elapsed > minGrowthDuration {
		printGrowth(s, "worker's memory", stats.RSS)
	}
	if err := s.PrintSlowestCommand(ctx, env, "longest Redis command"); err != nil {
		return err
	}
	query := aggregates.Query{View: workload.Standard[0].Name, Period: "all"}
	if err := expected.checkProduct(ctx, env, query); err != nil {
		return err
	}
	return verifyTotals(ctx, s, env, w.spec.Events)
}

func printRatio(s *scenario.Session, label string, actual, target float64) {
	s.PrintTarget(label, fmt.Sprintf("%.2fx", actual), fmt.Sprintf("at least %.2gx", target), actual >= target)
}

func resetRedis(ctx context.Context, env *testenv.Env) error {
	if err := env.Redis.FlushAll(ctx).Err(); err != nil {
		return err
	}
	return env.RedisNodes[0].ResetSlowLog(ctx)
}

// batchPolicy decides when the baseline writes a batch: see baseline.Options.
type batchPolicy struct {
	maxAge        time.Duration
	flushWhenIdle bool
}

func runBaseline(ctx context.Context, env *testenv.Env, spec workload.Spec, policy batchPolicy) error {
	return baseline.Run(ctx, env.JetStream, env.Redis, baseline.Options{
		Stream: env.Config.OwnStream(), EventCount: spec.Events, EventsPerMessage: spec.PerMessage,
		GroupByRoom: spec.Rooms > 0, MaxBatchAge: policy.maxAge, FlushWhenIdle: policy.flushWhenIdle,
	})
}
