package measure

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Submit times requests to a capped counter that has room for half of them.
// Each is sent when due, whether or not the one before has been answered.
func Submit(flags *pflag.FlagSet) scenario.Run {
	rate := flags.Int("rate", 1000, "requests a second")
	duration := flags.Duration("duration", 20*time.Second, "how long they go on")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("submit at %s requests/s for %v", scenario.FormatCount(*rate), *duration)
		times := make([]time.Duration, max(2, int(float64(*rate)*duration.Seconds())))
		limit := int64(len(times) / 2)
		return s.WithWorker(ctx, scenario.NewCapConfig(limit), func(env *testenv.Env, _ *testenv.Process) error {
			var granted atomic.Int64
			requests, ctx := errgroup.WithContext(ctx)
			start := time.Now()
			for i := range times {
				if testenv.Sleep(ctx, time.Until(start.Add(time.Duration(i)*time.Second/time.Duration(*rate)))) != nil {
					break
				}
				requests.Go(func() error {
					sentAt := time.Now()
					result, err := scenario.Submit(ctx, env, int64(i))
					times[i] = time.Since(sentAt)
					if result.Granted {
						granted.Add(1)
					}
					return err
				})
			}
			if err := requests.Wait(); err != nil {
				return err
			}
			if granted.Load() != limit {
				return fmt.Errorf("wrong answer: %d were granted under a cap of %d", granted.Load(), limit)
			}
			printLatency(s, "request to result", times, 10*time.Millisecond)
			s.PrintValue("granted", fmt.Sprint("exactly the cap of ", limit))
			return nil
		})
	}
}
