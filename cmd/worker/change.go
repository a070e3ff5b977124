package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// changeFunc stores a change to the views, and returns the message for the user.
type changeFunc func(ctx context.Context, s *session, args []string) (message string, err error)

func newAdminClient(s *session) *admin.Client {
	d := s.deployment
	return admin.New(admin.Options{Config: d.Config, NATS: d.NATS, Redis: d.Redis, Log: d.Log})
}

// runInSession returns a RunE function that connects to the servers, calls run and prints its lines, even on an error.
func (a *app) runInSession(
	run func(ctx context.Context, s *session, args []string) (lines []string, err error),
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		config, err := a.loadConfig()
		if err != nil {
			return err
		}
		s, err := a.openSession(ctx, config)
		if err != nil {
			return err
		}
		defer s.Close()

		lines, err := run(ctx, s, args)
		for _, line := range lines {
			fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(line))
		}
		return err
	}
}

// runAndReport returns a RunE function that calls change and prints its message.
func (a *app) runAndReport(change changeFunc) func(*cobra.Command, []string) error {
	return a.runInSession(func(ctx context.Context, s *session, args []string) ([]string, error) {
		defer s.reportSlowWait(ctx, "the servers to store the change")()
		message, err := change(ctx, s, args)
		if err != nil {
			return nil, err
		}
		return []string{message}, nil
	})
}

// runAndWait is runAndReport, but also waits until the views show the change, unless no worker is running.
func (a *app) runAndWait(change changeFunc) func(*cobra.Command, []string) error {
	return a.runInSession(func(ctx context.Context, s *session, args []string) ([]string, error) {
		var message string
		isVisible, err := s.storeAndWait(ctx, func() (err error) {
			message, err = change(ctx, s, args)
			return err
		})
		if err != nil {
			return nil, err
		}
		if !isVisible {
			message += " " + noWorkerMessage
		}
		return []string{message}, nil
	})
}

const noWorkerMessage = "No worker is running, so the views will show it once one does."

// storeAndWait calls storeChange, and waits until the views show the change. It reports false if no worker is running.
func (s *session) storeAndWait(ctx context.Context, storeChange func() error) (isVisible bool, err error) {
	stopReporting := s.reportSlowWait(ctx, "the servers to store the change")
	err = s.retryAfterReconnect(ctx, storeChange)
	stopReporting()
	if err != nil {
		return false, err
	}
	switch err := s.catchUpIfPossible(ctx); {
	case errors.Is(err, errNoWorker):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("the change is stored, but the views do not show it yet: %w", err)
	}
	return true, nil
}
