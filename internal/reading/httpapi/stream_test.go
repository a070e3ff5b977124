package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// newEventReader returns a function that waits for a stream's next event.
func newEventReader(t *testing.T, response testResponse) (next func() (name, data string)) {
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	lines := bufio.NewScanner(response.Body)
	return func() (name, data string) {
		for lines.Scan() {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "event":
				name = value
			case "data":
				return name, value
			}
		}
		require.FailNow(t, "the stream ended", "%v", lines.Err())
		return "", ""
	}
}

func TestAStreamFollowsOneRead(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	url, stop := testviews.Serve(t, views.Reader, httpapi.Options{})
	response := get(t, url+"/v1/rank/points?member=zed", "Accept", "text/event-stream")
	next := newEventReader(t, response)

	name, data := next()
	assert.Equal(t, "failure", name)
	assert.Contains(t, data, `"code":"no_member"`)

	views.AddScore(3, "zed")
	name, data = next()
	assert.Equal(t, "message", name)
	assert.Contains(t, data, `"member":"zed","score":3,`)

	stop()
	_, err := io.ReadAll(response.Body)
	assert.NoError(t, err, "shutting down ends the stream cleanly")
}

func TestOneStreamCarriesManyReadsAndOnlyTheirChanges(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	url, _ := testviews.Serve(t, views.Reader, httpapi.Options{})
	next := newEventReader(t, get(t, url+"/v1/watch?read=profile/names%3Fmember=ada&read=top/points%3Flimit=1"))
	_, first := next()
	_, second := next()
	assert.Contains(t, first+second, `{"read":0,"answer":{"view":"names"`)
	assert.Contains(t, first+second, `{"read":1,"answer":{"view":"points"`)

	// Each commit moves the profile's as_of, and nothing else in it.
	for _, total := range []string{"5000", "10000", "15000"} {
		views.AddScore(5000, "line\n\nbreaks")
		_, data := next()
		assert.Regexp(t, `^\{"read":1,.*"member":"line\\n\\nbreaks","score":`+total, data)
	}
}

func TestWatchesAreBounded(t *testing.T) {
	t.Parallel()
	url, _ := testviews.Serve(t, testviews.Start(t).Reader, httpapi.Options{})
	var last testResponse
	for range httpapi.MaxWatches / httpapi.MaxWatchesPerStream {
		last = get(t, url+"/v1/watch?"+strings.Repeat("read=bans&", httpapi.MaxWatchesPerStream))
		require.Equal(t, http.StatusOK, last.StatusCode)
	}
	assertFails(t, get(t, url+"/v1/watch?read=bans"), http.StatusTooManyRequests, "too_many_watches")
	assert.Equal(t, http.StatusOK, get(t, url+"/v1/bans").StatusCode)

	require.NoError(t, last.Body.Close())
	assert.Eventually(t, func() bool { return get(t, url+"/v1/watch?read=bans").StatusCode == http.StatusOK },
		testviews.Timeout, 20*time.Millisecond)
}

// Not parallel, because it inspects every goroutine of the process.
func TestShutdownLeaksNoGoroutines(t *testing.T) {
	views := testviews.Start(t)
	views.StopWorker()
	ignoreExisting := goleak.IgnoreCurrent()
	url, stop := testviews.Serve(t, views.Reader, httpapi.Options{})
	connected := get(t, url+"/v1/watch?read=status&read=status%3Fwait=true")
	disconnected := get(t, url+"/v1/top/points", "Accept", "text/event-stream")
	newEventReader(t, connected)()
	newEventReader(t, disconnected)()
	require.NoError(t, disconnected.Body.Close())
	stop()
	readBody(t, connected)
	goleak.VerifyNone(t, ignoreExisting)
}

// BenchmarkStalledWatchers reports the peak heap while 500 clients watch 10,000 rows each and read nothing.
func BenchmarkStalledWatchers(b *testing.B) {
	views := testviews.Start(b)
	members := make([]string, 11_000)
	for i := range members {
		members[i] = fmt.Sprintf("member-%032d", i)
	}
	for chunk := range slices.Chunk(members, 1_000) {
		views.AddScore(1, chunk...)
	}
	views.StopWorker()
	var peakBytes uint64
	for b.Loop() {
		url, stop := testviews.Serve(b, views.Reader, httpapi.Options{})
		for offset := range 500 {
			read := fmt.Sprint(url, "/v1/watch?read=top/points%3Flimit=10000%26offset=", offset)
			require.Equal(b, http.StatusOK, get(b, read).StatusCode)
		}
		for range 150 {
			time.Sleep(100 * time.Millisecond)
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peakBytes = max(peakBytes, stats.HeapInuse)
		}
		stop()
	}
	b.ReportMetric(float64(peakBytes)/1e6, "peak-heap-MB")
}
