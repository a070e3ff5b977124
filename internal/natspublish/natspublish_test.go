package natspublish

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLeadingInvalidOrArrayEventsGetSeparateMessages(t *testing.T) {
	batch := Batch{First: 10}
	for _, event := range []string{`{"a":`, `[1]`, `{"a":1}`, `[2]`} {
		batch.Add([]byte(event))
	}
	for _, expected := range []string{`{"a":`, `[[1]]`, "{\"a\":1}\n[2]\n"} {
		body, end := batch.NextMessage()
		assert.Equal(t, expected, string(body))
		batch = batch.SliceFrom(end)
	}
	assert.Equal(t, Batch{First: 14}, batch)
}

func TestFindTargetRejectsInvalidSubjects(t *testing.T) {
	for _, subject := range []string{"", "a..b", "a.*", "a.>", "a b"} {
		_, err := FindTarget(t.Context(), nil, subject, 0)
		require.ErrorIs(t, err, ErrSubject, subject)
	}
}

func TestRetryRepeatsOnlyTransientFailures(t *testing.T) {
	for name, test := range map[string]struct {
		firstError, expectedError error
		expectedAttempts          int
	}{
		"transient": {nats.ErrTimeout, nil, 2},
		"permanent": {nats.ErrAuthorization, nats.ErrAuthorization, 1},
		"full":      {&jetstream.APIError{ErrorCode: codeStorageFull}, ErrFull, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			target := Target{retryTimeout: time.Minute}
			attemptCount := 0
			err := target.Retry(t.Context(), func(context.Context) error {
				attemptCount++
				if attemptCount == 1 {
					return test.firstError
				}
				return nil
			})
			require.ErrorIs(t, err, test.expectedError, name)
			assert.Equal(t, test.expectedAttempts, attemptCount, name)
		})
	}
}

func TestRetryStopsAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := Target{retryTimeout: time.Minute}
		start := time.Now()
		err := target.Retry(t.Context(), func(context.Context) error { return nats.ErrNoResponders })
		require.ErrorIs(t, err, ErrUnavailable)
		require.ErrorIs(t, err, nats.ErrNoResponders)
		assert.WithinRange(t, time.Now(), start.Add(time.Minute), start.Add(time.Minute+maxRetryDelay))
	})
}
