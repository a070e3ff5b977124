package oracle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// The reads in this file visit whole boards, so only so many boards and groups of each view get them.
	maxExportedBoards = 3
	maxMergedGroups   = 2
	// maxMergedWindows is the product's limit on the periods of a range.
	maxMergedWindows = 1000
)

// checkExport compares the result of Export for the board that query selects.
func (l leaderboard) checkExport(ctx context.Context, c checkContext, query aggregates.Query, rows []rankedRow) error {
	var actual []rankedRow
	for page, err := range c.reader.Export(ctx, query) {
		if err != nil {
			return err
		}
		actual = append(actual, mapSlice(page.Entries, l.toRow)...)
	}
	return expect.Rows(actual, rows)
}

// checkRanks looks for the board that query selects in the result of Ranks for the member of expected.
func (l leaderboard) checkRanks(ctx context.Context, c checkContext, query aggregates.Query, expected rankedRow) error {
	query.Member = expected.Member
	list, err := c.reader.Ranks(ctx, query)
	if err != nil {
		return err
	}
	for _, rank := range list.Ranks {
		isSameGroup := slices.Contains(query.Groups, rank.Group) || len(query.Groups) == 0 && rank.Group == ""
		if isSameGroup && l.toRow(rank.Entry) == expected {
			return nil
		}
	}
	return fmt.Errorf("%+v is not among %+v", expected, list.Ranks)
}

// checkPeriodRuns checks the reads that combine the windows of each period. boards holds each window's groups.
func (l leaderboard) checkPeriodRuns(ctx context.Context, c checkContext, boards map[timeWindow]groupMap[score]) error {
	for _, period := range l.view.config.Periods {
		windows := slices.Collect(maps.Keys(boards))
		windows = slices.DeleteFunc(windows, func(window timeWindow) bool { return window.period != period })
		if period == schema.All || len(windows) == 0 {
			continue
		}
		slices.SortFunc(windows, func(x, y timeWindow) int { return cmp.Compare(x.start, y.start) })
		windows = windows[max(0, len(windows)-maxMergedWindows):]
		last := windows[len(windows)-1]
		groups := slices.Sorted(maps.Keys(boards[last]))
		for _, group := range groups[:min(len(groups), maxMergedGroups)] {
			query := l.view.newQuery(group)
			query.Period = period.String()
			getMembers := func(window timeWindow) map[string]score { return boards[window][group] }
			err := errors.Join(
				l.checkMerge(ctx, c, query, windows, getMembers), l.checkCompare(ctx, c, query, last, getMembers))
			if err != nil {
				return fmt.Errorf("group %q, several %ss: %w", group, period, err)
			}
		}
	}
	return nil
}

// checkMerge compares the board of the range from the first of windows to the last.
func (l leaderboard) checkMerge(
	ctx context.Context, c checkContext, query aggregates.Query,
	windows []timeWindow, getMembers func(timeWindow) map[string]score,
) error {
	merged, isTooLarge := map[string]score{}, false
	for _, window := range windows {
		for member, next := range getMembers(window) {
			if current, exists := merged[member]; exists {
				next = combineScores(l.view.config, current, next)
			}
			merged[member] = next
		}
	}
	for _, total := range merged {
		isTooLarge = isTooLarge || max(total.units, -total.units) > event.MaxUnits
	}
	query.From = formatTime(windows[0].start)
	query.To = formatTime(windows[len(windows)-1].end)
	err := l.checkExport(ctx, c, query, l.rankMembers(merged))
	if isTooLarge && errors.Is(err, aggregates.ErrUsage) {
		return nil
	}
	return err
}

// checkCompare compares the previous rank and score of the best members of window.
func (l leaderboard) checkCompare(
	ctx context.Context, c checkContext, query aggregates.Query,
	window timeWindow, getMembers func(timeWindow) map[string]score,
) error {
	expected := map[string]rankedRow{}
	for _, row := range l.rankMembers(getMembers(findWindow(window.period, window.start-1, l.view.zone))) {
		expected[row.Member] = rankedRow{Rank: row.Rank, Units: row.Units}
	}
	query.At = []string{formatTime(window.start)}
	query.Compare = "previous"
	ranking, err := c.reader.Top(ctx, query)
	if err != nil {
		return err
	}
	for _, entry := range ranking.Entries {
		actual := rankedRow{Rank: entry.PreviousRank}
		if entry.PreviousScore != nil {
			actual.Units = l.scores.toUnits(*entry.PreviousScore)
		}
		if err := expect.Equal(fmt.Sprintf("previous row of %q", entry.Member), actual, expected[entry.Member]); err != nil {
			return err
		}
	}
	return nil
}
