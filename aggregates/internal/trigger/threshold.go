package trigger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
)

// markerBytes is about the length of one member's markers.
const markerBytes = 32

// threshold announces the first event after the rule's start that takes a score to each of the rule's thresholds.
type threshold struct{}

func (threshold) observeCommit(c *commit, w *outbox.Writer) error {
	view, rule := w.Rule.View, w.Rule.Definition
	// countReached returns the number of thresholds that value has reached, which are the first ones.
	countReached := func(value scoreset.Value) int {
		count := 0
		for value.Exists && count < len(rule.Thresholds) &&
			view.Definition.ReachesThreshold(value.Units, rule.Thresholds[count]) {
			count++
		}
		return count
	}
	isCrossing := func(before, after scoreset.Value) bool { return countReached(after) > countReached(before) }
	var crossings []scoreset.Change
	for change := range scoreset.ListChanges(c.state, rule.Period, isCrossing) {
		if change.Received > w.Bounds.Start {
			crossings = append(crossings, change)
		}
	}
	if err := c.markers.load(c.tx, c.scope, crossings); err != nil {
		return err
	}
	for _, change := range crossings {
		for _, units := range rule.Thresholds[countReached(change.Before):countReached(change.After)] {
			isFirst := c.markers.add(change, fmt.Sprint(rule.Name, ":", units))
			if isFirst && !change.IsBanned {
				announceCrossing(c.scope, w, change, units)
			}
		}
	}
	w.AdvanceProgress(c.streamTime, c.sequence)
	return nil
}

func announceCrossing(scope *engine.Scope, w *outbox.Writer, change scoreset.Change, units int64) {
	member := scope.Names.Get(change.Member)
	fill := func(n *outbox.Notification) {
		w.Rule.SetWindow(n, scope.GetWindow(change.Board))
		n.Member = member
		n.Threshold = new(scope.View.ToDecimal(units))
		n.Score = new(scope.View.ToDecimal(change.After.Units))
	}
	w.AddForEvent(getCause(change), scope.GetBoardID(change.Board).Group, fill, member, units)
}

func getCause(change scoreset.Change) outbox.Cause {
	return outbox.Cause{Received: change.Received, Sequence: change.Sequence, Index: change.EventIndex}
}

// markerCache holds the markers of the members that cross a threshold in one commit. A marker records that a member
// has reached a rule's threshold on a board, so that a score which falls and rises again is announced once.
type markerCache struct {
	markers map[column.Key][]string // the owner is a board, and the name a member
	changed map[column.Key]bool
}

// load reads the stored markers of those members of changes that the cache lacks.
func (m *markerCache) load(tx *store.Tx, scope *engine.Scope, changes []scoreset.Change) error {
	if m.markers == nil {
		m.markers = map[column.Key][]string{}
		m.changed = map[column.Key]bool{}
	}
	membersByBoard := map[uint32][]uint32{}
	for _, change := range changes {
		key := column.Key{Owner: change.Board, Name: change.Member}
		if _, isCached := m.markers[key]; !isCached && !scope.IsEmpty(change.Board) {
			m.markers[key] = nil
			membersByBoard[change.Board] = append(membersByBoard[change.Board], change.Member)
		}
	}
	for board, members := range membersByBoard {
		getMember := func(i int) string { return scope.Names.Get(members[i]) }
		cacheMarkers := func(i int, encoded string) error {
			m.markers[column.Key{Owner: board, Name: members[i]}] = strings.Fields(encoded)
			return nil
		}
		tx.Reads.HashFields(scope.GetKey(board, store.Reached), len(members), markerBytes, getMember, cacheMarkers)
	}
	return tx.Reads.Fetch()
}

// add gives the member of change a marker, and reports whether it is new.
func (m *markerCache) add(change scoreset.Change, marker string) bool {
	key := column.Key{Owner: change.Board, Name: change.Member}
	if slices.Contains(m.markers[key], marker) {
		return false
	}
	m.markers[key] = append(m.markers[key], marker)
	m.changed[key] = true
	return true
}

// writeChanged stores the new markers, except on boards that have expired.
func (m *markerCache) writeChanged(tx *store.Tx, scope *engine.Scope) {
	for key := range m.changed {
		if !scope.IsExpired(key.Owner) {
			encoded := strings.Join(m.markers[key], " ")
			tx.Writes.HSet(scope.GetKey(key.Owner, store.Reached), scope.Names.Get(key.Name), encoded)
			tx.Writes.MarkBatchBoundary()
		}
	}
}
