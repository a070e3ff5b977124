package oracle

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tallyline/tallyline/schema"
)

// notificationKey is what a notification is about. Times are in microseconds.
type notificationKey struct {
	Rule, Group, Member string
	Time, WindowStart   int64
	Threshold           int64 // in units
}

// expectedNotification is one notification that a rule owes.
type expectedNotification struct {
	key notificationKey
	// contents has more than one element if a command was stored between the same two events as the notification's time.
	// The model does not know which came first. An element is isAbsent if one order gives no notification.
	contents []string
}

// isAbsent is the content of a notification that does not exist.
const isAbsent = "absent"

// memberKey is one member in one group.
type memberKey struct{ group, member string }

// timer is a member's due time, until it arrives.
type timer struct {
	time        int64
	isForgotten bool // since the last event
}

// ruleModel lists the notifications of one rule, which started before the first event.
type ruleModel struct {
	view     *view
	rule     schema.Rule
	expected []expectedNotification

	reached map[notificationKey]bool // with Time 0
	timers  map[memberKey]timer
	// openBoards has the boards that have yet to close, with their contents before each command since the last event.
	openBoards map[boardKey][]string
	// nextTime is no later than any timer or closing time.
	nextTime int64
}

func newRuleModels(v *view) []*ruleModel {
	return mapSlice(v.config.Rules, func(rule schema.Rule) *ruleModel {
		return &ruleModel{
			view: v, rule: rule,
			reached: map[notificationKey]bool{}, timers: map[memberKey]timer{}, openBoards: map[boardKey][]string{},
		}
	})
}

// addObserved is model.add, with its effect on the view's rules.
func (v *view) addObserved(e acceptedEvent) outcome {
	before := make([]memberValue, len(v.rules))
	for i, r := range v.rules {
		r.advanceTo(e.received)
		before[i] = r.getValue(e)
	}
	result := v.model.add(e)
	for i, r := range v.rules {
		r.observeChange(e, before[i], r.getValue(e))
	}
	return result
}

// memberValue is a member's score in units, or its due time.
type memberValue struct {
	units  int64
	exists bool
}

func (r *ruleModel) getBoard(e acceptedEvent) boardKey {
	return boardKey{e.group, findWindow(r.rule.Period, e.time, r.view.zone)}
}

func (r *ruleModel) getScores(key boardKey) map[string]score {
	switch m := r.view.model.(type) {
	case leaderboard:
		return m.scores.boards.members[key]
	case counter:
		return m.scores.boards.members[key]
	}
	return nil
}

func (r *ruleModel) getValue(e acceptedEvent) memberValue {
	if m, isDue := r.view.model.(due); isDue {
		dueTime, exists := m.dueTimes[e.group][e.member]
		return memberValue{dueTime, exists}
	}
	current, exists := r.getScores(r.getBoard(e))[e.member]
	return memberValue{current.units, exists}
}

func (r *ruleModel) expect(key notificationKey, contents ...string) {
	key.Rule = r.rule.Name
	r.expected = append(r.expected, expectedNotification{key, contents})
}

func (r *ruleModel) observeChange(e acceptedEvent, before, after memberValue) {
	switch r.rule.Trigger {
	case schema.TriggerThreshold:
		r.observeScore(e, before, after)
	case schema.TriggerPeriodClosed:
		key := r.getBoard(e)
		if _, isOpen := r.openBoards[key]; !isOpen && !r.view.isClosed(key.window, e.received) {
			r.openBoards[key] = nil
			r.nextTime = min(r.nextTime, r.getClosingTime(key))
		}
	case schema.TriggerDue:
		if before != after {
			r.observeDueTime(e, after)
		}
	}
}

func (r *ruleModel) observeScore(e acceptedEvent, before, after memberValue) {
	for _, threshold := range r.rule.Thresholds {
		hasReached := func(value memberValue) bool {
			isBelow := r.view.config.Combine == schema.CombineMin
			return value.exists && (value.units == threshold || value.units < threshold == isBelow)
		}
		key := notificationKey{Group: e.group, Member: e.member, Threshold: threshold}
		key.WindowStart = r.getBoard(e).window.start
		if hasReached(before) || !hasReached(after) || r.reached[key] {
			continue
		}
		r.reached[key] = true
		if l, isLeaderboard := r.view.model.(leaderboard); !isLeaderboard || !l.banned[e.member] {
			key.Time = e.received
			r.expect(key, fmt.Sprint(after.units))
		}
	}
}

