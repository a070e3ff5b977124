// Package metrics serves a worker's Prometheus metrics and health checks. The
// only labels are views, streams, outcomes and states, so no series grows with users.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tallyline/tallyline/aggregates"
)

// Source is a connected worker.
type Source struct {
	Ready  func() error
	Status func(context.Context, aggregates.Query) (*aggregates.Status, error)
	// FilterCoverage returns the coverage of the ledger's filters, by stream.
	FilterCoverage func(context.Context) (map[string]float64, error)
}

// Metrics is an http.Handler for /metrics, /livez and /readyz. It can serve
// before its worker has reached the servers.
type Metrics struct {
	mux           *http.ServeMux
	source        atomic.Pointer[Source]
	events        *prometheus.CounterVec
	writes        *prometheus.CounterVec
	commitSeconds *prometheus.HistogramVec
}

// New returns metrics that have no source yet.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	byView := []string{"view"}
	m := &Metrics{
		events: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tallyline_committed_events_total", Help: "Events in this worker's commits.",
		}, byView),
		writes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tallyline_committed_writes_total", Help: "Writes that those events were aggregated into.",
		}, byView),
		commitSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tallyline_commit_seconds", Help: "Duration of this worker's commits.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}, byView),
	}
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "tallyline_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	registry.MustRegister(statusCollector{fetchStatus: m.fetchStatus}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(ledgerCollector{source: &m.source})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /livez", newHealthHandler(func() error { return nil }))
	mux.Handle("GET /readyz", newHealthHandler(m.checkReady))
	m.mux = mux
	return m
}

// ServeHTTP implements http.Handler.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.mux.ServeHTTP(w, r) }

// Watch starts reporting on a worker.
func (m *Metrics) Watch(source Source) { m.source.Store(&source) }

// ObserveCommit records one commit to a view.
func (m *Metrics) ObserveCommit(view string, events, writes int, duration time.Duration) {
	m.events.WithLabelValues(view).Add(float64(events))
	m.writes.WithLabelValues(view).Add(float64(writes))
	m.commitSeconds.WithLabelValues(view).Observe(duration.Seconds())
}

const statusTimeout = 2 * time.Second

var errNotConnected = errors.New("not yet connected to NATS and Redis")

func (m *Metrics) checkReady() error {
	if source := m.source.Load(); source != nil {
		return source.Ready()
	}
	return errNotConnected
}

func (m *Metrics) fetchStatus() (*aggregates.Status, error) {
	source := m.source.Load()
	if source == nil {
		return nil, errNotConnected
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	return source.Status(ctx, aggregates.Query{})
}

func newHealthHandler(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
