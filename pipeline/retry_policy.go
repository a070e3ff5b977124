package pipeline

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	minRetryDelay    = 10 * time.Millisecond
	maxRetryDelay    = 500 * time.Millisecond
	retryLogInterval = 10 * time.Second
	// After a failover, NATS or Redis may briefly serve stale state. So a LossError, or ErrSetup from a NATS
	// cluster, is permanent only once it has persisted for this long.
	defaultFailoverGracePeriod = 5 * time.Second
)

// retryPolicy separates transient errors from permanent ones, and logs the transient ones at a limited rate.
type retryPolicy struct {
	log                 zerolog.Logger
	failoverGracePeriod time.Duration
	isNATSClustered     func() bool

	failureCount     int
	lastLogTime      time.Time
	gracePeriodStart time.Time // zero unless the latest error is subject to failoverGracePeriod
}

func (p *retryPolicy) resetFailures() {
	p.failureCount = 0
	p.lastLogTime = time.Time{}
	p.gracePeriodStart = time.Time{}
}

// getDelay doubles with each consecutive failure, up to maxRetryDelay.
func (p *retryPolicy) getDelay() time.Duration {
	return min(maxRetryDelay, minRetryDelay<<min(8, p.failureCount))
}

// classifyError records the result of an attempt. It returns err if err is permanent, and otherwise nil.
func (p *retryPolicy) classifyError(err error) error {
	if err == nil {
		if p.failureCount > 0 {
			p.log.Info().Msg("working again")
		}
		p.resetFailures()
		return nil
	}
	_, isLoss := errors.AsType[*LossError](err)
	isSetup := errors.Is(err, ErrSetup)
	switch {
	case isPermanentRedisError(err), isSetup && !p.isNATSClustered():
		return err
	case isLoss, isSetup:
		if p.gracePeriodStart.IsZero() {
			p.gracePeriodStart = time.Now()
		}
		if time.Since(p.gracePeriodStart) >= p.failoverGracePeriod {
			return err
		}
	default:
		p.gracePeriodStart = time.Time{}
	}
	p.failureCount++
	if time.Since(p.lastLogTime) >= retryLogInterval {
		p.lastLogTime = time.Now()
		p.log.Warn().Err(err).Int("attempt", p.failureCount).Msg("trying again from the stored positions")
	}
	return nil
}

func isPermanentRedisError(err error) bool {
	return errors.Is(err, store.ErrUnsupportedServer) || errors.Is(err, store.ErrNewerFormat) ||
		redis.IsAuthError(err) || redis.IsPermissionError(err)
}
