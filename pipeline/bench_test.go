package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// BenchmarkDecodeAndAggregate times the worker's own share of a backlog, with no server.
func BenchmarkDecodeAndAggregate(b *testing.B) {
	const events = 1_000_000
	for name, zipf := range map[string]float64{"zipf": 1.1, "uniform": 0} {
		config, err := schema.ParseConfig("tally.yaml", []byte(workload.Config(workload.Timed, workload.Standard...)))
		require.NoError(b, err)
		columns := writer.NewColumns(config.Events.NewLayout())
		var aggregators []*writer.Aggregator
		for _, view := range config.Views {
			aggregator, err := writer.NewAggregator(store.New(nil, "bench"),
				&store.Generation{View: view, Events: config.Events}, columns)
			require.NoError(b, err)
			aggregators = append(aggregators, aggregator)
		}
		decoder, err := event.NewDecoder(columns.Layout())
		require.NoError(b, err)
		spec := workload.Backlog(1, events, events)
		spec.Zipf, spec.PerMessage = zipf, 500
		var messages []event.Message
		for m := range spec.Messages() {
			messages = append(messages, event.Message{Data: m.Body(), Stored: m.Events[0].Time * 1000})
		}

		b.Run(name, func(b *testing.B) {
			var batch event.Batch
			for b.Loop() {
				columns.ResetDictionary()
				var accumulators []*writer.Accumulator
				for _, aggregator := range aggregators {
					accumulators = append(accumulators, aggregator.NewAccumulator("events", false))
				}
				for _, message := range messages {
					batch.Reset()
					batch.Messages = append(batch.Messages, message)
					decoder.Decode(&batch)
					columns.Load(batch.Events)
					for _, accumulator := range accumulators {
						accumulator.Add(batch.Events)
					}
				}
				require.Equal(b, events, accumulators[0].EventCount())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
		})
	}
}
