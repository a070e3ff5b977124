package scoreset

import (
	"encoding/json"
	"strings"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// A tiebreak key is an exact number with no decimals, negated if its order is desc. Its 16 bytes are
// the units and the remainder, each encoded like a stamp, so that better keys sort first as bytes.
const keyBytes = 2 * StampBytes

var (
	// absentKeys stands for the keys of a member that has none. It sorts after all others.
	absentKeys = strings.Repeat("\xff", keyBytes*schema.MaxTiebreakKeys)
	zeroKeys   = strings.Repeat(string(appendKey(nil, event.Quantity{})), schema.MaxTiebreakKeys)
)

// GetTieLength returns the number of bytes that tiebreak keys add to the start of a name in a view's sorted sets.
func GetTieLength(definition *schema.View) int { return keyBytes * len(definition.Tiebreak) }

// orientKey converts a field's value to its stored key, and back.
func orientKey(key schema.SortKey, value event.Quantity) event.Quantity {
	if key.Order == schema.OrderDesc {
		return value.Negate()
	}
	return value
}

func appendKey(target []byte, key event.Quantity) []byte {
	return AppendStamp(AppendStamp(target, key.Units), key.Remainder)
}

func parseKey(encoded string) event.Quantity {
	return event.Quantity{Units: ParseStamp(encoded), Remainder: ParseStamp(encoded[StampBytes:])}
}

func addKeys(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	sums := make([]byte, 0, keyBytes*schema.MaxTiebreakKeys)
	for offset := 0; offset < len(first); offset += keyBytes {
		sum := parseKey(first[offset:]).Add(parseKey(second[offset:]))
		sum.Units = clampUnits(sum.Units, maxIntermediateUnits)
		sums = appendKey(sums, sum)
	}
	return string(sums)
}

func mapKeys(keys string, convert func(event.Quantity) event.Quantity) string {
	converted := make([]byte, 0, keyBytes*schema.MaxTiebreakKeys)
	for offset := 0; offset < len(keys); offset += keyBytes {
		converted = appendKey(converted, convert(parseKey(keys[offset:])))
	}
	return string(converted)
}

// getMaxAbsUnits returns the largest magnitude among a record's value and keys.
func (r *record) getMaxAbsUnits() int64 {
	largest := max(r.score.value.Units, -r.score.value.Units)
	for offset := 0; offset < len(r.keys); offset += keyBytes {
		units := ParseStamp(r.keys[offset:])
		largest = max(largest, units, -units)
	}
	return largest
}

// FormatTie returns the value of each tiebreak key in a Row's Tie, by field, or nil if it has none.
func FormatTie(definition *schema.View, tie string) map[string]json.RawMessage {
	if tie == absentKeys[:len(tie)] {
		return nil
	}
	values := make(map[string]json.RawMessage, len(definition.Tiebreak))
	for i, key := range definition.Tiebreak {
		values[key.Value] = json.RawMessage(orientKey(key, parseKey(tie[i*keyBytes:])).String())
	}
	return values
}
