package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/outcomes"
)

// statusCollector reports what `query status` does. The values come from
// Redis, so they describe the deployment and are the same on every worker.
type statusCollector struct {
	fetchStatus func() (*aggregates.Status, error)
}

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tallyline_"+name, help, labels, nil)
}

var (
	statusUp    = newDesc("status_up", "1 if the status could be read from Redis.")
	workers     = newDesc("workers", "Live workers, standbys included.")
	warnings    = newDesc("warnings", "Warnings that `query status` shows.")
	lagSeconds  = newDesc("lag_seconds", "How far the live views are behind the streams.")
	lagMessages = newDesc("lag_messages", "Messages that the live views have yet to count.")
	eventsTotal = newDesc("events_total", "Events, by outcome.", "outcome")
	withoutID   = newDesc("events_without_id_total", "Accepted events that had no id.")
	deleted     = newDesc("deleted_messages_total", "Unread messages that source.allow_deletes skipped.")

	viewEvents   = newDesc("view_events_total", "Accepted events, by their outcome in a view.", "view", "outcome")
	viewLag      = newDesc("view_lag_messages", "Messages that a view has yet to count.", "view")
	viewState    = newDesc("view_state", "1 for the state that a view is in.", "view", "state")
	viewProgress = newDesc("view_fill_ratio", "From 0 to 1, while a new or changed view backfills.", "view")
	viewFullness = newDesc("sketch_fullness_ratio", "Additions over capacity in a view's fullest filter.", "view")
)

// Describe is empty, which leaves the registry to check at each scrape.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	emitGauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	emitCounter := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	status, err := c.fetchStatus()
	if err != nil {
		emitGauge(statusUp, 0)
		return
	}
	emitGauge(statusUp, 1)
	emitGauge(workers, float64(status.Workers))
	emitGauge(warnings, float64(len(status.Warnings)))
	emitGauge(lagSeconds, status.LagSeconds)
	if status.LagMessages != nil {
		emitGauge(lagMessages, float64(*status.LagMessages))
	}
	emitCounter(deleted, status.DeletedMessages)
	emitCounter(withoutID, status.Events.WithoutID)
	for _, count := range outcomes.Of(status.Events).Except(outcomes.WithoutID) {
		emitCounter(eventsTotal, count.Events, count.Name)
	}
	for name, view := range status.Views {
		emitGauge(viewState, 1, name, view.State)
		if view.LagMessages != nil {
			emitGauge(viewLag, float64(*view.LagMessages), name)
		}
		for _, count := range outcomes.Of(view.ViewCounts) {
			emitCounter(viewEvents, count.Events, name, count.Name)
		}
		if view.Progress != nil {
			emitGauge(viewProgress, *view.Progress, name)
		}
		if view.Fullness != nil {
			emitGauge(viewFullness, *view.Fullness, name)
		}
	}
}
