package metrics

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

var filterCoverage = newDesc("ledger_filter_coverage_ratio",
	"The share of new ids that the ledger's filters recognize as new without a read from Redis.", "stream")

// ledgerCollector reports the filters' coverage, if it can be read from Redis.
type ledgerCollector struct{ source *atomic.Pointer[Source] }

// Describe is empty, which leaves the registry to check at each scrape.
func (ledgerCollector) Describe(chan<- *prometheus.Desc) {}

func (c ledgerCollector) Collect(out chan<- prometheus.Metric) {
	source := c.source.Load()
	if source == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	coverageByStream, err := source.FilterCoverage(ctx)
	if err != nil {
		return // tallyline_status_up reports that Redis cannot be read
	}
	for stream, coverage := range coverageByStream {
		out <- prometheus.MustNewConstMetric(filterCoverage, prometheus.GaugeValue, coverage, stream)
	}
}
