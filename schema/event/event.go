package event

import (
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// Outcome is the result of decoding and deduplicating an event.
type Outcome uint8

// The outcomes. Their numbers are stored in the ledger.
const (
	Accepted Outcome = iota
	Replay           // a known id with the same content
	Conflict         // a known id with other content
	Full             // a new id, and the ledger is at capacity
	Invalid
)

func (o Outcome) String() string {
	return [...]string{"accepted", "replay", "conflict", "full", "invalid"}[o]
}

// Message is a stored NATS message.
type Message struct {
	Subject  string
	Data     []byte              // immutable, because events share it
	Header   map[string][]string // may be nil unless Layout.ReadsHeaders
	Sequence uint64
	Stored   int64 // the stream's timestamp, in nanoseconds
}

// Received returns the stream's timestamp in microseconds, like an event's time.
func (m *Message) Received() int64 { return m.Stored / 1000 }

// findHeader returns the first value of a header. If the message spells the name in several letter cases, it takes
// the spelling that sorts first, so that the result does not depend on the map's order.
func (m *Message) findHeader(name string) Value {
	var foundName, text string
	for key, values := range m.Header {
		if len(values) > 0 && strings.EqualFold(key, name) && (foundName == "" || key < foundName) {
			foundName = key
			text = values[0]
		}
	}
	switch {
	case foundName == "":
		return Value{}
	case !utf8.ValidString(text):
		return Value{Kind: Failed, Text: "is not valid UTF-8"}
	default:
		return Value{Kind: Text, Text: text}
	}
}

// HeaderBytes returns about the memory that Header retains.
func (m *Message) HeaderBytes() int {
	const mapBytes, entryBytes = 400, 64
	if m.Header == nil {
		return 0
	}
	size := mapBytes
	for key, values := range m.Header {
		for _, value := range values {
			size += entryBytes + len(key) + len(value)
		}
	}
	return size
}

// Event is one decoded event, or one item of it: see Expander.
type Event struct {
	*Message
	Raw    string  // its bytes as they were sent
	Values []Value // by Slot
	Time   int64   // microseconds since 1970
	Cause  error   // why it is Invalid or, in an item, why the list is unusable

	ID          xxh3.Uint128 // a hash of the idempotency key
	Fingerprint uint64       // a hash of the content that ignores key order and whitespace

	Index   int32  // within the message
	Element uint16 // in an item, its index in the list
	Outcome Outcome
	HasID   bool
}
