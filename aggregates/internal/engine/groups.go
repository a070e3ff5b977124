package engine

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// groupSummary is what the boards of one group in a scope have in common.
type groupSummary struct {
	name     uint32
	latest   int64 // the time of the latest item that was applied, or calendar.MinTimestamp
	unlisted bool  // one of its boards is new
}

// summarizeGroups returns the groups that the scope's events name, whether or not they were applied.
func (s *Scope) summarizeGroups() []groupSummary {
	var groups []groupSummary
	var table column.Table
	for index := range s.CountBoards() {
		name := s.GetGroup(index)
		if name == column.EmptyName && len(s.View.Definition.By) > 0 { // the board of all groups together
			continue
		}
		position := table.Find(column.Key{Name: name})
		if int(position) == len(groups) {
			groups = append(groups, groupSummary{name: name, latest: calendar.MinTimestamp})
		}
		group, board := &groups[position], s.boards.GetValue(index)
		if board.accepted {
			group.latest = max(group.latest, board.latest)
		}
		group.unlisted = group.unlisted || !board.listed
	}
	return groups
}

// getGroupScore returns a group's score in the list of groups. It holds only as much
// of the time latest as determines the group's expiry, so that it seldom changes.
func (v *View) getGroupScore(latest int64) (score int64, isConstant bool) {
	if _, expiring := v.Kind.(ExpiringKind); expiring {
		return latest, false
	}
	if v.HasPeriod(schema.All) {
		return 0, true
	}
	// The first time that is in all the event's windows: a week may start before its month.
	score = calendar.MinTimestamp
	for _, period := range v.Periods {
		score = max(score, v.Calendar.FindWindow(period, latest).Start)
	}
	for _, period := range v.Definition.Rolling {
		score = max(score, calendar.RoundDown(latest, calendar.NewRolling(period).Step))
	}
	return score, false
}

func (s *Scope) writeGroups(tx *store.Tx) {
	var changed []column.Ranked
	for _, group := range s.summarizeGroups() {
		if group.latest == calendar.MinTimestamp {
			continue
		}
		if score, isConstant := s.View.getGroupScore(group.latest); group.unlisted || !isConstant {
			changed = append(changed, column.Ranked{Score: score, Index: group.name})
		}
	}
	column.SetNameTies(changed, s.Names.Get)
	column.SortDescending(changed)
	key := s.View.Keyspace.Groups()
	for _, group := range changed {
		tx.Writes.ZRaise(key, group.Score, s.Names.Get(group.Index))
		tx.Writes.MarkBatchBoundary()
	}
}

// deleteExpiredGroups removes up to limit groups that have no data left, unless this commit writes to them.
func (s *Scope) deleteExpiredGroups(tx *store.Tx, limit int) {
	now := s.Watermark
	if s.View.Definition.Rolling != nil { // the group's rolling boards must be empty by then
		now = min(now, tx.State.GetNumber(store.RolledTo))
	}
	expired := s.View.FetchExpiredGroups(tx.Reads, now, limit)
	if len(expired) == 0 {
		return
	}
	for _, group := range s.summarizeGroups() {
		if group.latest != calendar.MinTimestamp {
			delete(expired, s.Names.Get(group.name))
		}
	}
	_, expiring := s.View.Kind.(ExpiringKind)
	for name := range expired {
		tx.Writes.ZRem(s.View.Keyspace.Groups(), name)
		if expiring {
			s.View.deleteBoard(tx, store.Board{Period: schema.All, Group: name})
		}
		for _, period := range s.View.Definition.Rolling {
			s.View.deleteBoard(tx, store.Board{Period: period, Group: name})
		}
		tx.Writes.MarkBatchBoundary()
	}
}

// FetchExpiredGroups returns about limit of the groups that have no data left at now, with the expiry of each.
func (v *View) FetchExpiredGroups(reads *store.Reads, now int64, limit int) map[string]int64 {
	expired := map[string]int64{}
	if v.GetGroupExpiry(0) >= calendar.MaxTimestamp {
		return expired
	}
	for pageLength := 8; len(expired) < limit; pageLength *= 4 {
		fullCount := len(expired) + pageLength
		reads.Range(v.Keyspace.Groups(), len(expired), pageLength, false, func(group store.Scored) {
			if expiry := v.GetGroupExpiry(group.Score); expiry <= now {
				expired[group.Member] = expiry
			}
		})
		if reads.Fetch() != nil || len(expired) < fullCount {
			break
		}
	}
	return expired
}
