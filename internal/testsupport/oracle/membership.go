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

type memberSet = map[string]struct{}

// memberSets holds the exact members of each board, for the set and distinct kinds.
type memberSets struct {
	view         *view
	boards       *boardMap[struct{}]
	isIncomplete map[boardKey]bool // max_members has rejected a member of the board
}

func newMemberSets(v *view) memberSets {
	return memberSets{v, newBoardMap[struct{}](v), map[boardKey]bool{}}
}

func (s memberSets) add(e acceptedEvent) outcome {
	return s.boards.writeToBoards(e, func(key boardKey, members memberSet) rejectReason {
		if !fitsMaxMembers(s.view, members, e.member) {
			s.isIncomplete[key] = true
			return overSize
		}
		members[e.member] = struct{}{}
		return notRejected
	})
}

type set struct{ sets memberSets }

func (s set) add(e acceptedEvent) outcome         { return s.sets.add(e) }
func (s set) deleteMember(member string)          { s.sets.boards.deleteMember(member) }
func (s set) clearGroups(match func(string) bool) { s.sets.boards.clearGroups(match) }

func (s set) check(ctx context.Context, c checkContext) error {
	countMembers := func(_ aggregates.Query, members memberSet) (int64, error) { return int64(len(members)), nil }
	if err := s.sets.boards.checkGroupRanks(ctx, c, countMembers, toCount); err != nil {
		return err
	}
	return s.sets.boards.checkEach(c.now, func(key boardKey, query aggregates.Query, members memberSet) error {
		var isComplete bool
		getPage := func(list *aggregates.MemberList) (int64, []string) {
			isComplete = list.Complete
			return list.Count, list.Members
		}
		err := expect.AllPages(ctx, c.reader.Members, query, slices.Sorted(maps.Keys(members)), getPage)
		if err != nil || len(members) == 0 {
			return err
		}
		return expect.Equal("complete", isComplete, !s.sets.isIncomplete[key])
	})
}

type distinct struct {
	view *view
	sets memberSets
}

func (d distinct) add(e acceptedEvent) outcome         { return d.sets.add(e) }
func (d distinct) clearGroups(match func(string) bool) { d.sets.boards.clearGroups(match) }

// deleteMember does nothing, because a HyperLogLog sketch does not support deletion.
func (distinct) deleteMember(string) {}

// check expects the groups to be ranked by the product's own estimates, each of which it compares with the exact count.
func (d distinct) check(ctx context.Context, c checkContext) error {
	readEstimate := func(query aggregates.Query, _ memberSet) (int64, error) {
		actual, err := c.reader.Distinct(ctx, query)
		if err != nil {
			return 0, err
		}
		return int64(actual.Estimate), nil
	}
	return cmp.Or(d.checkBoards(ctx, c), d.sets.boards.checkGroupRanks(ctx, c, readEstimate, toCount),
		d.checkTrailing(ctx, c))
}

func (d distinct) checkBoards(ctx context.Context, c checkContext) error {
	allMembers := memberSet{}
	err := d.sets.boards.checkEach(c.now, func(key boardKey, query aggregates.Query, members memberSet) error {
		if key.window.period == schema.Month {
			maps.Copy(allMembers, members)
		}
		return d.checkEstimate(ctx, c, query, len(members))
	})
	if _, monthsExpire := d.view.config.Keep[schema.Month]; err != nil || monthsExpire {
		return err
	}
	allTime := aggregates.Query{View: d.view.config.Name, Period: schema.All.String()}
	return d.checkEstimate(ctx, c, allTime, len(allMembers))
}

// checkTrailing compares a week's series of windows of three days, in a view that keeps its days.
func (d distinct) checkTrailing(ctx context.Context, c checkContext) error {
	if _, daysExpire := d.view.config.Keep[schema.Day]; daysExpire {
		return nil
	}
	today := time.UnixMicro(findWindow(schema.Day, c.now, d.view.zone).start).In(d.view.zone)
	getMidnight := func(dayOffset int) int64 { return today.AddDate(0, 0, dayOffset).UnixMicro() }
	actual, err := c.reader.Distinct(ctx, aggregates.Query{
		View: d.view.config.Name, From: formatTime(getMidnight(-6)), To: formatTime(getMidnight(1)),
		Step: "day", Trailing: "3d",
	})
	if err != nil {
		return err
	}
	for i, step := range actual.Series {
		start, end, members := getMidnight(i-8), getMidnight(i-5), memberSet{}
		for key, dayMembers := range d.sets.boards.members {
			if key.window.period == schema.Day && start <= key.window.start && key.window.start < end {
				maps.Copy(members, dayMembers)
			}
		}
		if err := d.compareEstimate("the three days up to "+step.Label, step.Estimate, len(members)); err != nil {
			return err
		}
	}
	return expect.Equal("trailing windows", len(actual.Series), 7)
}

func (d distinct) checkEstimate(ctx context.Context, c checkContext, query aggregates.Query, expected int) error {
	actual, err := c.reader.Distinct(ctx, query)
	if err != nil {
		return err
	}
	if !actual.Approximate || actual.Low > actual.Estimate || actual.Estimate > actual.High {
		return fmt.Errorf("the estimate is not marked approximate, or is outside its own bounds: %+v", actual)
	}
	return d.compareEstimate(query.Period, actual.Estimate, expected)
}

// compareEstimate allows an error of three times the view's tolerance, about six standard errors, because one correct
// estimate in twenty is outside the tolerance itself.
func (d distinct) compareEstimate(label string, estimate uint64, expected int) error {
	maxError := 3*d.view.config.Tolerance*float64(expected) + min(2, float64(expected/4))
	if math.Abs(float64(estimate)-float64(expected)) > maxError {
		return fmt.Errorf("%s: the estimate is %d, and the exact count is %d", label, estimate, expected)
	}
	return nil
}

type seen struct {
	view    *view
	members groupMap[struct{}]
}

func (s seen) clearGroups(match func(string) bool) { s.members.clearGroups(match) }

// deleteMember does nothing, because a Bloom filter does not support deletion.
func (seen) deleteMember(string) {}

func (s seen) add(e acceptedEvent) outcome {
	return newOutcome(s.view.writeToGroup(e, maxTimestamp, func() rejectReason {
		s.members.getOrCreate(e.group)[e.member] = struct{}{}
		return notRejected
	}))
}

func (s seen) check(ctx context.Context, c checkContext) error {
	return checkEachGroup(s.view, s.members, func(query aggregates.Query, members memberSet) error {
		if err := checkFalsePositives(ctx, c, query); err != nil {
			return err
		}
		return expect.EachMember(ctx, c.maxLookups, query, members, func(query aggregates.Query, _ struct{}) error {
			actual, err := c.reader.Seen(ctx, query)
			if err != nil {
				return err
			}
			return expect.Equal("answer", actual.Answer, "probably")
		})
	})
}

// checkFalsePositives fails if members that were never sent test positive far more often than the stated rate.
func checkFalsePositives(ctx context.Context, c checkContext, query aggregates.Query) error {
	const probeCount = 40
	var actualCount, expectedCount float64
	for i := range probeCount {
		query.Member = fmt.Sprint("never sent", i)
		result, err := c.reader.Seen(ctx, query)
		if err != nil {
			return err
		}
		expectedCount += result.FalsePositiveRate
		if result.Answer != "no" {
			actualCount++
		}
	}
	if actualCount > 2*expectedCount+10 {
		return fmt.Errorf("%.0f of %d absent members tested positive, and the stated rate gives %.1f",
			actualCount, probeCount, expectedCount)
	}
	return nil
}
