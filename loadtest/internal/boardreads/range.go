// Package boardreads measures the reads that visit every member of a board: a range, retention and an export.
package boardreads

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	rangeTarget  = 2 * time.Second
	messageBytes = 256 << 10
	maxPoints    = 50_000
	sampleCount  = 3
)

var firstDay = time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)

func formatDay(index int) string { return firstDay.AddDate(0, 0, index).Format(time.DateOnly) }

// getPoints returns a member's points on a day, which differ widely between members and between days.
func getPoints(member, day int) int64 { return 1 + (int64(member)*7919+int64(day)*104_729)%maxPoints }

// dailyLoad is one event for each member on each day.
type dailyLoad struct{ memberCount, dayCount int }

func declareDailyLoad(flags *pflag.FlagSet, memberCount int) *dailyLoad {
	load := &dailyLoad{}
	flags.IntVar(&load.memberCount, "members", memberCount, "members on each day")
	flags.IntVar(&load.dayCount, "days", 30, "days in the range")
	return load
}

func (l *dailyLoad) publish(ctx context.Context, env *testenv.Env) error {
	return scenario.PublishLines(ctx, env, l.memberCount*l.dayCount, messageBytes, func(dst []byte, index int) []byte {
		member, day := index%l.memberCount, index/l.memberCount
		return fmt.Appendf(dst, `{"time":%q,"user":%q,"points":%d}`,
			formatDay(day), workload.User(member), getPoints(member, day))
	})
}

// measureRead fills a view, and reports the median time of read and the longest Redis command that it caused.
func (l *dailyLoad) measureRead(
	ctx context.Context, s *scenario.Session, view workload.View, read func(*aggregates.Reader, aggregates.Query) error,
) error {
	return s.WithServers(ctx, workload.Config(workload.Timed, view), func(env *testenv.Env) error {
		if err := l.publish(ctx, env); err != nil {
			return err
		}
		if err := drainAndResetSlowLog(ctx, env); err != nil {
			return err
		}
		durations := make([]time.Duration, sampleCount)
		for i := range durations {
			start := time.Now()
			q := aggregates.Query{View: view.Name, From: formatDay(0), To: formatDay(l.dayCount)}
			if err := read(env.Reader, q); err != nil {
				return err
			}
			durations[i] = time.Since(start)
		}
		s.PrintDuration("median of "+fmt.Sprint(sampleCount), scenario.Percentile(durations, 0.5), rangeTarget)
		return s.PrintSlowestCommand(ctx, env, "longest Redis command")
	})
}

func drainAndResetSlowLog(ctx context.Context, env *testenv.Env) error {
	if _, err := scenario.Drain(ctx, env); err != nil {
		return err
	}
	_, err := env.RedisNodes[0].TakeSlowestCommand(ctx)
	return err
}

// Range times `top` over a range of daily boards, and checks its scores.
func Range(flags *pflag.FlagSet) scenario.Run {
	load := declareDailyLoad(flags, 100_000)
	options := flags.String("options", "ties: shared", "further settings of the leaderboard, which must keep its sums")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("top over %d daily boards of %s members, with %s",
			load.dayCount, scenario.FormatCount(load.memberCount), *options)
		sums := make([]int64, load.memberCount)
		for member := range sums {
			for day := range load.dayCount {
				sums[member] += getPoints(member, day)
			}
		}
		slices.Sort(sums)
		view := workload.View{Name: "daily", Definition: workload.Plain.Definition + ", periods: [day], " + *options}
		return load.measureRead(ctx, s, view, func(reader *aggregates.Reader, q aggregates.Query) error {
			ranking, err := reader.Top(ctx, q)
			if err != nil {
				return err
			}
			if ranking.Total != int64(len(sums)) {
				return fmt.Errorf("total: got %d, expected %d", ranking.Total, len(sums))
			}
			for i, entry := range ranking.Entries {
				if expected := fmt.Sprint(sums[len(sums)-1-i]); entry.Score.String() != expected {
					return fmt.Errorf("the score in row %d: got %s, expected %s", i+1, entry.Score, expected)
				}
			}
			return nil
		})
	}
}

// Retention times `retention` over daily sets, and checks its first cohort.
func Retention(flags *pflag.FlagSet) scenario.Run {
	load := declareDailyLoad(flags, 50_000)
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("retention over %d daily sets of %s members", load.dayCount, scenario.FormatCount(load.memberCount))
		definition := fmt.Sprint("kind: set, member: user, periods: [day], max_members: ", 2*load.memberCount)
		view := workload.View{Name: "active", Definition: definition}
		return load.measureRead(ctx, s, view, func(reader *aggregates.Reader, q aggregates.Query) error {
			retention, err := reader.Retention(ctx, q)
			if err != nil {
				return err
			}
			actual := append([]int64{retention.Cohorts[0].Size}, retention.Cohorts[0].Returned...)
			if !slices.Equal(actual, slices.Repeat([]int64{int64(load.memberCount)}, load.dayCount)) {
				return fmt.Errorf("the first cohort: got %v, expected %d on each day", actual, load.memberCount)
			}
			return nil
		})
	}
}
