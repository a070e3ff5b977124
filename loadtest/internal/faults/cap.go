package faults

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Cap has many submitters ask for twice what a cap allows, while workers are killed.
func Cap(flags *pflag.FlagSet) scenario.Run {
	limit := flags.Int64("cap", 1000, "max_total of the counter")
	submitters := flags.Int("submitters", 64, "concurrent submitters")
	kills := flags.Int64("kills", 6, "workers to kill before the cap is reached, or as it is")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("%d submitters against a cap of %d, with %d workers killed", *submitters, *limit, *kills)
		return s.WithServers(ctx, scenario.NewCapConfig(*limit), func(env *testenv.Env) error {
			capTest := capTest{env: env, workers: &workerPool{env: env}, limit: *limit, kills: *kills}
			if err := capTest.workers.startWorkers(ctx, 2); err != nil {
				return err
			}
			if err := capTest.run(ctx, *submitters); err != nil {
				return err
			}
			if err := capTest.workers.addLogs(capTest.workers.waitUntilSettled(ctx)); err != nil {
				return err
			}
			stored, err := capTest.readTotal(ctx)
			if err != nil {
				return err
			}
			if granted := capTest.granted.Load(); granted != *limit || stored != *limit {
				return fmt.Errorf(
					"wrong answer: %d were granted and %d are stored, under a cap of %d",
					granted,
					stored,
					*limit,
				)
			}
			s.PrintTarget("granted", capTest.granted.Load(), fmt.Sprint("exactly ", *limit), true)
			s.PrintTarget(
				fmt.Sprintf("most that a reader saw, in %s reads", scenario.FormatCount(capTest.readCount)),
				capTest.maxTotal,
				fmt.Sprint("at most ", *limit),
				true,
			)
			s.PrintValue("results that were replays", capTest.replays.Load())
			return nil
		})
	}
}

type capTest struct {
	env          *testenv.Env
	workers      *workerPool
	limit, kills int64

	lastID, answered, granted, replays atomic.Int64
	readCount, maxTotal                int64 // the reader's
}

func (s *capTest) run(ctx context.Context, submitters int) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for range submitters {
		tasks.Go(func() error { return s.submitRequests(ctx) })
	}
	tasks.Go(func() error {
		for s.answered.Load() < 2*s.limit {
			if _, err := s.readTotal(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

// submitRequests submits one request at a time, and retries with the same id until it has a result.
func (s *capTest) submitRequests(ctx context.Context) error {
	for id := s.lastID.Add(1); id <= 2*s.limit; id = s.lastID.Add(1) {
		if s.kills > 0 && id <= s.limit && id*s.kills/s.limit != (id-1)*s.kills/s.limit {
			if err := s.workers.killHolder(ctx, 0); err != nil {
				return err
			}
		}
		var result scenario.SubmitResult
		if err := testenv.WaitUntil(ctx, "a submit result", func() (err error) {
			result, err = scenario.Submit(ctx, s.env, id)
			return err
		}); err != nil {
			return err
		}
		if result.Granted {
			s.granted.Add(1)
		}
		if result.Replay {
			s.replays.Add(1)
		}
		s.answered.Add(1)
	}
	return nil
}

// readTotal reads the total, and fails if it is over the cap.
func (s *capTest) readTotal(ctx context.Context) (int64, error) {
	count, err := s.env.Reader.Count(ctx, aggregates.Query{View: scenario.CapView})
	if err != nil {
		return 0, err
	}
	total := int64(count.Total.Float64())
	s.readCount++
	s.maxTotal = max(s.maxTotal, total)
	if total > s.limit {
		return 0, fmt.Errorf("wrong answer: a reader saw %d under a cap of %d", total, s.limit)
	}
	return total, testenv.Sleep(ctx, 200*time.Microsecond)
}
