package event

import (
	"strings"
	"unsafe"
)

const (
	causeBytes       = 128 // an estimate of the size of an invalid event's Cause
	maxValuesInChunk = 1 << 13
)

// Batch is a sequence of messages and, after Decoder.Decode, their events in stream order.
type Batch struct {
	Messages []Message
	Events   []Event

	values    valueArena
	textBytes int // allocated for unescaped strings, derived fields and causes
}

// Reset empties the batch. It keeps its own capacity, and releases the messages.
func (b *Batch) Reset() {
	clear(b.Messages)
	clear(b.Events)
	b.Messages = b.Messages[:0]
	b.Events = b.Events[:0]
	b.values.reset()
	b.textBytes = 0
}

// Bytes returns the memory that the batch retains, including its messages' data and its unused capacity.
func (b *Batch) Bytes() int {
	size := b.textBytes +
		cap(b.Messages)*int(unsafe.Sizeof(Message{})) +
		cap(b.Events)*int(unsafe.Sizeof(Event{})) +
		b.values.capacity*int(unsafe.Sizeof(Value{}))
	for i := range b.Messages {
		size += cap(b.Messages[i].Data) + len(b.Messages[i].Subject) + b.Messages[i].HeaderBytes()
	}
	return size
}

// valueArena allocates the Values of a batch's events from reusable chunks.
type valueArena struct {
	chunks     [][]Value
	usedChunks int
	free       []Value // the unused part of the last used chunk
	capacity   int     // of all chunks
}

// reserve returns count zeroed values. The next call returns the same memory unless commit precedes it.
func (a *valueArena) reserve(count int) []Value {
	for len(a.free) < count {
		if a.usedChunks == len(a.chunks) {
			chunk := make([]Value, max(count, min(a.capacity, maxValuesInChunk)))
			a.chunks = append(a.chunks, chunk)
			a.capacity += len(chunk)
		}
		a.free = a.chunks[a.usedChunks]
		a.usedChunks++
	}
	values := a.free[:count:count]
	clear(values)
	return values
}

func (a *valueArena) commit(count int) { a.free = a.free[count:] }

func (a *valueArena) reset() {
	for _, chunk := range a.chunks[:a.usedChunks] {
		clear(chunk)
	}
	a.usedChunks = 0
	a.free = nil
}

// EstimateDecodedBytes returns about what Batch.Bytes will be once messages are decoded with the layout.
// It counts an event for each line, or for each object in an array.
func (l *Layout) EstimateDecodedBytes(messages []Message) int {
	eventBytes := int(unsafe.Sizeof(Event{})) + len(l.paths)*int(unsafe.Sizeof(Value{}))
	size := len(messages) * int(unsafe.Sizeof(Message{}))
	for i := range messages {
		data, separator := messages[i].Data, "\n"
		if strings.HasPrefix(trimSpace(asString(data)), "[") {
			separator = "{"
		}
		size += cap(data) + messages[i].HeaderBytes() + eventBytes*max(1, strings.Count(asString(data), separator))
	}
	return size
}
