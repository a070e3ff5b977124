package httpapi

import (
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

const (
	csvMediaType = "text/csv"
	// maxConcurrentExports bounds the memory, the temporary files and the Redis connections that exports hold.
	maxConcurrentExports = 4
)

// exporter serves the verbs whose results are streamed. They have no limit on their size or their duration.
type exporter struct {
	reader *aggregates.Reader
	slots  *semaphore.Weighted
}

func newExporter(reader *aggregates.Reader) exporter {
	return exporter{reader: reader, slots: semaphore.NewWeighted(maxConcurrentExports)}
}

// serveExport returns an error only if it has not started the response. A later error aborts the connection, so that
// the client cannot take a part of the result for the whole.
func (e exporter) serveExport(a *api, w http.ResponseWriter, r *http.Request) error {
	request, err := a.access.parseRequest(strings.TrimPrefix(r.URL.Path, "/v1/"), r.URL.RawQuery)
	if err != nil {
		return err
	}
	if !e.slots.TryAcquire(1) {
		return errTooManyExports
	}
	defer e.slots.Release(1)
	format := verbs.JSON
	w.Header().Set("Content-Type", "application/json")
	if strings.Contains(r.Header.Get("Accept"), csvMediaType) {
		format = verbs.CSV
		w.Header().Set("Content-Type", csvMediaType+"; charset=utf-8")
	}
	body := &deadlineWriter{response: w}
	// The server's WriteTimeout would otherwise pass while a large board is sorted.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only on a closed connection
	_, err = request.Stream(r.Context(), e.reader, body, format)
	if err != nil && body.hasWritten {
		panic(http.ErrAbortHandler)
	}
	return err
}

// deadlineWriter gives the client writeTimeout to receive each write.
type deadlineWriter struct {
	response   http.ResponseWriter
	hasWritten bool
}

func (w *deadlineWriter) Write(data []byte) (int, error) {
	w.hasWritten = true
	if err := http.NewResponseController(w.response).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.response.Write(data)
}
