package boardreads

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	exportTargetRate   = 500_000 // rows a second
	exportMemoryTarget = 128e6
	writeInterval      = 20 * time.Millisecond
	eventsPerWrite     = 100
)

// Export times `query export --csv` on an idle board, on a set, and on a board whose members keep changing ranks.
func Export(flags *pflag.FlagSet) scenario.Run {
	memberCount := flags.Int("members", 1_000_000, "members of the board and of the set")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("query export --csv of %s members", scenario.FormatCount(*memberCount))
		set := workload.View{Name: "set", Definition: fmt.Sprint("kind: set, member: user, max_members: ", 2**memberCount)}
		return s.WithServers(ctx, workload.Config("", workload.Plain, set), func(env *testenv.Env) error {
			load := dailyLoad{memberCount: *memberCount, dayCount: 1}
			if err := load.publish(ctx, env); err != nil {
				return err
			}
			if err := drainAndResetSlowLog(ctx, env); err != nil {
				return err
			}
			if err := measureExport(ctx, s, env, "board", workload.Plain.Name, *memberCount); err != nil {
				return err
			}
			if err := measureExport(ctx, s, env, "set", set.Name, *memberCount); err != nil {
				return err
			}
			if err := measureExportUnderWrites(ctx, s, env, *memberCount); err != nil {
				return err
			}
			return s.PrintSlowestCommand(ctx, env, "longest Redis command")
		})
	}
}

func measureExportUnderWrites(ctx context.Context, s *scenario.Session, env *testenv.Env, memberCount int) error {
	if _, err := scenario.StartWorker(ctx, env); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	exported := make(chan struct{})
	tasks.Go(func() error {
		defer close(exported)
		return measureExport(ctx, s, env, "board under writes", workload.Plain.Name, memberCount)
	})
	tasks.Go(func() error {
		random := rand.New(rand.NewPCG(s.Seed, 0))
		for {
			err := scenario.PublishLines(ctx, env, eventsPerWrite, messageBytes, func(dst []byte, _ int) []byte {
				return fmt.Appendf(dst, `{"user":%q,"points":%d}`,
					workload.User(random.IntN(memberCount)), random.IntN(2*maxPoints)-maxPoints)
			})
			if err != nil {
				return err
			}
			select {
			case <-exported:
				return nil
			case <-time.After(writeInterval):
			}
		}
	})
	return tasks.Wait()
}

func measureExport(
	ctx context.Context, s *scenario.Session, env *testenv.Env, label, view string, memberCount int,
) error {
	process, err := env.Spawn("query", "export", view, "--csv")
	if err != nil {
		return err
	}
	stats, err := process.WaitAndMeasure(ctx)
	if err != nil {
		return err
	}
	output, err := process.ReadLog()
	if err != nil {
		return err
	}
	if err := checkEachMemberOnce(output, memberCount); err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	rate := float64(memberCount) / stats.Elapsed.Seconds()
	s.PrintTarget(label, scenario.FormatCount(rate)+" rows/s",
		"at least "+scenario.FormatCount(exportTargetRate), rate >= exportTargetRate)
	s.PrintMemory("  peak RSS", stats.PeakRSS, exportMemoryTarget)
	return nil
}

// checkEachMemberOnce takes the CSV of a board or a set, followed by any notes.
func checkEachMemberOnce(output string, memberCount int) error {
	rowCounts := make(map[string]int, memberCount)
	for line := range strings.Lines(output) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		rowCounts[cells[min(1, len(cells)-1)]]++
	}
	for index := range memberCount {
		if member := workload.User(index); rowCounts[member] != 1 {
			return fmt.Errorf("the member %q has %d rows, expected 1", member, rowCounts[member])
		}
	}
	return nil
}
