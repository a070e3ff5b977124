// Package grouptop measures the ranking of a view's groups.
package grouptop

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	topTarget    = 10 * time.Millisecond
	messageBytes = 64 << 10
	// Every group has one user, and the last largeGroupCount of them have from 1 to largeGroupCount more.
	largeGroupCount = 20
)

// views have the same sizes, because each event has a different user.
var views = []workload.View{
	{Name: "counter", Definition: "kind: counter, by: page"},
	{Name: "set", Definition: "kind: set, member: user, by: page, max_members: 1000"},
	{Name: "distinct", Definition: "kind: distinct, member: user, by: page"},
	{Name: "presence", Definition: "kind: presence, member: user, by: page, ttl: 1h"},
}

func formatGroup(index int) string { return fmt.Sprintf("/page/%d", index) }

// Measure times `top` on a view of each kind that ranks its groups, and checks its rows.
func Measure(flags *pflag.FlagSet) scenario.Run {
	groupCount := flags.Int("groups", 100_000, "groups in each view")
	sampleCount := flags.Int("samples", 500, "reads of each view")
	return func(ctx context.Context, s *scenario.Session) error {
		if *groupCount < largeGroupCount {
			return fmt.Errorf("--groups must be at least %d", largeGroupCount)
		}
		return s.WithWorker(ctx, workload.Config("", views...), func(env *testenv.Env, worker *testenv.Process) error {
			if err := publishVisits(ctx, env, *groupCount); err != nil {
				return err
			}
			if err := scenario.WaitUntilCaughtUp(ctx, env, worker); err != nil {
				return err
			}
			s.PrintHeading("The largest 10 of %s groups, through the Go reader", scenario.FormatCount(*groupCount))
			for _, view := range views {
				latencies, err := timeTop(ctx, env.Reader, view.Name, *groupCount, *sampleCount)
				if err != nil {
					return fmt.Errorf("%s: %w", view.Name, err)
				}
				s.PrintDuration(view.Name+", p99", scenario.Percentile(latencies, 0.99), topTarget)
			}
			start := time.Now()
			if _, err := env.Reader.Groups(ctx, aggregates.Query{View: "counter", Search: "/PAGE/1"}); err != nil {
				return err
			}
			s.PrintValue("groups --search", scenario.RoundDuration(time.Since(start)))
			return s.PrintSlowestCommand(ctx, env, "longest Redis command")
		})
	}
}

func publishVisits(ctx context.Context, env *testenv.Env, groupCount int) error {
	var groups []int // of each event
	for group := range groupCount {
		for range 1 + max(0, group+1+largeGroupCount-groupCount) {
			groups = append(groups, group)
		}
	}
	return scenario.PublishLines(ctx, env, len(groups), messageBytes, func(dst []byte, index int) []byte {
		return fmt.Appendf(dst, `{"user":%q,"page":%q}`, workload.User(index), formatGroup(groups[index]))
	})
}

func timeTop(
	ctx context.Context, reader *aggregates.Reader, view string, groupCount, sampleCount int,
) ([]time.Duration, error) {
	latencies := make([]time.Duration, sampleCount)
	for i := range latencies {
		start := time.Now()
		ranking, err := reader.Top(ctx, aggregates.Query{View: view})
		latencies[i] = time.Since(start)
		if err != nil {
			return nil, err
		}
		if err := checkRanking(ranking, groupCount); err != nil {
			return nil, err
		}
	}
	return latencies, nil
}

func checkRanking(ranking *aggregates.Ranking, groupCount int) error {
	if ranking.Total != int64(groupCount) || len(ranking.Entries) != 10 {
		return fmt.Errorf("got %d of %d groups, expected 10 of %d", len(ranking.Entries), ranking.Total, groupCount)
	}
	for i, entry := range ranking.Entries {
		actual := fmt.Sprint(entry.Member, "=", entry.Score)
		if expected := fmt.Sprint(formatGroup(groupCount-1-i), "=", largeGroupCount+1-i); actual != expected {
			return fmt.Errorf("row %d is %s, expected %s", i+1, actual, expected)
		}
	}
	return nil
}
