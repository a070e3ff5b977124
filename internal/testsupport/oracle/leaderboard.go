package oracle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

type leaderboard struct {
	view   *view
	scores scoreTable
	banned map[string]bool
}

type rankedRow struct {
	Rank    int64
	Member  string
	Units   int64
	Details rowDetails
}

func newLeaderboard(v *view) leaderboard { return leaderboard{v, newScoreTable(v), map[string]bool{}} }

func (l leaderboard) add(e acceptedEvent) outcome { return l.scores.add(e) }

func (l leaderboard) deleteMember(member string) {
	l.scores.boards.deleteMember(member)
	l.scores.steps.deleteMember(member)
}

func (l leaderboard) clearGroups(match func(string) bool) {
	l.scores.boards.clearGroups(match)
	l.scores.steps.clearGroups(match)
}

func (l leaderboard) toRow(entry aggregates.Entry) rankedRow {
	return rankedRow{entry.Rank, entry.Member, l.scores.toUnits(entry.Score), getActualDetails(l.view.config, entry)}
}

func (l leaderboard) toPage(ranking *aggregates.Ranking) (int64, []rankedRow) {
	return ranking.Total, mapSlice(ranking.Entries, l.toRow)
}

// rankMembers returns the members that are not banned and have min_events events, best first.
func (l leaderboard) rankMembers(members map[string]score) []rankedRow {
	config := l.view.config
	rows := make([]rankedRow, 0, len(members))
	keys := map[string][]*big.Rat{}
	for member, total := range members {
		ranked, isRanked := toRanked(config, total)
		if !isRanked || l.banned[member] {
			continue
		}
		rows = append(rows, rankedRow{Member: member, Units: ranked.units, Details: getExpectedDetails(config, ranked)})
		if ranked.keys != nil {
			keys[member] = ranked.keys
		}
	}
	slices.SortFunc(rows, func(x, y rankedRow) int {
		order := cmp.Compare(x.Units, y.Units)
		if config.Order == schema.OrderDesc {
			order = -order
		}
		if order == 0 {
			order = compareKeys(config, keys[x.Member], keys[y.Member])
		}
		if order == 0 && config.Ties == schema.TiesFirst {
			order = cmp.Compare(members[x.Member].time, members[y.Member].time)
		}
		return cmp.Or(order, cmp.Compare(x.Member, y.Member))
	})
	for i := range rows {
		switch {
		case i == 0 || config.Ties == schema.TiesFirst:
			rows[i].Rank = int64(i + 1)
		case rows[i].Units == rows[i-1].Units && rows[i].Details.Keys == rows[i-1].Details.Keys:
			rows[i].Rank = rows[i-1].Rank
		case config.Ties == schema.TiesDense:
			rows[i].Rank = rows[i-1].Rank + 1
		default:
			rows[i].Rank = int64(i + 1)
		}
	}
	return rows
}

func (l leaderboard) check(ctx context.Context, c checkContext) error {
	if err := l.checkBans(ctx, c); err != nil {
		return fmt.Errorf("bans: %w", err)
	}
	for _, period := range l.view.config.Rolling {
		if err := l.checkRolling(ctx, c, period); err != nil {
			return err
		}
	}
	boardCount, windows := 0, map[timeWindow]groupMap[score]{}
	err := l.scores.boards.checkEach(c.now, func(key boardKey, query aggregates.Query, members map[string]score) error {
		if windows[key.window] == nil {
			windows[key.window] = groupMap[score]{}
		}
		windows[key.window][key.group] = members
		return l.checkBoard(ctx, c, query, members, &boardCount)
	})
	if err != nil {
		return err
	}
	for window, groups := range windows {
		selection := aggregates.Query{Period: window.period.String()}
		if window.period != schema.All {
			selection.At = []string{formatTime(window.start)}
		}
		if err := l.checkOverall(ctx, c, selection, groups); err != nil {
			return err
		}
	}
	return l.checkPeriodRuns(ctx, c, windows)
}

