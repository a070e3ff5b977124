package oracle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/schema"
)

// session is an interval of the stream's time in which one member is online.
type session struct {
	group, member string
	start, end    int64
	// startOrder and endOrder number the events that started and ended it. endOrder is 0 if the ttl ends it.
	startOrder, endOrder int
	// A forget ended the session at some time from forgottenFrom to end, if isForgotten.
	// The model knows only between which two events a command was stored.
	isForgotten   bool
	forgottenFrom int64
}

// sessionLog holds every session of a presence view.
type sessionLog struct {
	sessions     []*session
	latest       groupMap[*session]
	unbounded    []*session // forgotten since the last event
	eventCount   int
	lastReceived int64
}

// record follows an event that was received at the given time, after which its member is online until expiry.
func (l *sessionLog) record(group, member string, received, expiry int64) {
	l.eventCount++
	l.lastReceived = received
	for _, s := range l.unbounded {
		s.end = min(s.end, received)
	}
	l.unbounded = nil
	current := l.latest[group][member]
	switch wasOnline := current != nil && current.end > received; {
	case wasOnline && expiry > received:
		current.end = expiry
	case wasOnline:
		current.end = received
		current.endOrder = l.eventCount
	case expiry > received:
		added := &session{group: group, member: member, start: received, end: expiry, startOrder: l.eventCount}
		l.sessions = append(l.sessions, added)
		l.latest.getOrCreate(group)[member] = added
	}
}

func (l *sessionLog) deleteMember(member string) {
	for _, members := range l.latest {
		if s := members[member]; s != nil && s.end > l.lastReceived {
			s.isForgotten = true
			s.forgottenFrom = l.lastReceived
			s.endOrder = l.eventCount
			l.unbounded = append(l.unbounded, s)
		}
	}
	l.latest.deleteMember(member)
}

func (l *sessionLog) clearGroups(match func(string) bool) {
	l.sessions = slices.DeleteFunc(l.sessions, func(s *session) bool { return match(s.group) })
	l.latest.clearGroups(match)
}

// transition is the start or the end of a session.
type transition struct {
	session  *session
	time     int64
	isOnline bool
}

// listTransitions returns the transitions up to until, in order.
// A forgotten session ends as late as it may have if isLatest, and otherwise as early.
func (l *sessionLog) listTransitions(until int64, isLatest bool) []transition {
	var transitions []transition
	for _, s := range l.sessions {
		end := s.end
		if s.isForgotten && !isLatest {
			end = s.forgottenFrom
		}
		transitions = append(transitions, transition{s, s.start, true}, transition{s, end, false})
	}
	getOrder := func(t transition) int {
		if t.isOnline {
			return 2 * t.session.startOrder
		}
		return 2*t.session.endOrder + 1
	}
	slices.SortStableFunc(transitions, func(x, y transition) int {
		return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(getOrder(x), getOrder(y)))
	})
	return slices.DeleteFunc(transitions, func(t transition) bool { return t.time > until })
}

// stepHistory is the history of one group in one step.
type stepHistory struct {
	Peak, PeakTime int64
	mean           float64
}

// summarizeStep returns the history of group from start to end.
func summarizeStep(transitions []transition, group string, start, end int64) stepHistory {
	var count int64
	history := stepHistory{PeakTime: start}
	for _, t := range transitions {
		if t.session.group != group || t.time >= end {
			continue
		}
		delta := int64(-1)
		if t.isOnline {
			delta = 1
		}
		count += delta
		history.mean += float64(delta) * float64(end-max(start, t.time)) / float64(end-start)
		if isTTL := !t.isOnline && t.session.endOrder == 0; t.time < start || t.time == start && isTTL {
			history.Peak = count
		} else if count > history.Peak {
			history.Peak = count
			history.PeakTime = t.time
		}
	}
	return history
}

// checkHistory compares each step of each group's history, from the first session on.
func (p presence) checkHistory(ctx context.Context, c checkContext) error {
	if p.view.config.History == nil || len(p.log.sessions) == 0 {
		return nil
	}
	earliest, latest := p.log.listTransitions(maxTimestamp, false), p.log.listTransitions(maxTimestamp, true)
	for _, group := range slices.Sorted(maps.Keys(p.devices)) {
		query := p.view.newQuery(group)
		query.From = formatTime(earliest[0].time)
		query.Step = p.view.config.History.Step.String()
		actual, err := c.reader.Online(ctx, query)
		if err == nil {
			err = p.compareHistory(actual, group, earliest, latest)
		}
		if err != nil {
			return fmt.Errorf("the history of group %q: %w", group, err)
		}
	}
	return nil
}

func (p presence) compareHistory(actual *aggregates.OnlineList, group string, earliest, latest []transition) error {
	length := p.view.config.History.Step.Microseconds()
	midnight := findWindow(schema.Day, earliest[0].time, p.view.zone).start
	start := earliest[0].time - (earliest[0].time-midnight)%length
	var peak int64
	for i, step := range actual.Series {
		if err := expect.Equal("start", step.Start.UnixMicro(), start); err != nil {
			return err
		}
		low, high := summarizeStep(earliest, group, start, start+length), summarizeStep(latest, group, start, start+length)
		isPeakRight := low.Peak <= step.Peak && step.Peak <= high.Peak
		if low.Peak == high.Peak && low.PeakTime == high.PeakTime {
			isPeakRight = isPeakRight && step.PeakAt.UnixMicro() == low.PeakTime
		}
		const epsilon = 1e-6
		isMeanRight := low.mean-epsilon <= step.Mean && step.Mean <= high.mean+epsilon
		if isPartial := i == len(actual.Series)-1; isPartial { // it ends at the stream's clock, which the model lacks
			isMeanRight = step.Mean <= float64(step.Peak)+epsilon && !math.IsNaN(step.Mean)
		}
		if !isPeakRight || !isMeanRight {
			return fmt.Errorf("got %+v, expected from %+v to %+v", step, low, high)
		}
		peak = max(peak, step.Peak)
		start += length
	}
	if lastStart := p.log.sessions[len(p.log.sessions)-1].start; start <= lastStart {
		return fmt.Errorf("the series ends at %v, before the last session starts", time.UnixMicro(start))
	}
	return expect.Equal("peak", *actual.Peak, peak)
}
