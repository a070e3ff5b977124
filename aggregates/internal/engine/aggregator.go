package engine

import (
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// blockLength is the number of items that go through the steps of Add together. They fit in a core's first cache.
const blockLength = 256

// Aggregator is one view's write path: it turns events into items, and starts accumulators of them.
type Aggregator struct {
	view          *View
	traits        Traits
	writer        Writer
	columns       *Columns
	where         event.Matcher
	eventWhere    event.Matcher // the part of where that does not read $item
	members       *NameColumn   // nil if the view has no member
	groups        *NameColumn   // nil if the view has no groups
	usesEventTime bool
	cache         *CacheBudget
	lookup        *CommandLookup // nil unless the view has preloaded commands to reach

	// For the accumulator that is being added to.
	block   []Item
	scratch Scratch
}

// NewAggregator adds the view's fields to columns.
func NewAggregator(view *View, columns *Columns) (*Aggregator, error) {
	columns = columns.forEach(view.Definition.ForEach)
	where, err := view.Definition.Where.Compile(columns.Layout())
	if err != nil {
		return nil, err
	}
	writer, err := view.Kind.NewWriter(view, columns)
	if err != nil {
		return nil, err
	}
	a := &Aggregator{
		view:          view,
		traits:        view.Kind.Describe(),
		writer:        writer,
		columns:       columns,
		where:         where,
		eventWhere:    where.WithoutItemFields(columns.Layout()),
		usesEventTime: view.UsesEventTime(),
	}
	if fields := view.Definition.MemberFields(); len(fields) > 0 {
		a.members = columns.AddNames(fields...)
	}
	if len(view.Definition.By) > 0 {
		a.groups = columns.add(view.Definition.By, true)
	}
	return a, columns.updateExpander()
}

// Keyspace returns the keys that the view's accumulators are committed to.
func (a *Aggregator) Keyspace() store.Keyspace { return a.view.Keyspace }

// GetView returns the view that the aggregator writes.
func (a *Aggregator) GetView() *View { return a.view }

// EnableCache lets the view's commits keep a cache within budget.
func (a *Aggregator) EnableCache(budget *CacheBudget) { a.cache = budget }

// Accepts reports whether an event is accepted and passes the view's filter. With for_each, one of its items must
// pass, and Accepts replaces the batch and the dictionary of the aggregator's Columns.
func (a *Aggregator) Accepts(e *event.Event) bool {
	if a.columns.parent == nil {
		return e.Outcome == event.Accepted && a.where.Match(e)
	}
	return len(a.selectItemsOf(e)) > 0
}

// selectItemsOf returns the items of one event. It replaces the batch and the dictionary of the aggregator's Columns.
func (a *Aggregator) selectItemsOf(e *event.Event) []Item {
	a.columns.loadAlone(e)
	items, _ := a.selectItems(0, len(a.columns.events))
	return items
}

// selectItems returns an item for each of the rows from first to end that the view accepts. It also reports whether
// it skipped an event that passes the filter and that the ledger rejected. The items are valid until the next call.
func (a *Aggregator) selectItems(first, end int) (items []Item, skippedByLedger bool) {
	if len(a.block) < end-first {
		a.block = make([]Item, end-first)
	}
	count := 0
	for row := first; row < end; row++ {
		e := &a.columns.events[row]
		if e.Outcome == event.Invalid || !a.where.Match(e) && (e.Cause == nil || !a.eventWhere.Match(e)) {
			continue
		}
		if e.Outcome != event.Accepted {
			skippedByLedger = true
			continue
		}
		it := &a.block[count]
		count++
		*it = Item{}
		it.Event = e
		it.Row = uint32(row)
		it.Total = NoTotal
		it.Received = e.Received()
		if a.usesEventTime {
			it.Time = e.Time
			it.Stamp = e.Time
		} else {
			// A message's events share a timestamp, so the index orders them within its nanoseconds.
			it.Time = it.Received
			it.Stamp = e.Stored + int64(e.Index)
		}
	}
	items = a.block[:count]
	a.readFields(items)
	if a.columns.parent != nil {
		a.rejectUnusableLists(items)
	}
	return items, skippedByLedger
}

// rejectUnusableLists replaces the rejection of each item that stands for an event without a usable list.
func (a *Aggregator) rejectUnusableLists(items []Item) {
	for i := range items {
		if cause := items[i].Event.Cause; cause != nil {
			items[i].Rejection = RejectField(a.view.Definition.ForEach, cause)
		}
	}
}

// readFields sets the items' members, the kind's fields and the groups, in the order in which their errors count.
func (a *Aggregator) readFields(items []Item) {
	if a.members != nil {
		for i := range items {
			it := &items[i]
			it.Member, it.Rejection = a.members.GetIndex(it)
			it.MemberHash = a.members.hashes[it.Row]
		}
	}
	a.writer.Prepare(items)
	if a.groups != nil {
		for i := range items {
			group, rejection := a.groups.GetIndex(&items[i])
			items[i].Group = group
			if rejection != nil {
				items[i].Reject(rejection)
			}
		}
	}
}
