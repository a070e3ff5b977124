package pipeline

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
)

func newTestRetryPolicy(log zerolog.Logger) *retryPolicy {
	isClustered := func() bool { return false }
	return &retryPolicy{log: log, failoverGracePeriod: defaultFailoverGracePeriod, isNATSClustered: isClustered}
}

func TestALossIsPermanentOnlyAfterAnUninterruptedGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := newTestRetryPolicy(zerolog.Nop())
		loss := &LossError{Stream: "events"}
		require.NoError(t, policy.classifyError(loss))
		time.Sleep(defaultFailoverGracePeriod)
		require.NoError(t, policy.classifyError(io.EOF))
		require.NoError(t, policy.classifyError(loss), "another error restarts the grace period")
		time.Sleep(defaultFailoverGracePeriod)
		require.ErrorIs(t, policy.classifyError(loss), loss)
	})
}

func TestASetupErrorIsRetriedOnlyOnACluster(t *testing.T) {
	policy := newTestRetryPolicy(zerolog.Nop())
	require.ErrorIs(t, policy.classifyError(ErrSetup), ErrSetup)
	policy.isNATSClustered = func() bool { return true }
	require.NoError(t, policy.classifyError(ErrSetup))
	require.ErrorIs(t, policy.classifyError(store.ErrNewerFormat), store.ErrNewerFormat)
}

func TestTransientErrorsAreLoggedAtALimitedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		policy := newTestRetryPolicy(zerolog.New(&output))
		for range 25 {
			require.NoError(t, policy.classifyError(io.EOF))
			time.Sleep(retryLogInterval / 10)
		}
		require.Equal(t, 3, strings.Count(output.String(), "trying again"))
		require.Equal(t, maxRetryDelay, policy.getDelay())
	})
}
