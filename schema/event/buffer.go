package event

import (
	"encoding/binary"
	"iter"
	"unsafe"

	"github.com/zeebo/xxh3"
)

const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 1 << 20
)

// Buffer holds copies of accepted events in pointer-free memory, which the
// garbage collector does not scan. A copy has no Subject, Header or Fingerprint.
type Buffer struct {
	chunks    []bufferChunk
	slotCount int
	byteCount int
}

type bufferChunk struct {
	headers []eventHeader
	text    []byte // for each event: Raw, or "" if it equals the previous one, and then the kind and text of each value
}

type eventHeader struct {
	id           xxh3.Uint128
	sequence     uint64
	stored, time int64
	index        int32
	element      uint16
	hasID        bool
}

// Bytes returns the approximate memory that the buffer retains.
func (b *Buffer) Bytes() int { return b.byteCount }

// Add copies an event. All events must have the same layout.
func (b *Buffer) Add(e *Event) {
	raw := e.Raw
	if e.Element > 0 && b.endsWithItemOf(e) {
		raw = ""
	}
	size := binary.MaxVarintLen32 + len(raw)
	for _, value := range e.Values {
		size += 1 + binary.MaxVarintLen32 + len(value.Text)
	}
	chunk := b.reserveChunk(size)
	chunk.headers = append(chunk.headers, eventHeader{e.ID, e.Sequence, e.Stored, e.Time, e.Index, e.Element, e.HasID})
	chunk.text = appendText(chunk.text, raw)
	for _, value := range e.Values {
		chunk.text = appendText(append(chunk.text, byte(value.Kind)), value.Text)
	}
	b.slotCount = len(e.Values)
	b.byteCount += int(unsafe.Sizeof(eventHeader{}))
}

// endsWithItemOf reports whether the last entry is an item of the same event as e.
func (b *Buffer) endsWithItemOf(e *Event) bool {
	if len(b.chunks) == 0 {
		return false
	}
	headers := b.chunks[len(b.chunks)-1].headers
	last := &headers[len(headers)-1]
	return last.sequence == e.Sequence && last.index == e.Index
}

// reserveChunk returns a chunk with capacity for size more bytes of text.
func (b *Buffer) reserveChunk(size int) *bufferChunk {
	if len(b.chunks) > 0 {
		if last := &b.chunks[len(b.chunks)-1]; len(last.text)+size <= cap(last.text) {
			return last
		}
	}
	capacity := max(size, min(maxChunkBytes, max(minChunkBytes, b.byteCount)))
	b.chunks = append(b.chunks, bufferChunk{make([]eventHeader, 0, capacity/size*9/8+1), make([]byte, 0, capacity)})
	b.byteCount += capacity
	return &b.chunks[len(b.chunks)-1]
}

// All yields the events in order. Each overwrites the previous one, but its strings stay valid.
func (b *Buffer) All() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		e := &Event{Message: &Message{}, Values: make([]Value, b.slotCount)}
		for _, chunk := range b.chunks {
			text := chunk.text
			for _, header := range chunk.headers {
				e.ID = header.id
				e.HasID = header.hasID
				e.Sequence = header.sequence
				e.Index = header.index
				e.Element = header.element
				e.Stored = header.stored
				e.Time = header.time
				var raw string
				raw, text = cutText(text)
				if raw != "" {
					e.Raw = raw
				}
				for i := range e.Values {
					e.Values[i].Kind = ValueKind(text[0])
					e.Values[i].Text, text = cutText(text[1:])
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutText(packed []byte) (text string, rest []byte) {
	length, n := binary.Uvarint(packed)
	return asString(packed[n:][:length]), packed[n:][length:]
}