func (r *ruleModel) observeDueTime(e acceptedEvent, dueTime memberValue) {
	delete(r.timers, memberKey{e.group, e.member})
	switch {
	case !dueTime.exists:
	case dueTime.units > e.received:
		r.timers[memberKey{e.group, e.member}] = timer{time: dueTime.units}
		r.nextTime = min(r.nextTime, dueTime.units)
	default:
		r.expect(notificationKey{Group: e.group, Member: e.member, Time: e.received}, fmt.Sprint(dueTime.units))
	}
}

func (r *ruleModel) getClosingTime(key boardKey) int64 {
	return min(r.view.getExpiry(key.window), key.window.end+r.view.config.CloseAfter.Microseconds())
}

// formatBoard returns the content of a notification about a leaderboard's or a counter's board.
func (r *ruleModel) formatBoard(key boardKey) string {
	scores := r.getScores(key)
	l, isLeaderboard := r.view.model.(leaderboard)
	if !isLeaderboard {
		if total, exists := scores[""]; exists {
			return fmt.Sprint(total.units)
		}
		return isAbsent
	}
	rows := l.rankMembers(scores)
	if len(rows) == 0 {
		return isAbsent
	}
	return formatRows(int64(len(rows)), rows[:min(len(rows), r.rule.Top)])
}

func formatRows(total int64, rows []rankedRow) string {
	format := func(row rankedRow) string { return fmt.Sprintf("%d:%q=%d", row.Rank, row.Member, row.Units) }
	return fmt.Sprint(total, mapSlice(rows, format))
}

// advanceTo lists what is due by now, which is the time of the next event.
func (r *ruleModel) advanceTo(now int64) {
	if now < r.nextTime {
		return
	}
	r.nextTime = maxTimestamp
	for key, pending := range r.timers {
		contents := []string{fmt.Sprint(pending.time)}
		if pending.isForgotten {
			contents = append(contents, isAbsent)
		}
		if pending.time <= now {
			r.expect(notificationKey{Group: key.group, Member: key.member, Time: pending.time}, contents...)
		}
		if pending.time <= now || pending.isForgotten {
			delete(r.timers, key)
		} else {
			r.nextTime = min(r.nextTime, pending.time)
		}
	}
	for key, earlierContents := range r.openBoards {
		closingTime := r.getClosingTime(key)
		if closingTime > now {
			r.openBoards[key] = nil
			r.nextTime = min(r.nextTime, closingTime)
			continue
		}
		delete(r.openBoards, key)
		r.expect(notificationKey{Group: key.group, Time: closingTime, WindowStart: key.window.start},
			append(earlierContents, r.formatBoard(key))...)
	}
}

// observeCommand is called before the command is applied. It does not support a forget of a group or of a composite.
func (r *ruleModel) observeCommand(command Command) {
	r.nextTime = 0
	for key, contents := range r.openBoards {
		r.openBoards[key] = append(contents, r.formatBoard(key))
	}
	if command.Action != Forget {
		return
	}
	maps.DeleteFunc(r.reached, func(key notificationKey, _ bool) bool { return key.Member == command.Member })
	for key, pending := range r.timers {
		if key.member == command.Member {
			r.timers[key] = timer{time: pending.time, isForgotten: true}
		}
	}
}

// listExpected returns all notifications that the rule owes, now and later, if no more events arrive.
func (r *ruleModel) listExpected() []expectedNotification {
	if p, isPresence := r.view.model.(presence); isPresence {
		return r.listTransitions(p.log)
	}
	future := *r
	future.expected = slices.Clone(r.expected)
	future.timers = maps.Clone(r.timers)
	future.openBoards = maps.Clone(r.openBoards)
	future.advanceTo(maxTimestamp)
	return future.expected
}

// listTransitions is listExpected for online and offline. A forget ends a session with no notification, unless its ttl
// had passed.
func (r *ruleModel) listTransitions(log *sessionLog) []expectedNotification {
	var expected []expectedNotification
	for _, s := range log.sessions {
		key := notificationKey{Rule: r.rule.Name, Group: s.group, Member: s.member, Time: s.start}
		contents := []string{""}
		if r.rule.Trigger == schema.TriggerOffline {
			key.Time = s.end
			if s.isForgotten {
				contents = append(contents, isAbsent)
			}
		}
		expected = append(expected, expectedNotification{key, contents})
	}
	return expected
}
