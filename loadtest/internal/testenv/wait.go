package testenv

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// waitTimeout is how long WaitUntil retries.
const waitTimeout = 2 * time.Minute

// WaitUntil calls attempt until it succeeds. On timeout it returns the last error.
func WaitUntil(ctx context.Context, description string, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if sleepErr := Sleep(ctx, 20*time.Millisecond); sleepErr != nil {
			return fmt.Errorf("waiting for %s: %w", description, errors.Join(sleepErr, err))
		}
	}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// RetryRequest is WaitUntil for a request that may never be answered: each attempt times out after two seconds.
func RetryRequest(ctx context.Context, description string, attempt func(context.Context) error) error {
	return WaitUntil(ctx, description, func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return attempt(ctx)
	})
}
