// Package faults runs self-checking workloads on real processes while they
// are killed, paused, cut off, reconfigured, wiped and rolled back.
package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// fault is one failure that can be injected into a deployment.
type fault struct {
	name string
	// target serializes the faults that affect one component.
	target *sync.Mutex
	// inject causes the failure, keeps it for about duration, and then reverts it.
	inject func(ctx context.Context, duration time.Duration) error
}

// deployment is what one round injects faults into.
type deployment struct {
	env         *testenv.Env
	workers     *workerPool
	config      roundConfig
	publishLock sync.Mutex // held while a message and its command are published
}

// faultRun describes a deployment and the faults to inject into it.
type faultRun struct {
	servers  []testenv.Setup
	streams  int // user-defined source streams; 0 alternates between the worker's own stream and a user's
	workers  int
	prepare  func(context.Context, *deployment) ([]fault, error) // runs before the workers start
	defaults runOptions
}

type runOptions struct {
	faults, events, users, perRound, parallelRounds, viewSets int
	interval, commitTimeout                                   time.Duration
}

// declare implements scenario.Scenario.
func (run faultRun) declare(flags *pflag.FlagSet) scenario.Run {
	options := run.defaults
	flags.IntVar(&options.faults, "faults", options.faults, "faults to inject")
	flags.IntVar(&options.events, "events", options.events, "events to send")
	flags.IntVar(&options.users, "users", 5000, "users to draw from")
	flags.IntVar(&options.perRound, "round", options.perRound,
		"events in a round, which has new servers and is checked by itself")
	flags.IntVar(&options.parallelRounds, "parallel", options.parallelRounds, "rounds to run at once")
	flags.IntVar(&options.viewSets, "view-sets", 1, "sets to divide the views into; the rounds take them in turn")
	flags.DurationVar(&options.interval, "interval", options.interval, "least time between two faults of a round")
	flags.DurationVar(&options.commitTimeout, "commit-timeout", options.commitTimeout,
		"timeout of the wait for a commit between faults; 0 never waits")
	return func(ctx context.Context, s *scenario.Session) error {
		start := time.Now()
		s.PrintHeading("%d faults over %s events, seed %d", options.faults, scenario.FormatCount(options.events), s.Seed)
		rounds := planRounds(options, s.Seed)
		if err := run.executeRounds(ctx, s, rounds, options.parallelRounds); err != nil {
			return err
		}
		printTotals(s, rounds)
		s.PrintValue("took", scenario.RoundDuration(time.Since(start)))
		return nil
	}
}

// planRounds divides the faults and the events evenly.
func planRounds(options runOptions, seed uint64) []*round {
	rounds := make([]*round, (options.events-1)/options.perRound+1)
	for i := range rounds {
		getShare := func(total int) int { return total*(i+1)/len(rounds) - total*i/len(rounds) }
		rounds[i] = &round{options: options, index: i, seed: seed, firstFaultIndex: options.faults * i / len(rounds)}
		rounds[i].options.faults = getShare(options.faults)
		rounds[i].options.events = getShare(options.events)
	}
	return rounds
}

// executeRounds runs several rounds at once, because a round mostly waits for leases and timeouts.
func (run faultRun) executeRounds(ctx context.Context, s *scenario.Session, rounds []*round, limit int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	var outputLock sync.Mutex
	for _, ro := range rounds {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := ro.execute(ctx, s.ProgramDir, run); err != nil {
				return fmt.Errorf("round %d: %w\nits faults: %q", ro.index+1, err, ro.history)
			}
			outputLock.Lock()
			defer outputLock.Unlock()
			s.PrintValue(
				fmt.Sprintf("round %d: %d faults, %s events",
					ro.index+1, ro.options.faults, scenario.FormatCount(ro.options.events)),
				fmt.Sprintf("exact (%v of faults, %v to catch up and check, %v to wipe and check again)",
					scenario.RoundDuration(ro.faultDuration), scenario.RoundDuration(ro.checkDuration),
					scenario.RoundDuration(ro.wipeDuration)))
			return nil
		})
	}
	return group.Wait()
}

func printTotals(s *scenario.Session, rounds []*round) {
	faultCounts := map[string]int{}
	var faultCount, afterCommitCount, notificationCount int
	var committedCount, acceptedCount int64
	for _, ro := range rounds {
		for _, name := range ro.history {
			faultCounts[name]++
		}
		faultCount += len(ro.history)
		afterCommitCount += ro.afterCommitCount
		committedCount += ro.maxCommitted.Load()
		acceptedCount += ro.acceptedCount
		notificationCount += ro.notificationCount
	}
	s.PrintHeading("No acknowledged event was lost or counted twice in any view, before or after a wipe")
	for _, name := range slices.Sorted(maps.Keys(faultCounts)) {
		s.PrintValue(name, faultCounts[name])
	}
	s.PrintValue("faults that followed new commits",
		fmt.Sprintf("%d of %d; the rest hit a recovery", afterCommitCount, faultCount))
	s.PrintValue("notifications, none missing and none twice", scenario.FormatCount(notificationCount))
	s.PrintValue("events committed before a round's last fault",
		fmt.Sprintf("%s of %s accepted", scenario.FormatCount(committedCount), scenario.FormatCount(acceptedCount)))
}

// selectFault returns a run's fault with the given index, and its duration.
// The run is a series of permutations of faults, so that even a short one has every kind.
func selectFault(faults []fault, seed uint64, index int) (fault, time.Duration) {
	permutation := rand.New(rand.NewPCG(seed, uint64(index/len(faults)))).Perm(len(faults))
	milliseconds := 50 + rand.New(rand.NewPCG(^seed, uint64(index))).IntN(350)
	return faults[permutation[index%len(faults)]], time.Duration(milliseconds) * time.Millisecond
}
