package engine

import (
	"cmp"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/schema/event"
)

// Columns is the members and groups of one batch of events, as indexes in a dictionary.
// All the views that read the batch share it, so each name is hashed and looked up once.
//
// One goroutine calls Load. Until the next Load, any number of accumulators may read it at once.
type Columns struct {
	layout     *event.Layout
	dictionary *column.Dictionary
	columns    []*NameColumn
	events     []event.Event
	names      []string   // scratch
	text       []byte     // scratch: the joined names of composite keys
	lists      []*Columns // the columns of the items of each list that a view names in for_each

	// In the columns of a list only. Their events are the items of the parent's events.
	parent    *Columns
	expander  *event.Expander
	items     event.Batch
	firstRows []int // for each of the parent's events, and for their end, the row of its first item
}

// maxRetainedItems is the most items whose memory the columns of a list keep for the next batch.
const maxRetainedItems = 1 << 15

// NameColumn is the name that some fields give to each event of the batch.
type NameColumn struct {
	key     nameKey
	indexes []uint32 // column.EmptyName where the event has no usable name
	hashes  []uint64
}

// NewColumns returns columns whose fields are added to layout.
func NewColumns(layout *event.Layout) *Columns {
	return &Columns{layout: layout, dictionary: column.NewDictionary()}
}

// Layout returns the fields that a decoder must provide.
func (c *Columns) Layout() *event.Layout { return c.layout }

// forEach returns the columns of the items of the list at path, or c itself if path is empty.
func (c *Columns) forEach(path string) *Columns {
	if path == "" {
		return c
	}
	for _, list := range c.lists {
		if list.layout.Settings.ForEach == path {
			return list
		}
	}
	list := &Columns{layout: c.layout.ForEach(path), dictionary: c.dictionary, parent: c}
	c.lists = append(c.lists, list)
	return list
}

// updateExpander must be called after a view has added its fields.
func (c *Columns) updateExpander() (err error) {
	if c.parent != nil {
		c.expander, err = event.NewExpander(c.layout)
	}
	return err
}

// AddNames returns the column of the member names that fields hold.
func (c *Columns) AddNames(fields ...string) *NameColumn { return c.add(fields, false) }

func (c *Columns) add(fields []string, isGroup bool) *NameColumn {
	for _, existing := range c.columns {
		if existing.key.isGroup == isGroup && slices.Equal(existing.key.fields, fields) {
			return existing
		}
	}
	added := &NameColumn{key: nameKey{fields: fields, slots: c.layout.Slots(fields), isGroup: isGroup}}
	c.columns = append(c.columns, added)
	return added
}

// Load replaces the batch with events.
func (c *Columns) Load(events []event.Event) {
	c.events = events
	c.names = slices.Grow(c.names[:0], len(events))[:len(events)]
	for _, names := range c.columns {
		c.text = c.text[:0]
		for i := range events {
			c.names[i] = ""
			if events[i].Outcome == event.Accepted {
				c.names[i], _ = names.key.readName(&events[i], &c.text)
			}
		}
		names.indexes = slices.Grow(names.indexes[:0], len(events))[:len(events)]
		names.hashes = slices.Grow(names.hashes[:0], len(events))[:len(events)]
		c.dictionary.InternAll(c.names, names.indexes, names.hashes)
	}
	clear(c.names)
	for _, list := range c.lists {
		list.loadItems(events)
	}
}

func (c *Columns) loadItems(events []event.Event) {
	if len(c.items.Events) > maxRetainedItems {
		c.items = event.Batch{}
	}
	c.items.Reset()
	c.firstRows = append(c.firstRows[:0], 0)
	for i := range events {
		c.expander.AppendItems(&c.items, &events[i])
		c.firstRows = append(c.firstRows, len(c.items.Events))
	}
	c.Load(c.items.Events)
}

// findFirstRow returns the row at which the last eventCount events of the batch begin.
func (c *Columns) findFirstRow(eventCount int) int {
	if c.parent == nil {
		return len(c.events) - eventCount
	}
	return c.firstRows[len(c.parent.events)-eventCount]
}

// loadAlone replaces the batch and the dictionary with one event, or with its items.
func (c *Columns) loadAlone(e *event.Event) {
	root := cmp.Or(c.parent, c)
	root.ResetDictionary()
	root.Load([]event.Event{*e})
}

// Bytes returns the dictionary's memory, which grows with the number of different names.
func (c *Columns) Bytes() int { return c.dictionary.Bytes() }

// ResetDictionary frees the names. No accumulator that has events may be added to afterwards.
func (c *Columns) ResetDictionary() {
	c.dictionary = column.NewDictionary()
	for _, list := range c.lists {
		list.dictionary = c.dictionary
	}
}

// GetIndex returns the index of an item's name, or else column.EmptyName and why it has none.
func (n *NameColumn) GetIndex(it *Item) (uint32, *Rejection) {
	if index := n.indexes[it.Row]; index != column.EmptyName {
		return index, nil
	}
	return column.EmptyName, n.explainEmptyName(it.Event)
}

func (n *NameColumn) explainEmptyName(e *event.Event) *Rejection {
	_, rejection := n.key.readName(e, new([]byte))
	return rejection
}
