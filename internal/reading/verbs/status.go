package verbs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/aggregates"
)

// ErrLagging means that the lag of the views exceeds max-lag.
var ErrLagging = errors.New("the views are behind")

// ErrWaitTimeout means that the timeout of wait expired.
var ErrWaitTimeout = errors.New("the views did not catch up")

func readStatus(ctx context.Context, reader *aggregates.Reader, request Request) (*aggregates.Status, error) {
	if request.Wait {
		if err := waitForViews(ctx, reader, request.waitTimeout); err != nil {
			return nil, err
		}
	}
	status, err := reader.Status(ctx, request.Query)
	if err != nil {
		return nil, err
	}
	if request.maxLag == nil {
		return status, nil
	}
	return status, checkLag(status, *request.maxLag)
}

// waitForViews waits without a limit if timeout is 0.
func waitForViews(ctx context.Context, reader *aggregates.Reader, timeout time.Duration) error {
	if timeout == 0 {
		return reader.Wait(ctx)
	}
	deadline := time.Now().Add(timeout)
	waitCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := reader.Wait(waitCtx)
	// The socket has the same deadline, and may report it before waitCtx does.
	if err != nil && !time.Now().Before(deadline) && ctx.Err() == nil {
		return fmt.Errorf("%w within %v; `query status` shows whether a worker is running", ErrWaitTimeout, timeout)
	}
	return err
}

func checkLag(status *aggregates.Status, maxLag time.Duration) error {
	lag := time.Duration(status.LagSeconds * float64(time.Second))
	switch {
	case status.AsOf == nil:
		return fmt.Errorf("%w: they have not caught up with the stream yet", ErrLagging)
	case lag > maxLag:
		return fmt.Errorf("%w by %v, more than the %v allowed", ErrLagging, lag.Round(time.Millisecond), maxLag)
	}
	return nil
}
