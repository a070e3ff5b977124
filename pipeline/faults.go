package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	// minFaultDuration is how long attempts must keep failing before the status reports their error.
	minFaultDuration = 500 * time.Millisecond
	reportTimeout    = 500 * time.Millisecond

	// exitReporter owns the warning about the last worker that exited with an error.
	exitReporter   = "exit"
	exitWarningTTL = 7 * 24 * time.Hour

	replacedConfigWarning = "a worker's configuration file differs from the one last applied, which all workers " +
		"follow: restart the workers with the intended file"
)

// failureRun is a run of consecutive failed attempts. The zero value has none.
type failureRun struct {
	lastError error
	startTime time.Time
	duration  time.Duration
}

// recordResult extends the run, or ends it if err is nil.
func (r *failureRun) recordResult(err error) {
	if r.lastError == nil {
		r.startTime = time.Now()
	}
	r.lastError = err
	r.duration = time.Since(r.startTime)
}

// getPersistentError returns the last error if the run has lasted minFaultDuration, and otherwise nil.
func (r *failureRun) getPersistentError() error {
	if r.duration < minFaultDuration {
		return nil
	}
	return r.lastError
}

// addRemedy wraps err with the server that caused it and the operator's remedy, if they are known.
func addRemedy(err error) error {
	_, isRedisError := errors.AsType[redis.Error](err)
	_, isNATSError := errors.AsType[jetstream.JetStreamError](err)
	_, isNetworkError := errors.AsType[*net.OpError](err) // the NATS client returns none
	switch {
	case isNetworkError:
		return fmt.Errorf("the Redis server is unreachable; check that it is running (%w)", err)
	case redis.IsOOMError(err):
		return fmt.Errorf("the Redis server is full, and counting resumes once enough data has expired; "+
			"raise maxmemory, shorten keep or id_horizon, or drop a view (%w)", err)
	case store.IsCorrupt(err):
		return fmt.Errorf("the Redis server has corrupt data; restore it from a backup (%w)", err)
	case isRedisError:
		return fmt.Errorf("the Redis server refuses a command; check its log and replication state (%w)", err)
	case errors.Is(err, nats.ErrDisconnected):
		return fmt.Errorf("the NATS server is unreachable; check that it is running (%w)", err)
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("a server does not answer; check that the stream has a leader in NATS, "+
			"and the load of Redis (%w)", err)
	case isNATSError:
		return fmt.Errorf("the NATS server refuses a request; "+
			"check the limits of the stream and the account, such as max_consumers (%w)", err)
	default:
		return err
	}
}

// warningReporter stores one worker's warnings in Redis, from where the status reads them.
// It ignores errors: the warnings expire with the lease, and each tick reports them again.
type warningReporter struct {
	db       *store.Store
	workerID string

	hasStoredWarnings     bool
	hasClearedExitWarning bool
}

func (r *warningReporter) reportWarnings(ctx context.Context, warnings []string) {
	if len(warnings) == 0 && !r.hasStoredWarnings {
		return
	}
	r.hasStoredWarnings = len(warnings) > 0
	r.recordWarnings(ctx, r.workerID, warnings, leaseDuration)
}

// reportExit stores cause until a worker next completes its first tick.
func (r *warningReporter) reportExit(ctx context.Context, cause error) {
	if cause != nil && !isPermanentRedisError(cause) {
		r.recordWarnings(ctx, exitReporter, []string{"a worker exited: " + cause.Error()}, exitWarningTTL)
	}
}

func (r *warningReporter) clearExitWarning(ctx context.Context) {
	if !r.hasClearedExitWarning {
		r.hasClearedExitWarning = r.recordWarnings(ctx, exitReporter, nil, 0)
	}
}

func (r *warningReporter) recordWarnings(
	ctx context.Context, reporter string, warnings []string, ttl time.Duration,
) (isRecorded bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	return r.db.RecordWarnings(ctx, reporter, warnings, ttl) == nil
}
