package admin

import (
	"bytes"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// DryRun shows what the views of a configuration would do with a sample of events. It uses no server.
type DryRun struct {
	config       *schema.Config
	subject      string
	header       map[string][]string
	decoder      *event.Decoder
	ledger       *ledger.Simulator
	ingestStats  *consumer.IngestStats
	columns      *writer.Columns
	accumulators []*writer.Accumulator
	batch        event.Batch
	lastSequence uint64
}

// Report is the result of a DryRun. A rejection's Sequence is the event's number in the sample, from 1.
type Report struct {
	Events     aggregates.EventCounts
	Views      []writer.ViewReport
	Rejections []aggregates.Rejection
}

// NewDryRun returns a dry run with no events.
func NewDryRun(config *schema.Config) (*DryRun, error) {
	columns := writer.NewColumns(config.Events.NewLayout())
	db := store.New(nil, config.Namespace) // it only names keys
	var accumulators []*writer.Accumulator
	for _, view := range config.Views {
		aggregator, err := writer.NewAggregator(db, &store.Generation{View: view, Events: config.Events}, columns)
		if err != nil {
			return nil, err
		}
		accumulators = append(accumulators, aggregator.NewAccumulator("", true))
	}
	decoder, err := event.NewDecoder(columns.Layout())
	if err != nil {
		return nil, err
	}
	return &DryRun{
		config:       config,
		subject:      setup.GetEventsSubject(config.Namespace),
		decoder:      decoder,
		ledger:       ledger.NewSimulator(config.Events.IDCapacity),
		ingestStats:  consumer.NewIngestStats("", config.Events.ID != nil),
		columns:      columns,
		accumulators: accumulators,
	}, nil
}

// Add processes one event as if it arrived now. It does not retain data.
func (r *DryRun) Add(data []byte) {
	r.lastSequence++
	r.batch.Reset()
	r.batch.Messages = append(r.batch.Messages, event.Message{
		Subject:  r.subject,
		Header:   r.header,
		Data:     bytes.Clone(data),
		Sequence: r.lastSequence,
		Stored:   time.Now().UnixNano(),
	})
	r.decoder.Decode(&r.batch)
	r.ledger.SetOutcomes(r.batch.Events)
	r.ingestStats.Add(r.batch.Events)
	r.columns.Load(r.batch.Events)
	for _, accumulator := range r.accumulators {
		accumulator.Simulate(r.batch.Events)
	}
}

// Report summarizes the events so far.
func (r *DryRun) Report() Report {
	report := Report{Events: r.ingestStats.GetCounts(), Rejections: r.ingestStats.ListRejections()}
	for _, accumulator := range r.accumulators {
		view, rejections := accumulator.Report()
		report.Views = append(report.Views, view)
		report.Rejections = append(report.Rejections, rejections...)
	}
	return report
}
