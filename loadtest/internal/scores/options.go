// Package scores measures the leaderboards that keep more than a score for each member, and rolling boards.
package scores

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	eventsPerMessage  = 500
	eventsPerMember   = 2 // each member is added, and then changed
	rankSampleCount   = 2000
	rankLatencyTarget = 2 * time.Millisecond
	sourceLine        = "source: {streams: [EVENTS]}\n"
)

// option is settings that are added to a plain leaderboard.
type option struct {
	name, settings string
	maxSlowdown    float64 // the target for the plain board's drain rate divided by this one's
}

var options = []option{
	{name: "plain"},
	{"rolling", ", rolling: 24h", 2},
	{"rolling-max", ", rolling: 24h, combine: max", 2},
	{"mean", ", combine: mean, min_events: 2", 3},
	{"tiebreak", ", combine: max, tiebreak: [{value: due, order: asc}]", 3},
	{"fields", ", combine: max, fields: [name]", 3},
	{"overall", ", by: device, overall: sum", 3},
}

func newSpec(seed uint64, eventCount, memberCount int) workload.Spec {
	spec := workload.Backlog(seed, eventCount, memberCount)
	spec.PerMessage = eventsPerMessage
	spec.InSequence = true
	spec.Complete = true
	return spec
}

// Options drains one backlog into a plain leaderboard and into one with each option, and times ranks on each.
func Options(flags *pflag.FlagSet) scenario.Run {
	memberCount := flags.Int("members", 1_000_000, "members of each board, with two events each")
	only := flags.StringSlice("only", nil, "the `options` to measure beside the plain board (default: all)")
	useOracle := flags.Bool("oracle", false, "also compare every member with the oracle, which is slow")
	return func(ctx context.Context, s *scenario.Session) error {
		selected, err := selectOptions(*only)
		if err != nil {
			return err
		}
		spec := newSpec(s.Seed, eventsPerMember**memberCount, *memberCount)
		return s.WithServers(ctx, workload.Config(workload.Timed+sourceLine, workload.Plain), func(env *testenv.Env) error {
			if err := scenario.PublishAll(ctx, env, spec); err != nil {
				return err
			}
			run := optionRun{session: s, env: env, spec: spec, useOracle: *useOracle}
			for _, o := range selected {
				if err := run.measureOption(ctx, o); err != nil {
					return fmt.Errorf("%s: %w", o.name, err)
				}
			}
			return nil
		})
	}
}

// selectOptions returns the plain board, and then the options with names, or all if names is empty.
func selectOptions(names []string) ([]option, error) {
	if len(names) == 0 {
		return options, nil
	}
	selected := []option{options[0]}
	for _, name := range names {
		index := slices.IndexFunc(options, func(o option) bool { return o.name == name })
		if index < 0 {
			return nil, fmt.Errorf("--only: %q is not an option; docs/loadtest.md lists them", name)
		}
		selected = append(selected, options[index])
	}
	return selected, nil
}

type optionRun struct {
	session   *scenario.Session
	env       *testenv.Env
	spec      workload.Spec
	useOracle bool
	plainRate scenario.Rate
}

func (r *optionRun) measureOption(ctx context.Context, o option) error {
	s, env := r.session, r.env
	s.PrintHeading("%s: %s members", o.name, scenario.FormatCount(r.spec.Users))
	header := fmt.Sprintf("namespace: %s\n%s%s", o.name, workload.Timed, sourceLine)
	view := workload.View{Name: o.name, Definition: workload.Plain.Definition + o.settings}
	if err := errors.Join(
		env.Redis.FlushAll(ctx).Err(), env.RedisNodes[0].ResetSlowLog(ctx), env.Configure(workload.Config(header, view)),
	); err != nil {
		return err
	}
	stats, err := scenario.Drain(ctx, env)
	if err != nil {
		return err
	}
	rate := scenario.NewRate(r.spec.Events, stats.Elapsed)
	if o.settings == "" {
		r.plainRate = rate
		s.PrintValue("drain", rate)
	} else {
		share := float64(rate / r.plainRate)
		target := fmt.Sprintf("at least 1/%g of plain", o.maxSlowdown)
		s.PrintTarget("drain", fmt.Sprintf("%v, %.2fx", rate, share), target, share*o.maxSlowdown >= 1)
	}
	s.PrintMemory("worker's peak memory", stats.PeakRSS, uint64(env.Config.Memory+env.Config.Memory/10))
	if err := measureRanks(ctx, s, env, o.name, r.spec.Users); err != nil {
		return err
	}
	if err := s.PrintSlowestCommand(ctx, env, "longest Redis command"); err != nil || !r.useOracle {
		return err
	}
	return s.PrintVerification(scenario.Verify(ctx, env, r.spec))
}

// measureRanks times the ranks of random members, and checks that the board has memberCount members.
func measureRanks(ctx context.Context, s *scenario.Session, env *testenv.Env, view string, memberCount int) error {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	latencies := make([]time.Duration, min(rankSampleCount, memberCount))
	for i := range latencies {
		query := aggregates.Query{View: view, Member: workload.User(random.IntN(memberCount))}
		start := time.Now()
		rank, err := env.Reader.Rank(ctx, query)
		latencies[i] = time.Since(start)
		if err != nil {
			return err
		}
		if rank.Total != int64(memberCount) {
			return fmt.Errorf("the board has %d members, expected %d", rank.Total, memberCount)
		}
	}
	s.PrintDuration("rank, p99", scenario.Percentile(latencies, 0.99), rankLatencyTarget)
	return nil
}
