// Package presence is the kind that lists who was seen within a ttl. A member's score
// is when it was last seen, rounded down to the resolution, so most heartbeats write nothing.
package presence

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Kind implements engine.Kind, engine.ExpiringKind, engine.HistoricalKind, engine.IndexedKind and groupranks.Kind.
type Kind struct{}

var traits = engine.Traits{
	Name:         schema.KindPresence,
	Parts:        []store.Part{store.Ranks, store.Cells, store.Touched, store.History},
	GroupIndexes: []store.Part{store.Ranks, store.Schedule},
	HoldsMembers: true,
}

// Describe implements engine.Kind.
func (Kind) Describe() engine.Traits { return traits }

// NewWriter implements engine.Kind.
func (Kind) NewWriter(view *engine.View, columns *engine.Columns) (engine.Writer, error) {
	timing := newTiming(view.Definition)
	if view.Definition.Leave != nil {
		return newDeviceWriter(view.Definition, timing, columns)
	}
	return scoreset.NewWriter(view, scoreset.Options{
		Combine:            schema.CombineMax,
		Prepare:            timing.setLastSeen,
		GetMaxExpiredScore: timing.getMaxOfflineScore,
	}), nil
}

// EstimateSize implements engine.Kind.
func (Kind) EstimateSize(definition *schema.View, boardCount, memberCount int64) (int64, string) {
	bytes, rule := scoreset.EstimateSize(definition.Leave != nil, boardCount, memberCount)
	if definition.History != nil {
		rule += ", and about 130 for each step of a group's history in which its count changes"
	}
	return bytes + 2*groupranks.EstimateBytes(definition, boardCount), rule
}

// KeepsHistory implements engine.HistoricalKind.
func (Kind) KeepsHistory(definition *schema.View) bool { return definition.History != nil }

// GetGroupExpiry implements engine.ExpiringKind.
func (Kind) GetGroupExpiry(definition *schema.View, latest int64) int64 {
	timing := newTiming(definition)
	expiry := timing.toLastSeen(latest) + timing.lifetime
	if history := definition.History; history != nil {
		expiry += (history.Step + history.Keep).Microseconds()
	}
	return expiry
}

// timing is a view's durations, in microseconds.
type timing struct {
	resolution int64
	lifetime   int64 // from a last-seen time; so a member goes offline up to one resolution late, and never early
}

func newTiming(definition *schema.View) timing {
	return timing{
		resolution: definition.Resolution.Microseconds(),
		lifetime:   (definition.Resolution + definition.TTL).Microseconds(),
	}
}

func (t timing) toLastSeen(timestamp int64) int64 { return calendar.RoundDown(timestamp, t.resolution) }

// getMaxOfflineScore returns the latest last-seen time that is offline at now.
func (t timing) getMaxOfflineScore(now int64) int64 { return now - t.lifetime }

// setLastSeen sets each item's Value. No time may be later than the
// event's arrival, or a sender with a fast clock could keep a member online.
func (t timing) setLastSeen(items []engine.Item) {
	for i := range items {
		it := &items[i]
		if it.Time > it.Received {
			it.Time = it.Received
			it.Stamp = it.Received
		}
		it.Value.Units = t.toLastSeen(it.Time)
		it.Expired = it.Value.Units <= t.getMaxOfflineScore(it.Received)
	}
}
