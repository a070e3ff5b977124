package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/pipeline/internal/consumer"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// minStableDuration is how long a session must run to count as recovered from the error that ended the one before.
const minStableDuration = 2 * time.Second

// maxTimeoutDuration is the longest that a session takes to fail when a server does not answer.
const maxTimeoutDuration = 10 * time.Second

// session is the part of *consumer.Session that a supervisor uses.
type session interface {
	Run(ctx context.Context) error
	RefreshHighWatermark()
}

// supervisor keeps one session running for each assignment. Its owner receives from results, and passes each
// value to handleResult. It is not safe for concurrent use.
type supervisor struct {
	newSession     func(assignment consumer.Assignment, slowStart bool) session
	newRetryPolicy func(zerolog.Logger) *retryPolicy
	tuning         *consumer.Tuning
	log            zerolog.Logger

	results       chan sessionResult
	sessions      map[string]*runningSession  // by stream
	retryPolicies map[string]*retryPolicy     // by stream
	failures      map[string]*sessionFailures // by stream, until a session is stable
	isStandby     bool
}

type runningSession struct {
	session    session
	assignment consumer.Assignment
	cancel     context.CancelFunc
	startTime  time.Time
}

// sessionFailures is a run of one stream's sessions that failed.
type sessionFailures struct {
	run failureRun
	// stableDuration is how long the next session must run to end the run.
	// It exceeds the duration of the last one, which may have waited for a timeout.
	stableDuration time.Duration
}

type sessionResult struct {
	stream   string
	err      error
	duration time.Duration
}

func newSupervisor(
	newSession func(assignment consumer.Assignment, slowStart bool) session,
	newRetryPolicy func(zerolog.Logger) *retryPolicy,
	tuning *consumer.Tuning,
	log zerolog.Logger,
) *supervisor {
	return &supervisor{
		newSession:     newSession,
		newRetryPolicy: newRetryPolicy,
		tuning:         tuning,
		log:            log,
		results:        make(chan sessionResult),
		sessions:       map[string]*runningSession{},
		retryPolicies:  map[string]*retryPolicy{},
		failures:       map[string]*sessionFailures{},
	}
}

// setAssignments stops the sessions whose assignment has changed, and starts one for each stream that has none.
// A stream's next session starts only after handleResult has seen the end of the previous one.
func (s *supervisor) setAssignments(ctx context.Context, assignments []consumer.Assignment) {
	wasStandby := s.isStandby
	s.isStandby = len(assignments) == 0
	if s.isStandby && !wasStandby {
		s.log.Info().Msg("standing by")
	}
	for _, running := range s.sessions {
		isUnchanged := func(assignment consumer.Assignment) bool {
			return isSameAssignment(assignment, running.assignment)
		}
		if !slices.ContainsFunc(assignments, isUnchanged) {
			running.cancel()
		}
	}
	for _, assignment := range assignments {
		if s.sessions[assignment.Stream] == nil {
			s.startSession(ctx, assignment, wasStandby)
		}
	}
}

func (s *supervisor) startSession(ctx context.Context, assignment consumer.Assignment, isTakeover bool) {
	stream := assignment.Stream
	retry := s.retryPolicies[stream]
	if retry == nil {
		retry = s.newRetryPolicy(s.log.With().Str("stream", stream).Logger())
		s.retryPolicies[stream] = retry
	}
	retryDelay := retry.getDelay()
	ctx, cancel := context.WithCancel(ctx)
	started := s.newSession(assignment, retry.failureCount > 0 || isTakeover)
	s.sessions[stream] = &runningSession{session: started, assignment: assignment, cancel: cancel, startTime: time.Now()}
	go func() {
		defer cancel()
		start := time.Now()
		err := started.Run(ctx)
		duration := time.Since(start)
		if err != nil && duration < minStableDuration {
			time.Sleep(retryDelay)
		}
		s.results <- sessionResult{stream: stream, err: err, duration: duration}
	}()
}

// handleResult returns the session's error if it is permanent.
func (s *supervisor) handleResult(result sessionResult) error {
	delete(s.sessions, result.stream)
	retry := s.retryPolicies[result.stream]
	if result.duration > minStableDuration+source.HeartbeatTimeout {
		retry.resetFailures()
	}
	if redis.IsOOMError(result.err) {
		s.tuning.IncreaseOOMBackoff()
	}
	if result.err == nil {
		return nil
	}
	if s.failures[result.stream] == nil {
		s.failures[result.stream] = &sessionFailures{}
	}
	failures := s.failures[result.stream]
	failures.run.recordResult(result.err)
	failures.stableDuration = minStableDuration
	if result.duration <= maxTimeoutDuration {
		failures.stableDuration += result.duration
	}
	return retry.classifyError(result.err)
}

// listFaults returns the error of each stream whose sessions keep failing. Call it after setAssignments.
func (s *supervisor) listFaults() []error {
	var faults []error
	for _, stream := range slices.Sorted(maps.Keys(s.failures)) {
		running := s.sessions[stream]
		if running == nil || time.Since(running.startTime) > s.failures[stream].stableDuration {
			delete(s.failures, stream)
		} else if err := s.failures[stream].run.getPersistentError(); err != nil {
			faults = append(faults, fmt.Errorf("the views of the stream %s are not updated: %w", stream, addRemedy(err)))
		}
	}
	return faults
}

func (s *supervisor) refreshHighWatermarks() {
	for _, running := range s.sessions {
		running.session.RefreshHighWatermark()
	}
}

// stopSessions returns once every session has ended.
func (s *supervisor) stopSessions() {
	for _, running := range s.sessions {
		running.cancel()
	}
	for len(s.sessions) > 0 {
		result := <-s.results
		delete(s.sessions, result.stream)
	}
}
