package pipeline

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/pipeline/internal/consumer"
)

// fakeSession fails at once with err or, if err is nil, runs until it is stopped.
type fakeSession struct{ err error }

func (fakeSession) RefreshHighWatermark() {}

func (s fakeSession) Run(ctx context.Context) error {
	if s.err == nil {
		<-ctx.Done()
	}
	return s.err
}

func TestAFailedSessionRestartsSlowlyAfterADoublingDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slowStarts []bool
		newSession := func(_ consumer.Assignment, slowStart bool) session {
			slowStarts = append(slowStarts, slowStart)
			return fakeSession{err: io.EOF}
		}
		s := newSupervisor(newSession, newTestRetryPolicy, &consumer.Tuning{}, zerolog.Nop())
		for attempt := range 3 {
			start := time.Now()
			s.setAssignments(t.Context(), []consumer.Assignment{{Stream: "a"}})
			require.NoError(t, s.handleResult(<-s.results))
			require.Equal(t, minRetryDelay<<attempt, time.Since(start))
		}
		require.Equal(t, []bool{false, true, true}, slowStarts)
	})
}

func TestOnlyTheSessionWhoseAssignmentChangedIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newSession := func(consumer.Assignment, bool) session { return fakeSession{} }
		s := newSupervisor(newSession, newTestRetryPolicy, &consumer.Tuning{}, zerolog.Nop())
		defer s.stopSessions()
		s.setAssignments(t.Context(), []consumer.Assignment{{Stream: "a"}, {Stream: "b"}})
		s.setAssignments(t.Context(), []consumer.Assignment{{Stream: "a"}, {Stream: "b", MemoryBytes: 1}})
		result := <-s.results
		require.Equal(t, "b", result.stream)
		require.NoError(t, s.handleResult(result))
		select {
		case result := <-s.results:
			require.Fail(t, "an unchanged session ended", result.stream)
		case <-time.After(time.Minute):
		}
	})
}

// timingOutSession fails after timeout.
type timingOutSession struct{ timeout time.Duration }

func (timingOutSession) RefreshHighWatermark() {}

func (s timingOutSession) Run(context.Context) error {
	time.Sleep(s.timeout)
	return context.DeadlineExceeded
}

func TestAStreamWhoseSessionsKeepTimingOutIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 5 * time.Second
		newSession := func(consumer.Assignment, bool) session { return timingOutSession{timeout: timeout} }
		s := newSupervisor(newSession, newTestRetryPolicy, &consumer.Tuning{}, zerolog.Nop())
		for attempt := range 4 {
			s.setAssignments(t.Context(), []consumer.Assignment{{Stream: "stalled"}})
			time.Sleep(timeout - tickInterval)
			if faults := s.listFaults(); attempt >= 2 {
				require.ErrorContains(t, errors.Join(faults...), "stream stalled are not updated: a server does not answer")
			}
			require.NoError(t, s.handleResult(<-s.results))
		}
	})
}