// checkOverall compares the overall board of the window that selection names, if the view has one.
func (l leaderboard) checkOverall(
	ctx context.Context, c checkContext, selection aggregates.Query, groups groupMap[score],
) error {
	if l.view.config.Overall == "" {
		return nil
	}
	selection.View = l.view.config.Name
	if err := l.checkBoard(ctx, c, selection, combineGroups(l.view.config, groups), new(0)); err != nil {
		return fmt.Errorf("overall, %s %v: %w", selection.Period, selection.At, err)
	}
	return nil
}

// checkBoard compares the board that query selects. boardCount counts the boards toward c.maxLookups.
func (l leaderboard) checkBoard(
	ctx context.Context, c checkContext, query aggregates.Query, members map[string]score, boardCount *int,
) error {
	expected := l.rankMembers(members)
	if err := expect.AllPages(ctx, c.reader.Top, query, expected, l.toPage); err != nil || len(expected) == 0 {
		return err
	}
	*boardCount++
	if c.maxLookups > 0 && *boardCount > c.maxLookups {
		return nil
	}
	if *boardCount <= maxExportedBoards {
		if err := l.checkExport(ctx, c, query, expected); err != nil {
			return fmt.Errorf("export: %w", err)
		}
		if err := l.checkRanks(ctx, c, query, expected[len(expected)/2]); err != nil {
			return fmt.Errorf("ranks: %w", err)
		}
	}
	// Rank and Around compute ranks independently of Top, so sample them across the board.
	for i := len(expected) - 1; i >= 0; i -= 1 + len(expected)/3 {
		if err := l.checkRank(ctx, c, query, expected, i); err != nil {
			return fmt.Errorf("member %q: %w", expected[i].Member, err)
		}
	}
	return l.checkRange(ctx, c, query, expected)
}

// checkRange compares the result of Range for the score of the middle row.
func (l leaderboard) checkRange(ctx context.Context, c checkContext, query aggregates.Query, rows []rankedRow) error {
	units := rows[len(rows)/2].Units
	query.Min = event.Decimal{Units: units, Decimals: l.view.config.Decimals}.String()
	query.Max = query.Min
	query.Limit = 20
	actual, err := c.reader.Range(ctx, query)
	if err != nil {
		return err
	}
	expected := slices.DeleteFunc(slices.Clone(rows), func(row rankedRow) bool { return row.Units != units })
	if err := expect.Rows(mapSlice(actual.Entries, l.toRow), expected[:min(len(expected), query.Limit)]); err != nil {
		return fmt.Errorf("range %s: %w", query.Min, err)
	}
	return nil
}

func (l leaderboard) checkBans(ctx context.Context, c checkContext) error {
	getMembers := func(list *aggregates.BanList) []string {
		return mapSlice(list.Bans, func(ban aggregates.Ban) string { return ban.Member })
	}
	actual, err := expect.ReadAllPages(ctx, c.reader.Bans, aggregates.Query{View: l.view.config.Name}, getMembers)
	if err != nil {
		return err
	}
	slices.Sort(actual)
	return expect.Rows(actual, slices.Sorted(maps.Keys(l.banned)))
}

// checkRank compares the results of Rank and Around for the member at rows[index].
func (l leaderboard) checkRank(
	ctx context.Context, c checkContext, query aggregates.Query, rows []rankedRow, index int,
) error {
	expected := rows[index]
	query.Member = expected.Member
	actual, err := c.reader.Rank(ctx, query)
	if err != nil {
		return err
	}
	if err := expect.Equal("rank", l.toRow(actual.Entry), expected); err != nil {
		return err
	}
	betterCount := slices.IndexFunc(rows, func(row rankedRow) bool { return row.Rank == expected.Rank })
	expectedPercentile := 100 * float64(len(rows)-betterCount) / float64(len(rows))
	if math.Abs(actual.Percentile-expectedPercentile) > 0.1 {
		return expect.Equal("percentile", actual.Percentile, expectedPercentile)
	}

	query.Limit = 5
	around, err := c.reader.Around(ctx, query)
	if err != nil {
		return err
	}
	start := max(0, min(index-query.Limit/2, len(rows)-query.Limit))
	end := min(len(rows), start+query.Limit)
	if err := expect.Rows(mapSlice(around.Entries, l.toRow), rows[start:end]); err != nil {
		return fmt.Errorf("around: %w", err)
	}
	return nil
}
