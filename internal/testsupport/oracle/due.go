package oracle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

type due struct {
	view       *view
	eventTimes groupMap[int64] // the time of each member's latest event, cancellations included
	dueTimes   groupMap[int64]
	isCancel   func(*testevent.Event) bool
}

func newDue(v *view) due {
	if v.config.At != "due" {
		v.configErr = fmt.Errorf("the oracle's events are due at `due`, not %q", v.config.At)
	}
	return due{v, groupMap[int64]{}, groupMap[int64]{}, v.compileTrigger(v.config.Cancel)}
}

func (d due) add(e acceptedEvent) outcome {
	isCancel := d.isCancel(e.source)
	if !isCancel && e.source.Due == 0 {
		return newOutcome(missing)
	}
	return newOutcome(d.view.writeToGroup(e, maxTimestamp, func() rejectReason {
		eventTimes := d.eventTimes.getOrCreate(e.group)
		dueTimes := d.dueTimes.getOrCreate(e.group)
		switch {
		case e.time < eventTimes[e.member]:
			return notRejected
		case isCancel:
			delete(dueTimes, e.member)
		case !fitsMaxMembers(d.view, dueTimes, e.member):
			return overSize
		default:
			dueTimes[e.member] = e.source.Due
		}
		eventTimes[e.member] = e.time
		return notRejected
	}))
}

func (d due) deleteMember(member string) {
	d.eventTimes.deleteMember(member)
	d.dueTimes.deleteMember(member)
}

func (d due) clearGroups(match func(string) bool) {
	d.eventTimes.clearGroups(match)
	d.dueTimes.clearGroups(match)
}

func (d due) check(ctx context.Context, c checkContext) error {
	return checkEachGroup(d.view, d.dueTimes, func(query aggregates.Query, dueTimes map[string]int64) error {
		expected := listMemberTimes(dueTimes)
		slices.SortFunc(expected, func(x, y memberTime) int {
			return cmp.Or(cmp.Compare(x.Micros, y.Micros), cmp.Compare(x.Member, y.Member))
		})
		getPage := func(list *aggregates.DueList) (int64, []memberTime) {
			return list.Total, mapSlice(list.Entries, func(entry aggregates.DueMember) memberTime {
				return memberTime{entry.Member, entry.At.UnixMicro()}
			})
		}
		return expect.AllPages(ctx, c.reader.Due, query, expected, getPage)
	})
}
