package oracle

import (
	"cmp"
	"context"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

type presence struct {
	view      *view
	devices   groupMap[[]deviceState]
	isLeave   func(*testevent.Event) bool
	getDevice fieldGetter
	log       *sessionLog
}

// deviceState is the latest event of one of a member's devices.
type deviceState struct {
	device  string
	time    int64
	hasLeft bool
}

// memberTime is a row of a presence or due view.
type memberTime struct {
	Member string
	Micros int64
}

func listMemberTimes(times map[string]int64) []memberTime {
	rows := make([]memberTime, 0, len(times))
	for member, micros := range times {
		rows = append(rows, memberTime{member, micros})
	}
	return rows
}

func newPresence(v *view) presence {
	return presence{
		view: v, devices: groupMap[[]deviceState]{}, log: &sessionLog{latest: groupMap[*session]{}},
		isLeave: v.compileTrigger(v.config.Leave), getDevice: v.resolveField(v.config.Device),
	}
}

func (p presence) deleteMember(member string) {
	p.devices.deleteMember(member)
	p.log.deleteMember(member)
}

func (p presence) clearGroups(match func(string) bool) {
	p.devices.clearGroups(match)
	p.log.clearGroups(match)
}

func (p presence) truncateToResolution(micros int64) int64 {
	return micros - micros%p.view.config.Resolution.Microseconds()
}

// getExpiry returns when a device whose latest event was at micros goes offline.
func (p presence) getExpiry(micros int64) int64 {
	return p.truncateToResolution(micros) + (p.view.config.Resolution + p.view.config.TTL).Microseconds()
}

func (p presence) add(e acceptedEvent) outcome {
	next := deviceState{p.getDevice(e.source), min(e.time, e.received), p.isLeave(e.source)}
	groupExpiry := p.getExpiry(next.time)
	if history := p.view.config.History; history != nil {
		groupExpiry += (history.Step + history.Keep).Microseconds()
	}
	return newOutcome(p.view.writeToGroup(e, groupExpiry, func() rejectReason {
		members := p.devices.getOrCreate(e.group)
		states := members[e.member]
		i := slices.IndexFunc(states, func(state deviceState) bool { return state.device == next.device })
		if i < 0 {
			members[e.member] = append(states, next)
		} else if next.time >= states[i].time {
			states[i] = next
		}
		var expiry int64
		for _, state := range members[e.member] {
			if !state.hasLeft {
				expiry = max(expiry, p.getExpiry(state.time))
			}
		}
		p.log.record(e.group, e.member, e.received, expiry)
		return notRejected
	}))
}

// listOnline returns each member that has a device online at now, with its last-seen time, in no particular order.
func (p presence) listOnline(members map[string][]deviceState, now int64) []memberTime {
	lastSeen := map[string]int64{}
	for member, states := range members {
		for _, state := range states {
			if !state.hasLeft && p.getExpiry(state.time) > now {
				lastSeen[member] = max(lastSeen[member], p.truncateToResolution(state.time))
			}
		}
	}
	return listMemberTimes(lastSeen)
}

func (p presence) check(ctx context.Context, c checkContext) error {
	return cmp.Or(p.checkOnline(ctx, c), p.checkGroupRanks(ctx, c), p.checkHistory(ctx, c))
}

func (p presence) checkGroupRanks(ctx context.Context, c checkContext) error {
	if p.view.config.By == nil {
		return nil
	}
	sizes := map[string]int64{}
	for group, members := range p.devices {
		if count := len(p.listOnline(members, c.now)); count > 0 {
			sizes[group] = int64(count)
		}
	}
	return checkGroupRanks(ctx, c, p.view.newQuery(""), sizes, toCount)
}

func (p presence) checkOnline(ctx context.Context, c checkContext) error {
	return checkEachGroup(p.view, p.devices, func(query aggregates.Query, members map[string][]deviceState) error {
		expected := p.listOnline(members, c.now)
		var count int64
		actual, err := expect.ReadAllPages(ctx, c.reader.Online, query, func(list *aggregates.OnlineList) []memberTime {
			count = list.Count
			return mapSlice(list.Members, func(online aggregates.OnlineMember) memberTime {
				return memberTime{online.Member, online.LastSeen.UnixMicro()}
			})
		})
		if err != nil {
			return err
		}
		newestFirst := func(x, y memberTime) int { return cmp.Compare(y.Micros, x.Micros) }
		if err := expect.Equal("sorted newest first", slices.IsSortedFunc(actual, newestFirst), true); err != nil {
			return err
		}
		// The order of members with equal last-seen times is unspecified.
		thenByMember := func(x, y memberTime) int { return cmp.Or(newestFirst(x, y), cmp.Compare(x.Member, y.Member)) }
		slices.SortFunc(actual, thenByMember)
		slices.SortFunc(expected, thenByMember)
		return cmp.Or(expect.Rows(actual, expected), expect.Equal("count", count, int64(len(expected))))
	})
}
