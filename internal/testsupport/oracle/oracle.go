// Package oracle is an in-memory reference model of Tallyline's results. It processes one event at a time, shares
// no logic with the product, and compares itself with a deployment through the public reader.
package oracle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/ledger"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
)

// Oracle holds the expected state of every view of one configuration.
type Oracle struct {
	// MaxLookups limits the per-member reads of Check: the members of a profile or seen view that are read, and the
	// boards on which Rank is called. Zero means no limit.
	MaxLookups int
	// KeepsHistory keeps every accepted event in memory, for a Retract. Set it before the first event.
	KeepsHistory bool

	hasEventTime bool // events.time is set
	ledger       *ledger.Model
	views        []*view
	accepted     []acceptedEvent // buffer that Add reuses

	history          []historyEntry
	historyErr       error // set by a retraction without KeepsHistory
	hasOutdatedViews bool  // they count retracted events until refreshViews
}

// New returns an empty model. config may name only the fields in testevent.Fields.
func New(config *schema.Config) (*Oracle, error) {
	isTimeSupported := config.Events.Time == "" || config.Events.Time == "time"
	isIDSupported := config.Events.ID == nil || slices.Equal(config.Events.ID, []string{"id"})
	if !isTimeSupported || !isIDSupported {
		return nil, errors.New("the oracle requires events.time to be `time` and events.id to be `id`, if they are set")
	}
	o := &Oracle{hasEventTime: config.Events.Time != "", ledger: ledger.New(config.Events)}
	for i := range config.Views {
		v, err := newView(&config.Views[i])
		if err != nil {
			return nil, fmt.Errorf("view %s: %w", config.Views[i].Name, err)
		}
		o.views = append(o.views, v)
	}
	return o, nil
}

// Add processes the events of one message. stream is the number of the stream that stored the message, and
// received is when it did.
func (o *Oracle) Add(stream int, received time.Time, events ...testevent.Event) {
	o.accepted = o.accepted[:0]
	for i := range events {
		e := acceptedEvent{source: &events[i], time: events[i].Time, received: received.UnixMicro()}
		if !o.hasEventTime {
			e.time = e.received
		}
		isAccepted := o.ledger.AcceptEvent(stream, e.source, e.received)
		if isAccepted {
			o.accepted = append(o.accepted, e)
		}
	}
	o.recordEvents(o.accepted)
	if o.hasOutdatedViews {
		return
	}
	for _, v := range o.views {
		for _, e := range o.accepted {
			v.addEvent(e)
		}
	}
}

// SetIDCapacity changes events.id_capacity for the events that are added from now on. 0 means no bound.
func (o *Oracle) SetIDCapacity(capacity int64) { o.ledger.SetIDCapacity(capacity) }

// Events returns the number of events with each outcome.
func (o *Oracle) Events() aggregates.EventCounts { return o.ledger.GetCounts() }

// Counts returns the counters of each view, by name.
func (o *Oracle) Counts() map[string]aggregates.ViewCounts {
	o.refreshViews()
	counts := map[string]aggregates.ViewCounts{}
	for _, v := range o.views {
		counts[v.config.Name] = v.counts
	}
	return counts
}

// Check compares every view, and every counter of the status, with the reader's results. Its error names the first
// difference. The workers must have caught up: see Reader.Wait.
func (o *Oracle) Check(ctx context.Context, reader *aggregates.Reader) error {
	if err := errors.Join(o.ledger.Err(), o.historyErr); err != nil {
		return err
	}
	o.refreshViews()
	status, err := reader.Status(ctx, aggregates.Query{})
	if err != nil {
		return err
	}
	if err := expect.Equal("event outcomes", status.Events, o.ledger.GetCounts()); err != nil {
		return err
	}
	for _, v := range o.views {
		counts := status.Views[v.config.Name].ViewCounts
		err := expect.Equal("counters", counts, v.getExpectedCounts(counts))
		if err == nil {
			err = v.check(ctx, checkContext{reader: reader, maxLookups: o.MaxLookups})
		}
		if err != nil {
			return fmt.Errorf("view %s: %w", v.config.Name, err)
		}
	}
	return nil
}
