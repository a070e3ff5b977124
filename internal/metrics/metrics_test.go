package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/aggregates"
)

func requestPath(t *testing.T, handler http.Handler, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return response
}

func TestReadinessFollowsTheSource(t *testing.T) {
	metrics := New("test")
	assert.Equal(t, http.StatusOK, requestPath(t, metrics, "/livez").Code)
	assert.Equal(t, http.StatusServiceUnavailable, requestPath(t, metrics, "/readyz").Code)
	assert.Contains(t, requestPath(t, metrics, "/metrics").Body.String(), "\ntallyline_status_up 0\n")

	metrics.Watch(Source{Ready: func() error { return nil }})
	assert.Equal(t, http.StatusOK, requestPath(t, metrics, "/readyz").Code)

	metrics.Watch(Source{Ready: func() error { return errors.New("connection lost") }})
	response := requestPath(t, metrics, "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.Equal(t, "connection lost\n", response.Body.String())
}

func TestScrapeReportsCommitsStatusAndCoverage(t *testing.T) {
	status := &aggregates.Status{
		DeletedMessages: 3,
		Events:          aggregates.EventCounts{Accepted: 9, WithoutID: 4},
		Views:           map[string]aggregates.ViewStatus{"points": {ViewCounts: aggregates.ViewCounts{Late: 2}}},
	}
	metrics := New("test")
	metrics.Watch(Source{
		Status:         func(context.Context, aggregates.Query) (*aggregates.Status, error) { return status, nil },
		FilterCoverage: func(context.Context) (map[string]float64, error) { return map[string]float64{"s": 0.5}, nil },
	})
	metrics.ObserveCommit("points", 5, 2, time.Millisecond)
	metrics.ObserveCommit("points", 4, 1, time.Millisecond)

	body := requestPath(t, metrics, "/metrics").Body.String()
	for _, expected := range []string{
		`status_up 1`,
		`committed_events_total{view="points"} 9`,
		`committed_writes_total{view="points"} 3`,
		`events_total{outcome="accepted"} 9`,
		`events_without_id_total 4`,
		`deleted_messages_total 3`,
		`view_events_total{outcome="late",view="points"} 2`,
		`ledger_filter_coverage_ratio{stream="s"} 0.5`,
	} {
		assert.Contains(t, body, "\ntallyline_"+expected+"\n")
	}
	assert.NotContains(t, body, `outcome="without_id"`)
	assert.NotContains(t, body, "tallyline_view_fill_ratio")
}
