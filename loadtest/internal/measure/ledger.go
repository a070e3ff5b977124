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

// counterView uses almost no memory or time, so that the measurements are the ledger's.
var counterView = workload.View{Name: "total", Definition: "kind: counter"}

// Ledger compares the drain rates of a small and a large number of ids under a small `memory` setting, and measures
// the Redis memory of an id.
func Ledger(flags *pflag.FlagSet) scenario.Run {
	smallCount := flags.Int("small", 2_000_000, "ids in the small backlog")
	largeCount := flags.Int("ids", 50_000_000, "ids in the large backlog")
	megabytes := flags.Uint64("memory", 128, "the `memory` setting, in MB")
	return func(ctx context.Context, s *scenario.Session) error {
		smallRate, err := drainIDs(ctx, s, *smallCount, *megabytes)
		if err != nil {
			return err
		}
		largeRate, err := drainIDs(ctx, s, *largeCount, *megabytes)
		if err != nil {
			return err
		}
		s.PrintHeading("The large backlog beside the small one")
		printRatio(s, "ratio of drain rates", float64(largeRate/smallRate), 0.5)
		return nil
	}
}

func drainIDs(ctx context.Context, s *scenario.Session, idCount int, megabytes uint64) (scenario.Rate, error) {
	s.PrintHeading("%s ids, with memory: %dMB", scenario.FormatCount(idCount), megabytes)
	config := workload.Config(fmt.Sprintf("memory: %dMB\nevents: {id: id}\n", megabytes), counterView)
	var rate scenario.Rate
	err := s.WithServers(ctx, config, func(env *testenv.Env) error {
		emptyBytes, err := readRedisMemory(ctx, env)
		if err != nil {
			return err
		}
		appendEvent := func(dst []byte, index int) []byte {
			// Multiplication by an odd number is a bijection, so the ids are unique and unordered.
			return fmt.Appendf(dst, `{"id":"%016x"}`, (uint64(index)+s.Seed<<40)*0x9e3779b97f4a7c15)
		}
		if err := scenario.PublishLines(ctx, env, idCount, 64<<10, appendEvent); err != nil {
			return err
		}
		stats, err := scenario.Drain(ctx, env)
		if err != nil {
			return err
		}
		rate = scenario.NewRate(idCount, stats.Elapsed)
		s.PrintValue("drain rate", rate)
		printPeakRSS(s, stats, megabytes)
		if err := s.PrintSlowestCommand(ctx, env, "longest Redis command"); err != nil {
			return err
		}
		fullBytes, err := readRedisMemory(ctx, env)
		if err != nil {
			return err
		}
		bytesPerID := (float64(fullBytes) - float64(emptyBytes)) / float64(idCount)
		s.PrintTarget("bytes in Redis per id", fmt.Sprintf("%.1f", bytesPerID), "at most 48", bytesPerID <= 48)
		return verifyTotals(ctx, s, env, idCount)
	})
	return rate, err
}

// Horizon checks that the ledger stops growing in Redis once ids reach id_horizon.
func Horizon(flags *pflag.FlagSet) scenario.Run {
	load := steadyLoad{perMessage: 100, users: 1000}
	horizon := flags.Duration("horizon", 8*time.Second, "id_horizon; the load lasts six times as long")
	flags.IntVar(&load.rate, "rate", 50_000, "ids per second")
	return func(ctx context.Context, s *scenario.Session) error {
		load.duration = 6 * *horizon
		s.PrintHeading("%s ids/s for %v, with id_horizon %v", scenario.FormatCount(load.rate), load.duration, *horizon)
		header := fmt.Sprintf("events: {time: time, id: id, id_horizon: %.0fs}\n", horizon.Seconds())
		config := workload.Config(header, counterView)
		return s.WithWorker(ctx, config, func(env *testenv.Env, worker *testenv.Process) error {
			spec := load.newSpec(s.Seed)
			spec.IDs = true
			samples, err := sampleDuring(ctx, load.duration/100,
				func() (uint64, error) { return readRedisMemory(ctx, env) },
				func() error { return publishOnSchedule(ctx, env, spec) })
			if err := errors.Join(err, scenario.WaitUntilCaughtUp(ctx, env, worker)); err != nil {
				return err
			}
			printGrowth(s, "Redis's memory", samples)
			return verifyTotals(ctx, s, env, spec.Events)
		})
	}
}

func readRedisMemory(ctx context.Context, env *testenv.Env) (uint64, error) {
	usedBytes, err := env.RedisNodes[0].InfoNumber(ctx, "Memory", "used_memory")
	return uint64(usedBytes), err
}
