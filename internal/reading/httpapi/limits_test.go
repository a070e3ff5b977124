package httpapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

// These tests run on synctest's clock, which also fails a test that leaks a goroutine.

// fakeAccess executes every request with a function instead of Redis.
type fakeAccess func(verbs.Request) verbs.Result

func (fakeAccess) parseRequest(path, query string) (verbs.Request, error) {
	return fullAccess{}.parseRequest(path, query)
}

func (f fakeAccess) execute(_ context.Context, request verbs.Request) (verbs.Result, error) {
	return f(request), nil
}

// newSizedResult returns a result whose JSON has slightly more than request.Limit × 10 bytes.
func newSizedResult(request verbs.Request) verbs.Result {
	return &aggregates.GroupList{Groups: []string{strings.Repeat("x", 10*request.Limit)}}
}

// fakeClient is a response writer. A stalled one blocks the write of each event's data until the write deadline.
type fakeClient struct {
	isStalled    bool
	blockedBytes *atomic.Int64
	deadline     time.Time

	mutex    sync.Mutex
	received strings.Builder
}

func (*fakeClient) Header() http.Header { return http.Header{} }
func (*fakeClient) WriteHeader(int)     {}
func (*fakeClient) Flush()              {}

func (c *fakeClient) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func (c *fakeClient) Write(chunk []byte) (int, error) {
	if c.isStalled && chunk[0] == '{' {
		c.blockedBytes.Add(int64(len(chunk)))
		defer c.blockedBytes.Add(-int64(len(chunk)))
		time.Sleep(time.Until(c.deadline))
		return 0, os.ErrDeadlineExceeded
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.received.Write(chunk)
}

func (c *fakeClient) count(text string) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return strings.Count(c.received.String(), text)
}

// startStream serves read to client until the test ends. The returned channel is closed when the stream ends.
func startStream(t *testing.T, a *api, client *fakeClient, read string) <-chan struct{} {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/watch?read="+read, nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, a.serveWatch(client, request))
	}()
	t.Cleanup(func() { <-done })
	synctest.Wait()
	return done
}

func TestStalledWatchersHoldBoundedBytesAndDoNotDelaySmallResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stalledCount = 12
		small := limits{maxWatchesPerStream: 1, maxResultBytes: 200_000, maxBufferedBytes: 350_000}
		a := newAPI(fakeAccess(newSizedResult), small, nil)
		var blockedBytes atomic.Int64
		var streams []<-chan struct{}
		for range stalledCount {
			stalled := &fakeClient{isStalled: true, blockedBytes: &blockedBytes}
			streams = append(streams, startStream(t, a, stalled, "top/a?limit=10000"))
		}
		time.Sleep(time.Second)
		assert.InDelta(t, 300_000, blockedBytes.Load(), 1_000, "three events fit in the budget")

		smallClient := &fakeClient{}
		startStream(t, a, smallClient, "top/a?limit=10")
		assert.Equal(t, 1, smallClient.count("data: "))
		largeClient := &fakeClient{}
		startStream(t, a, largeClient, "top/a?limit=10000")
		assert.Zero(t, largeClient.count("data: "))

		for range stalledCount / 3 * writeTimeout / time.Second {
			time.Sleep(time.Second)
			require.LessOrEqual(t, blockedBytes.Load(), small.maxBufferedBytes)
		}
		for _, done := range streams {
			select {
			case <-done:
			default:
				assert.Fail(t, "a stalled stream is still open")
			}
		}
		assert.Equal(t, 1, largeClient.count("data: "), "a discarded event is sent once there is budget")
	})
}

func TestIdleStreamSendsKeepAlivesAndEndsOnShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shutdown := make(chan struct{})
		client := &fakeClient{}
		done := startStream(t, newAPI(fakeAccess(newSizedResult), fullLimits, shutdown), client, "top/a")
		time.Sleep(2*keepAliveInterval + time.Second)
		assert.Equal(t, 1, client.count("data: "))
		assert.Equal(t, 2, client.count(": waiting\n\n"))
		close(shutdown)
		<-done
	})
}

func TestOversizedResultIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small := publicLimits
		small.maxResultBytes = 1_000
		a := newAPI(fakeAccess(newSizedResult), small, nil)
		err := a.serveRead(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/top/a?limit=100", nil))
		assert.ErrorContains(t, err, "the maximum is 1000")

		client := &fakeClient{}
		startStream(t, a, client, "top/a?limit=100")
		assert.Equal(t, 1, client.count(`"failure":{"code":"usage"`))
	})
}

func TestPublicRequestsOverTheLimitAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(fakeAccess(func(request verbs.Request) verbs.Result {
			time.Sleep(time.Second)
			return newSizedResult(request)
		}), publicLimits, nil)
		serve := func() error {
			return a.serveRead(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/top/a", nil))
		}
		var requests sync.WaitGroup
		for range publicLimits.maxRequests {
			requests.Go(func() { assert.NoError(t, serve()) })
		}
		synctest.Wait()
		start := time.Now()
		assert.ErrorIs(t, serve(), errTooManyRequests)
		assert.Zero(t, time.Since(start))
		requests.Wait()
		assert.NoError(t, serve())
	})
}
