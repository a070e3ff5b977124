package scoreset

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tallyline/tallyline/schema/event"
)

// flags are the boolean parts of a score. The stored ones are in storedFlags.
type flags uint8

const (
	flagNonzero   flags = 1 << iota // a sum has had an event that was not zero
	flagHidden                      // the member is banned or cancelled
	flagPresent                     // the member has a score
	flagUnranked                    // the member has fewer than min_events events
	flagRewritten                   // the commit changes the body of the member's cell

	storedFlags = flagNonzero | flagHidden | flagUnranked
)

// StampBytes is the length of an encoded ordering timestamp.
const StampBytes = 8

const (
	cellBytes      = StampBytes + 8 + 1
	remainderBytes = 8 + 8
)

// score is the merge of some of a member's events. The zero value is no score.
type score struct {
	value event.Quantity
	stamp int64 // when it reached the value
	flags flags
}

func (s score) has(flag flags) bool { return s.flags&flag != 0 }
func (s score) isVisible() bool     { return s.flags&(flagPresent|flagHidden|flagUnranked) == flagPresent }

// AppendStamp appends bytes that sort like stamp, before 1970 too.
func AppendStamp(target []byte, stamp int64) []byte {
	return binary.BigEndian.AppendUint64(target, uint64(stamp)^1<<63)
}

// ParseStamp reads the first StampBytes of encoded.
func ParseStamp(encoded string) int64 { return parseInt64(encoded) ^ math.MinInt64 }

func parseInt64(encoded string) int64 { return int64(binary.BigEndian.Uint64([]byte(encoded[:8]))) }

// encodeCell starts with the stamp and ends with body, where lua/ranks.lua reads them.
func (s score) encodeCell(body string) string {
	encoded := AppendStamp(make([]byte, 0, cellBytes), s.stamp)
	encoded = binary.BigEndian.AppendUint64(encoded, uint64(s.value.Units))
	return string(append(encoded, byte(s.flags&storedFlags))) + body
}

func parseCell(encoded string) (score, error) {
	if len(encoded) != cellBytes {
		return score{}, fmt.Errorf("expected %d bytes, got %d", cellBytes, len(encoded))
	}
	return score{
		value: event.Quantity{Units: parseInt64(encoded[StampBytes:])},
		stamp: ParseStamp(encoded),
		flags: flags(encoded[cellBytes-1]) | flagPresent,
	}, nil
}

// encodeRemainder includes the units, so that a reader needs no second key to be consistent with it.
func encodeRemainder(value event.Quantity) string {
	encoded := binary.BigEndian.AppendUint64(make([]byte, 0, remainderBytes), uint64(value.Units))
	return string(binary.BigEndian.AppendUint64(encoded, uint64(value.Remainder)))
}

func parseRemainder(encoded string) (event.Quantity, error) {
	if len(encoded) != remainderBytes {
		return event.Quantity{}, fmt.Errorf("expected %d bytes, got %d", remainderBytes, len(encoded))
	}
	return event.Quantity{Units: parseInt64(encoded), Remainder: parseInt64(encoded[8:])}, nil
}
