package scenario

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// StartWorker starts a worker and returns once the views have caught up.
func StartWorker(ctx context.Context, env *testenv.Env, args ...string) (*testenv.Process, error) {
	worker, err := env.Spawn("worker", append([]string{"run"}, args...)...)
	if err != nil {
		return nil, err
	}
	return worker, WaitUntilCaughtUp(ctx, env, worker)
}

// WaitUntilCaughtUp waits until everything published is visible. It fails if a worker exits first.
func WaitUntilCaughtUp(ctx context.Context, env *testenv.Env, workers ...*testenv.Process) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for _, worker := range workers {
		go func() {
			_ = worker.Wait(ctx)
			if ctx.Err() == nil {
				cancel(worker.CheckRunning())
			}
		}()
	}
	waitCtx, stop := context.WithTimeout(ctx, 10*time.Minute)
	defer stop()
	return testenv.WaitUntil(ctx, "the views to catch up", func() error { return env.Reader.Wait(waitCtx) })
}

// Drain times a whole worker process that exits at the stream's end.
func Drain(ctx context.Context, env *testenv.Env) (testenv.RunStats, error) {
	return env.Measure(ctx, "worker", "run", "--until-caught-up")
}
