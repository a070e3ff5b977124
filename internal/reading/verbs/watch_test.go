package verbs_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

func findVerb(t *testing.T, name string) *verbs.Verb {
	t.Helper()
	verb, err := verbs.Find(name)
	require.NoError(t, err)
	return verb
}

func TestPollIgnoresFieldsThatFollowTheClock(t *testing.T) {
	var result verbs.Result
	var readErr error
	poller := verbs.NewPoller(findVerb(t, "top"), func(context.Context) (verbs.Result, error) { return result, readErr })
	pollRanking := func(total, asOf int64, notes ...string) verbs.Update {
		result = &aggregates.Ranking{Total: total, Meta: aggregates.Meta{AsOf: new(time.Unix(asOf, 0)), Notes: notes}}
		return poller.Poll(t.Context())
	}

	assert.True(t, pollRanking(1, 1).Changed)
	update := pollRanking(1, 2)
	assert.False(t, update.Changed)
	assert.EqualValues(t, 2, update.Result.GetMeta().AsOf.Unix())
	assert.True(t, pollRanking(2, 2).Changed)
	assert.True(t, pollRanking(2, 2, "11s ago").Changed)
	assert.False(t, pollRanking(2, 2, "12s ago").Changed)
	poller.Reset()
	assert.True(t, pollRanking(2, 2, "12s ago").Changed)

	result = nil
	readErr = errors.New("connection refused")
	assert.True(t, poller.Poll(t.Context()).Changed)
	assert.False(t, poller.Poll(t.Context()).Changed)
}

func TestWaitBacksOffAfterASlowRead(t *testing.T) {
	for _, c := range []struct {
		verb                        string
		readDuration, expectedDelay time.Duration
	}{
		{"top", time.Millisecond, 250 * time.Millisecond},
		{"status", time.Millisecond, time.Second},
		{"top", 200 * time.Millisecond, 2 * time.Second},
		{"top", 5 * time.Second, verbs.ReadTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			poller := verbs.NewPoller(findVerb(t, c.verb), func(context.Context) (verbs.Result, error) {
				time.Sleep(c.readDuration)
				return &aggregates.Ranking{}, nil
			})
			poller.Poll(t.Context())
			start := time.Now()
			poller.Wait(t.Context())
			assert.Equal(t, c.expectedDelay, time.Since(start), c)
		})
	}
}

func TestPollTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poller := verbs.NewPoller(findVerb(t, "top"), func(ctx context.Context) (verbs.Result, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		start := time.Now()
		assert.ErrorIs(t, poller.Poll(t.Context()).Err, context.DeadlineExceeded)
		assert.Equal(t, verbs.ReadTimeout, time.Since(start))
	})
}
