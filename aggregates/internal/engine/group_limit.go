package engine

import (
	"errors"
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/internal/store"
)

var tooManyGroups = &Rejection{
	Reason: OverSize,
	Cause:  errors.New("it would start a new group, and the view has max_groups already"),
}

// groupLimit enforces max_groups in sequential mode. A group stops counting toward
// it at the stream time when all of its data has expired, however late that is deleted.
type groupLimit struct {
	view           *View
	count          int64            // of the groups that count toward max_groups
	expiries       map[string]int64 // of the groups that the accumulator names, or that expire during it
	earliestExpiry int64            // no value in expiries is lower
}

// readStoredGroups queues a read of the scope's groups in the stored list, and returns the number of them.
func readStoredGroups(tx *store.Tx, scope *Scope, found func(name string, score int64)) int {
	groups := scope.summarizeGroups()
	getName := func(i int) string { return scope.Names.Get(groups[i].name) }
	tx.Reads.Scores(scope.View.Keyspace.Groups(), len(groups), getName, func(i int, score int64) {
		found(getName(i), score)
	})
	return len(groups)
}

// checkGroupCount returns ErrSequentialModeRequired if the accumulator's groups might exceed max_groups.
// The groups of late events count too, because in a full view those events are over_size instead.
func (c *Accumulator) checkGroupCount(tx *store.Tx) error {
	maxGroups := c.scope.View.Definition.MaxGroups
	if maxGroups == 0 || c.scope.CountBoards() == 0 {
		return nil
	}
	var knownCount int
	namedCount := readStoredGroups(tx, c.scope, func(string, int64) { knownCount++ })
	storedCount := tx.Reads.FetchMemberCount(c.scope.View.Keyspace.Groups())
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	if storedCount+int64(namedCount-knownCount) > maxGroups {
		return ErrSequentialModeRequired
	}
	return nil
}

// load fetches the scope's groups, and those that expire by lastArrival.
func (l *groupLimit) load(tx *store.Tx, scope *Scope, lastArrival int64) error {
	if l.view.Definition.MaxGroups == 0 || scope.CountBoards() == 0 {
		return nil
	}
	l.expiries = l.view.FetchExpiredGroups(tx.Reads, lastArrival, math.MaxInt)
	l.earliestExpiry = calendar.MinTimestamp
	readStoredGroups(tx, scope, func(name string, score int64) { l.expiries[name] = l.view.GetGroupExpiry(score) })
	l.count = tx.Reads.FetchMemberCount(l.view.Keyspace.Groups())
	return tx.Reads.Fetch()
}

// admits reports whether an event of group that arrives at now is within max_groups.
func (l *groupLimit) admits(group string, now int64) bool {
	maxGroups := l.view.Definition.MaxGroups
	if maxGroups == 0 {
		return true
	}
	if expiry, counted := l.expiries[group]; counted && expiry > now {
		return true
	}
	if l.count >= maxGroups && l.earliestExpiry <= now {
		l.removeExpired(now)
	}
	return l.count < maxGroups
}

func (l *groupLimit) removeExpired(now int64) {
	l.earliestExpiry = calendar.MaxTimestamp
	for group, expiry := range l.expiries {
		if expiry <= now {
			delete(l.expiries, group)
			l.count--
		} else {
			l.earliestExpiry = min(l.earliestExpiry, expiry)
		}
	}
}

// extend makes group count toward max_groups until the data of an event at eventTime has expired.
func (l *groupLimit) extend(group string, eventTime int64) {
	if l.view.Definition.MaxGroups == 0 {
		return
	}
	if l.expiries == nil {
		l.expiries = map[string]int64{}
	}
	expiry := l.view.GetGroupExpiry(eventTime)
	if previous, counted := l.expiries[group]; counted {
		expiry = max(expiry, previous)
	} else {
		l.count++
	}
	l.expiries[group] = expiry
	l.earliestExpiry = min(l.earliestExpiry, expiry)
}
