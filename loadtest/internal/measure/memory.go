package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// memoryCase is a backlog that stresses one part of the worker's memory accounting.
type memoryCase struct {
	name         string
	eventCount   int
	messageBytes int
	views        []workload.View
	appendEvent  func(dst []byte, index int) []byte
}

func newMemoryCases(seed uint64) []memoryCase {
	const profileFieldCount = 30
	random := rand.New(rand.NewPCG(seed, 3))
	var fields []string
	for i := range profileFieldCount {
		fields = append(fields, fmt.Sprint("f", i))
	}
	var manyViews []workload.View
	for i := range 200 {
		manyViews = append(manyViews, workload.View{Name: fmt.Sprint("board", i), Definition: board})
	}
	profile := "kind: profile, member: user, fields: [" + strings.Join(fields, ", ") + "]"
	groupedViews := []workload.View{
		{Name: "points", Definition: board + ", periods: [all, day], by: room"},
		{Name: "visitors", Definition: "kind: distinct, member: user, by: room"},
	}
	newGenerator := func(userCount, roomCount int, wide bool) func([]byte, int) []byte {
		return func(dst []byte, _ int) []byte {
			room := fmt.Sprint("r", random.IntN(roomCount))
			e := testevent.Event{User: workload.User(random.IntN(userCount)), Room: room, Points: "7"}
			return workload.AppendJSON(dst, &e, wide)
		}
	}
	return []memoryCase{
		{"tiny", 5_000_000, 1_000_000, []workload.View{{Name: "plays", Definition: "kind: leaderboard, member: u"}},
			func(dst []byte, _ int) []byte { return fmt.Appendf(dst, `{"u":%d}`, random.IntN(2*standardUsers)) }},
		{"wide", 400_000, 200_000, workload.Standard, newGenerator(standardUsers, 50, true)},
		{"profile", 2_000_000, 1_000_000, []workload.View{{Name: "cards", Definition: profile}},
			func(dst []byte, index int) []byte { // about 30 bytes
				return fmt.Appendf(dst, `{"user":"u%09d","f%d":1}`, index, index%profileFieldCount)
			}},
		{"groups", 1_000_000, 50_000, groupedViews, newGenerator(standardUsers, 100_000, false)},
		{"views", 200_000, 50_000, manyViews, newGenerator(20_000, 50, false)},
	}
}

// Memory compares the worker's peak RSS with the `memory` setting, on backlogs of several shapes.
func Memory(flags *pflag.FlagSet) scenario.Run {
	megabytes := flags.Uint64("memory", 512, "the `memory` setting, in MB")
	scale := flags.Float64("scale", 1, "multiplies the events of each case")
	only := addOnlyFlag(flags, "cases")
	return func(ctx context.Context, s *scenario.Session) error {
		selected, err := selectByName(only, newMemoryCases(s.Seed), func(c memoryCase) string { return c.name })
		if err != nil {
			return err
		}
		for _, c := range selected {
			eventCount := max(1, int(*scale*float64(c.eventCount)))
			s.PrintHeading("%s: %s events, with memory: %dMB", c.name, scenario.FormatCount(eventCount), *megabytes)
			config := workload.Config(fmt.Sprintf("memory: %dMB\n", *megabytes), c.views...)
			err := s.WithServers(ctx, config, func(env *testenv.Env) error {
				if err := scenario.PublishLines(ctx, env, eventCount, c.messageBytes, c.appendEvent); err != nil {
					return err
				}
				stats, err := scenario.Drain(ctx, env)
				if err != nil {
					return err
				}
				s.PrintValue("drain rate", scenario.NewRate(eventCount, stats.Elapsed))
				printPeakRSS(s, stats, *megabytes)
				return verifyTotals(ctx, s, env, eventCount)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}
}

// printPeakRSS reports the peak RSS beside its target: the `memory` setting plus a tenth.
func printPeakRSS(s *scenario.Session, stats testenv.RunStats, megabytes uint64) {
	s.PrintMemory("worker's peak memory", stats.PeakRSS, megabytes*1_100_000)
}
