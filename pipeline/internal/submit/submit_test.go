package submit

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
)

func TestAnUncountedSubmissionFailsAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := NewServer(nil, nil, nil, nil)
		server.SetCatalog(&store.Catalog{})
		go server.Run(t.Context())
		errs := make(chan error, 1)
		deadline := time.Now().Add(time.Second)
		server.pendingSlots <- struct{}{}
		server.published <- &submission{reply: func(_ Receipt, err error) { errs <- err }, deadline: deadline}
		require.True(t, server.NotifyCommit())

		require.Equal(t, errNotCounted.Error(), (<-errs).Error())
		require.WithinRange(t, time.Now(), deadline, deadline.Add(pollInterval))
		synctest.Wait()
		require.False(t, server.NotifyCommit())
	})
}

func TestARequestPastThePendingLimitIsRejectedAtOnce(t *testing.T) {
	server := NewServer(nil, nil, nil, nil)
	for range maxPendingCount {
		server.pendingSlots <- struct{}{}
	}
	_, err := server.Submit(t.Context(), []byte("{}"), nil)
	require.ErrorContains(t, err, "too many requests")
}
