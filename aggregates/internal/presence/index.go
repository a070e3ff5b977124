package presence

import (
	"cmp"
	"math"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

const (
	// maxDueGroups is the most groups that a commit recounts for the ranking alone because a member's ttl has passed.
	maxDueGroups = 100_000
	// groupCommitBytes is about what a commit allocates for a groupChange and its reads.
	groupCommitBytes = 400
)

// listener receives the transitions of each commit.
type listener interface {
	// writeTransitions is called with the groups that the commit has recounted. Some may have no
	// transition. Later calls have no transition before through, and none by ttl at through.
	writeTransitions(tx *store.Tx, groups []*groupChange, through int64) error
}

// clockSpan is the stream time that a commit covers: all before start was covered by earlier commits.
type clockSpan struct{ start, end int64 }

// groupChange is what one commit finds out about one group.
type groupChange struct {
	name string
	// transitions is in order. It and startCount are set only if the index has a listener.
	transitions []Transition
	startCount  int64 // of the members online at the start of the commit's span

	count      int64 // of the members online at the end of the span
	nextExpiry int64 // none of those goes offline by ttl before this time
	isDue      bool  // a stored member may go offline by ttl during the span
	board      uint32
}

// index follows the number of members online in each group as the stream's clock advances. It writes the ranking of
// the groups, and gives the transitions to its listeners.
//
// A commit recounts the groups in which its events change who is online, and those that are due by the schedule, which
// holds a lower bound of each group's next expiry. A heartbeat only delays an expiry, so it changes neither.
type index struct {
	scope     *engine.Scope
	timing    timing
	members   memberState
	isGrouped bool
	listeners []listener
	timeline  *timeline // nil without listeners
}

// NewIndex implements engine.IndexedKind.
func (Kind) NewIndex(scope *engine.Scope, state engine.State) engine.Index {
	definition := scope.View.Definition
	x := &index{scope: scope, timing: newTiming(definition), isGrouped: len(definition.By) > 0}
	if definition.History != nil {
		x.listeners = append(x.listeners, historyWriter{view: scope.View})
	}
	if observer, hasRules := scope.View.Observer.(transitionObserver); hasRules {
		x.listeners = append(x.listeners, notifier{observer: observer})
	}
	if !x.isGrouped && len(x.listeners) == 0 {
		return nil
	}
	if devices, hasDevices := state.(*deviceState); hasDevices {
		x.members = devices
	} else {
		x.members = scoreState{cells: scoreset.GetCells(state), timing: x.timing}
	}
	if len(x.listeners) > 0 {
		x.timeline = &timeline{timing: x.timing, members: x.members, hasLeave: definition.Leave != nil}
	}
	return x
}

func getBoard(group string) store.Board { return store.Board{Period: schema.All, Group: group} }

func getScheduleKey(keyspace store.Keyspace) string {
	return keyspace.Key(getBoard(""), store.Schedule)
}

func (x *index) getRanksKey(group string) string {
	return x.scope.View.Keyspace.Key(getBoard(group), store.Ranks)
}

func (x *index) Add(items []engine.Item) {
	if x.timeline != nil {
		x.timeline.add(items)
	}
}

func (x *index) Bytes() int {
	bytes := groupCommitBytes * int(x.scope.CountBoards())
	if x.timeline != nil {
		bytes += x.timeline.bytes()
	}
	return bytes
}

// getSpan returns the commit's span. With a timeline it reaches the last
// event and the command that follows the commit, which may both be past the watermark.
func (x *index) getSpan(tx *store.Tx) clockSpan {
	start := tx.State.GetNumber(store.PresenceClock)
	span := clockSpan{start: start, end: max(start, x.scope.Watermark)}
	if x.timeline != nil {
		span.end = max(span.end, x.timeline.lastArrival, x.scope.NextCommandTime)
	}
	return span
}

func (x *index) Write(tx *store.Tx) error {
	span := x.getSpan(tx)
	dueGroups, err := x.fetchDueGroups(tx, span)
	if err != nil {
		return err
	}
	tx.SetNumber(store.PresenceClock, span.end)
	return x.writeGroups(tx, x.listGroups(dueGroups, span), span)
}

func (x *index) writeGroups(tx *store.Tx, groups []*groupChange, span clockSpan) error {
	if err := x.recount(tx, groups, span); err != nil {
		return err
	}
	x.writeCounts(tx, groups)
	for _, group := range groups {
		slices.SortFunc(group.transitions, compareTransitions)
	}
	for _, l := range x.listeners {
		if err := l.writeTransitions(tx, groups, span.end); err != nil {
			return err
		}
	}
	return nil
}

// fetchDueGroups returns the groups in which a stored member may go offline by the end of span.
func (x *index) fetchDueGroups(tx *store.Tx, span clockSpan) (map[string]bool, error) {
	getLastExpired := func(now int64) int64 { return x.timing.toLastSeen(x.timing.getMaxOfflineScore(now)) }
	hasExpiry := getLastExpired(span.end) > getLastExpired(span.start)
	groups := map[string]bool{}
	if !x.isGrouped {
		if hasExpiry {
			groups[""] = true
		}
		return groups, nil
	}
	limit := math.MaxInt
	if x.timeline == nil {
		limit = maxDueGroups // the others follow in later seconds
	}
	if hasExpiry || span.end/calendar.MicrosPerSecond > span.start/calendar.MicrosPerSecond {
		for _, group := range tx.Reads.FetchBetween(getScheduleKey(tx.Keyspace), store.Lowest, span.end, limit) {
			groups[group.Member] = true
		}
	}
	unranked, err := groupranks.TakeUnrankedBoards(tx, x.scope.View)
	for _, board := range unranked {
		groups[board.Group] = true
	}
	return groups, cmp.Or(err, tx.Reads.Fetch())
}

// listGroups returns the groups to recount: dueGroups, which it consumes, and those that the commit's events change.
func (x *index) listGroups(dueGroups map[string]bool, span clockSpan) []*groupChange {
	var groups []*groupChange
	for board := range x.scope.ListWritten() {
		group := x.newGroupChange(board)
		group.isDue = dueGroups[group.name]
		delete(dueGroups, group.name)
		isChanged := x.addWrittenMembers(&group, span.end)
		if x.timeline != nil {
			for _, cell := range x.members.listCells(board) {
				group.transitions = x.timeline.replay(group.transitions, cell, span)
			}
		}
		if isChanged || group.isDue || len(group.transitions) > 0 {
			groups = append(groups, new(group))
		}
	}
	for name := range dueGroups {
		groups = append(groups, &groupChange{name: name, nextExpiry: math.MaxInt64, isDue: true, board: engine.NoBoard})
	}
	return groups
}

func (x *index) newGroupChange(board uint32) groupChange {
	return groupChange{name: x.scope.GetBoardID(board).Group, nextExpiry: math.MaxInt64, board: board}
}

// addWrittenMembers adds the effect of the written cells of a group's board to its count and nextExpiry at now.
// It reports whether a member has come online, or goes offline earlier than it would have.
func (x *index) addWrittenMembers(group *groupChange, now int64) (isChanged bool) {
	maxOfflineScore := x.timing.getMaxOfflineScore(now)
	for _, cell := range x.members.listCells(group.board) {
		before, after := x.members.getStoredLastSeen(cell), x.members.getWrittenLastSeen(cell)
		if before > maxOfflineScore {
			group.count--
			isChanged = isChanged || after < before
		}
		if after > maxOfflineScore {
			group.count++
			group.nextExpiry = min(group.nextExpiry, after+x.timing.lifetime)
			isChanged = isChanged || before <= maxOfflineScore
		}
	}
	return isChanged
}

// recount adds the stored members to the counts of groups and, with a timeline, to their transitions.
func (x *index) recount(tx *store.Tx, groups []*groupChange, span clockSpan) error {
	minStartScore, minEndScore := x.timing.getMaxOfflineScore(span.start)+1, x.timing.getMaxOfflineScore(span.end)+1
	type rankRange struct{ offset, length int64 }
	expiring := make([]rankRange, len(groups))
	for i, group := range groups {
		if group.board != engine.NoBoard && x.scope.IsEmpty(group.board) {
			continue
		}
		key := x.getRanksKey(group.name)
		tx.Reads.Count(key, minEndScore, store.Highest, func(count int64) {
			group.count += count
			group.startCount += count
		})
		if x.isGrouped {
			tx.Reads.RangeFrom(key, minEndScore, 1, func(first store.Scored) {
				group.nextExpiry = min(group.nextExpiry, first.Score+x.timing.lifetime)
			})
		}
		if x.timeline != nil && group.isDue {
			tx.Reads.Count(key, store.Lowest, minStartScore-1, func(count int64) { expiring[i].offset = count })
			tx.Reads.Count(key, minStartScore, minEndScore-1, func(count int64) { expiring[i].length = count })
		}
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for i, group := range groups {
		if expiring[i].length > 0 {
			group.startCount += expiring[i].length
			x.readExpiries(tx.Reads, group, int(expiring[i].offset), int(expiring[i].length), minEndScore)
		}
	}
	return tx.Reads.Fetch()
}

// readExpiries queues a read that adds a transition for each of a group's length stored members from the rank offset,
// except those that the timeline has replayed. All their scores are below minEndScore.
func (x *index) readExpiries(reads *store.Reads, group *groupChange, offset, length int, minEndScore int64) {
	isReplayed := map[string]bool{}
	if group.board != engine.NoBoard {
		for _, cell := range x.members.listCells(group.board) {
			if lastSeen := x.members.getStoredLastSeen(cell); lastSeen != neverSeen && lastSeen < minEndScore {
				isReplayed[x.members.getMember(cell)] = true
			}
		}
	}
	reads.Range(x.getRanksKey(group.name), offset, length, false, func(row store.Scored) {
		if !isReplayed[row.Member] {
			expiry := Transition{Member: row.Member, Time: row.Score + x.timing.lifetime, Cause: CauseTTL}
			group.transitions = append(group.transitions, expiry)
		}
	})
}

// writeCounts writes the ranking and the schedule of a view that has groups.
func (x *index) writeCounts(tx *store.Tx, groups []*groupChange) {
	if !x.isGrouped {
		return
	}
	var changes groupranks.Changes
	scheduleKey := getScheduleKey(tx.Keyspace)
	for _, group := range groups {
		changes.SetCount(getBoard(group.name), group.count)
		if group.nextExpiry < calendar.MaxTimestamp {
			tx.Writes.ZAdd(scheduleKey, group.nextExpiry, group.name)
		} else {
			tx.Writes.ZRem(scheduleKey, group.name)
		}
		tx.Writes.MarkBatchBoundary()
	}
	changes.Write(tx)
}

// ApplyCommand takes the members that a forget has erased
// offline. The commit before the command has moved the clock to its time.
func (x *index) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	now := tx.State.GetNumber(store.PresenceClock)
	var groups []*groupChange
	for board := range task.ListChanged() {
		group := x.newGroupChange(board)
		x.addWrittenMembers(&group, now)
		for range -group.count {
			group.transitions = append(group.transitions, Transition{Time: now, Cause: CauseForget})
		}
		groups = append(groups, &group)
	}
	return x.writeGroups(tx, groups, clockSpan{start: now, end: now})
}
