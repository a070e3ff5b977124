package source

import (
	"sort"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// Batch is a range of consecutive sequences of one stream.
type Batch struct {
	Data          event.Batch    // the messages and, once they are decoded, their events
	Bytes         int            // the size of the messages
	End           store.Position // the position after the batch
	Gaps          []SequenceGap
	HighWatermark *HighWatermark // the latest one that End has reached, or nil
	AtEnd         bool           // the server had no more messages to send
}

// SequenceGap is a range of sequences whose messages the stream no longer holds.
type SequenceGap struct {
	First, Last uint64
	EndTime     int64 // the timestamp of what follows the gap, in microseconds
	IsAllowed   bool  // by source.allow_deletes
}

// AddMessage appends a message.
func (b *Batch) AddMessage(message event.Message) {
	b.Data.Messages = append(b.Data.Messages, message)
	b.Bytes += messageOverhead + len(message.Data)
}

// Reset empties the batch, and keeps its buffers.
func (b *Batch) Reset() {
	b.Data.Reset()
	*b = Batch{Data: b.Data}
}

func (b *Batch) getEventsAfter(sequence uint64) []event.Event {
	events := b.Data.Events
	start := sort.Search(len(events), func(i int) bool { return events[i].Sequence > sequence })
	return events[start:]
}
