package oracle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/schema"
)

// maxRollingLag is how far a rolling window may be behind the as_of of its result.
const maxRollingLag = time.Minute

// findStep returns the step of a rolling period that contains micros, and when it leaves the window.
func findStep(period schema.Period, micros int64) (step timeWindow, expiry int64) {
	length, stepLength := period.GetRolling()
	start := micros - micros%stepLength.Microseconds()
	step = timeWindow{period, start, start + stepLength.Microseconds()}
	return step, step.end + length.Microseconds()
}

// writeToSteps is writeToBoards for the rolling periods, of which the model keeps every step as a board.
func (t scoreTable) writeToSteps(
	e acceptedEvent, result outcome, write func(boardKey, map[string]score) rejectReason,
) outcome {
	for _, period := range t.view.config.Rolling {
		_, expiry := findStep(period, e.time)
		reason := t.view.writeToGroup(e, expiry, func() rejectReason {
			if expiry <= e.received {
				return late
			}
			step, _ := findStep(period, min(e.time, e.received))
			key := boardKey{e.group, step}
			return write(key, t.steps.getOrCreate(key))
		})
		result.applied = result.applied || reason == notRejected
		result.reason = cmp.Or(result.reason, reason)
	}
	return result
}

// mergeSteps returns the members of each group in the steps of period that start at from or later.
func (t scoreTable) mergeSteps(period schema.Period, from int64) groupMap[score] {
	groups := groupMap[score]{}
	for _, key := range slices.SortedFunc(maps.Keys(t.steps.members), compareBoardKeys) {
		merged := groups.getOrCreate(key.group)
		if key.window.period != period || key.window.start < from {
			continue
		}
		for member, next := range t.steps.members[key] {
			if current, exists := merged[member]; exists {
				next = combineScores(t.view.config, current, next)
			}
			merged[member] = next
		}
	}
	return groups
}

// setRollingScore replaces all of a member's steps with the current one.
func (l leaderboard) setRollingScore(command Command, received int64) {
	length, _ := command.Period.GetRolling()
	first, _ := findStep(command.Period, command.At-length.Microseconds())
	step, expiry := findStep(command.Period, command.At)
	current := l.scores.mergeSteps(command.Period, first.start)[command.Group][command.Member]
	l.view.writeToGroup(acceptedEvent{group: command.Group, received: received}, expiry, func() rejectReason {
		for key, members := range l.scores.steps.members {
			if key.group == command.Group && key.window.period == command.Period {
				delete(members, command.Member)
			}
		}
		corrected := correctScore(l.view.config, current, l.scores.parseValue(command.Score), received)
		l.scores.steps.getOrCreate(boardKey{command.Group, step})[command.Member] = corrected
		return notRejected
	})
}

// checkRolling compares the boards of a rolling period at the window that
// the product states. If the window moves during the comparison, it starts again.
func (l leaderboard) checkRolling(ctx context.Context, c checkContext, period schema.Period) error {
	length, _ := period.GetRolling()
	query := l.view.newQuery(noGroup)
	query.Last = length.String()
	before, err := readSettledWindow(ctx, c, query, period)
	if err != nil {
		return err
	}
	checkErr := l.checkWindow(ctx, c, aggregates.Query{Last: query.Last}, l.scores.mergeSteps(period, before))
	if checkErr == nil {
		return nil
	}
	if after, err := readSettledWindow(ctx, c, query, period); err == nil && after != before {
		return l.checkRolling(ctx, c, period)
	}
	return fmt.Errorf("last %v from %s: %w", length, formatTime(before), checkErr)
}

// readSettledWindow returns the start of a rolling window, once the worker has finished moving it.
func readSettledWindow(
	ctx context.Context, c checkContext, query aggregates.Query, period schema.Period,
) (int64, error) {
	const maxAttempts, retryDelay = 3000, 10 * time.Millisecond
	for range maxAttempts {
		result, err := c.reader.Top(ctx, query)
		if err != nil {
			return 0, err
		}
		if !strings.Contains(strings.Join(result.Notes, ""), "the window is moving") {
			return result.From.UnixMicro(), checkWindowBounds(result.Meta, period)
		}
		time.Sleep(retryDelay)
	}
	return 0, fmt.Errorf("the window of %s is still moving after %v", period, maxAttempts*retryDelay)
}

func checkWindowBounds(meta aggregates.Meta, period schema.Period) error {
	length, step := period.GetRolling()
	covered := meta.To.Sub(*meta.From)
	switch {
	case meta.From.UnixMicro()%step.Microseconds() != 0 || covered < length || covered >= length+step:
		return fmt.Errorf("%v to %v is not %v in steps of %v", meta.From, meta.To, length, step)
	case meta.To.After(time.Now()) || meta.AsOf != nil && meta.AsOf.Sub(*meta.To) > maxRollingLag:
		return fmt.Errorf("the window ends at %v, in a result as of %v", meta.To, meta.AsOf)
	}
	return nil
}

// checkWindow compares each group's board in the window that selection names, and the overall board.
func (l leaderboard) checkWindow(
	ctx context.Context, c checkContext, selection aggregates.Query, groups groupMap[score],
) error {
	boardCount := 0
	err := checkEachGroup(l.view, groups, func(query aggregates.Query, members map[string]score) error {
		query.Last = selection.Last
		return l.checkBoard(ctx, c, query, members, &boardCount)
	})
	if err != nil {
		return err
	}
	return l.checkOverall(ctx, c, selection, groups)
}
