package outbox

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
)

// positionBytes is the length of the Sequence and the Rank at the start of an entry. Its score is the Time.
const positionBytes = 16

// Position orders the notifications of one rule.
type Position struct {
	// Time is the stream's, in microseconds. For period_closed it is the end of the period.
	Time int64 `json:"time"`
	// Sequence is the message whose event caused the notification, or 0 if the passing of time did.
	Sequence uint64 `json:"sequence"`
	// Rank orders the notifications that have the same Time and Sequence.
	Rank uint64 `json:"rank"`
}

// Compare returns -1, 0 or 1 as p is before, at or after other.
func (p Position) Compare(other Position) int {
	return cmp.Or(
		cmp.Compare(p.Time, other.Time), cmp.Compare(p.Sequence, other.Sequence), cmp.Compare(p.Rank, other.Rank))
}

// encodeEntry returns the member of the sorted set for a payload at p.
func (p Position) encodeEntry(payload []byte) string {
	encoded := binary.BigEndian.AppendUint64(make([]byte, 0, positionBytes+len(payload)), p.Sequence)
	return string(append(binary.BigEndian.AppendUint64(encoded, p.Rank), payload...))
}

func parseEntry(stored store.Scored) (position Position, payload []byte, err error) {
	encoded := []byte(stored.Member)
	if len(encoded) <= positionBytes {
		return position, nil, fmt.Errorf("expected more than %d bytes, got %d", positionBytes, len(encoded))
	}
	position.Time = stored.Score
	position.Sequence = binary.BigEndian.Uint64(encoded)
	position.Rank = binary.BigEndian.Uint64(encoded[8:])
	return position, encoded[positionBytes:], nil
}

// Progress is how far a rule's outbox is complete: through a time, and within that time through a message.
type Progress struct {
	Time     int64
	Sequence uint64
	// BoardCount is for period_closed: the boards of the first window that ends after Time that are in the outbox.
	BoardCount int
	// LatestEntry is for top_changed: the time of the latest entry, which may be after Time.
	LatestEntry int64
}

// GetEnd returns the last position that the progress covers.
func (p Progress) GetEnd() Position {
	return Position{Time: p.Time, Sequence: p.Sequence, Rank: 1<<64 - 1}
}

func (p Progress) encode() string { return fmt.Sprint(p.Time, p.Sequence, p.BoardCount, p.LatestEntry) }

// parseProgress returns the zero value for "".
func parseProgress(encoded string) (Progress, error) {
	var p Progress
	if encoded == "" {
		return p, nil
	}
	if _, err := fmt.Sscan(encoded, &p.Time, &p.Sequence, &p.BoardCount, &p.LatestEntry); err != nil {
		return p, fmt.Errorf("%w: the progress %q of a notification rule: %w", store.ErrCorrupt, encoded, err)
	}
	return p, nil
}

// GetProgress returns the rule's progress in a view's state.
func (r Rule) GetProgress(state store.State) (Progress, error) {
	return parseProgress(state.GetText(store.GetProgressField(r.Definition.Name)))
}
