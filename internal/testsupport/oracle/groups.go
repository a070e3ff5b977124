package oracle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

// noGroup replaces a `by` field that an event lacks.
const noGroup = "(none)"

// groupMap maps a group and a member to a value, in the kinds that have no periods.
type groupMap[T any] map[string]map[string]T

func (g groupMap[T]) getOrCreate(group string) map[string]T {
	members := g[group]
	if members == nil {
		members = map[string]T{}
		g[group] = members
	}
	return members
}

func (g groupMap[T]) deleteMember(member string) {
	for _, members := range g {
		delete(members, member)
	}
}

// clearGroups empties the groups that match. They stay in the map, so that check verifies that they are empty.
func (g groupMap[T]) clearGroups(match func(string) bool) {
	for group, members := range g {
		if match(group) {
			clear(members)
		}
	}
}

var groupEscaper = strings.NewReplacer(`\`, `\\`, "/", `\/`)

// getGroup returns the name of the event's group: its `by` fields, joined by slashes.
func (v *view) getGroup(e *testevent.Event) string {
	if len(v.groupFields) == 1 {
		return cmp.Or(v.groupFields[0](e), noGroup)
	}
	return joinParts(v.groupFields, e)
}

// getMember returns the name of the event's member, or "" if the event lacks all its fields.
func (v *view) getMember(e *testevent.Event) string {
	switch {
	case !slices.ContainsFunc(v.memberFields, func(getText fieldGetter) bool { return getText(e) != "" }):
		return ""
	case len(v.memberFields) == 1:
		return v.memberFields[0](e)
	default:
		return joinParts(v.memberFields, e)
	}
}

func joinParts(fields []fieldGetter, e *testevent.Event) string {
	parts := make([]string, len(fields))
	for i, getText := range fields {
		parts[i] = groupEscaper.Replace(cmp.Or(getText(e), noGroup))
	}
	return strings.Join(parts, "/")
}

// writeToGroup calls write unless the event's group would exceed max_groups. If write applies the event, the group
// counts toward max_groups until expiry.
func (v *view) writeToGroup(e acceptedEvent, expiry int64, write func() rejectReason) rejectReason {
	currentExpiry := v.groupExpiries[e.group]
	isLive := currentExpiry > e.received
	if !isLive && v.config.MaxGroups > 0 && v.countLiveGroups(e.received) >= v.config.MaxGroups {
		return overSize
	}
	reason := write()
	if reason == notRejected && expiry > currentExpiry {
		v.groupExpiries[e.group] = expiry
	}
	return reason
}

func (v *view) countLiveGroups(now int64) int64 {
	var groupCount int64
	for _, expiry := range v.groupExpiries {
		if expiry > now {
			groupCount++
		}
	}
	return groupCount
}

// checkGroups compares the list of groups. A group whose data has expired may be listed or not.
func (v *view) checkGroups(ctx context.Context, c checkContext) error {
	if v.config.By == nil {
		return nil
	}
	getGroups := func(list *aggregates.GroupList) []string { return list.Groups }
	listed, err := expect.ReadAllPages(ctx, c.reader.Groups, aggregates.Query{View: v.config.Name}, getGroups)
	if err != nil {
		return err
	}
	slices.Sort(listed)
	for group, expiry := range v.groupExpiries {
		if _, found := slices.BinarySearch(listed, group); !found && expiry > c.now {
			return fmt.Errorf("group %q is not listed", group)
		}
	}
	for _, group := range listed {
		if _, exists := v.groupExpiries[group]; !exists {
			return fmt.Errorf("group %q is listed, and should not exist", group)
		}
	}
	return nil
}

// newQuery returns a query for one group of the view.
func (v *view) newQuery(group string) aggregates.Query {
	query := aggregates.Query{View: v.config.Name}
	if v.config.By != nil {
		query.Groups = []string{group}
	}
	return query
}

// checkEachGroup calls check with the query and the state of each group, in the order of the groups' names.
func checkEachGroup[T any](v *view, groups map[string]T, check func(aggregates.Query, T) error) error {
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		if err := check(v.newQuery(group), groups[group]); err != nil {
			return fmt.Errorf("group %q: %w", group, err)
		}
	}
	return nil
}

// groupRow is a row of the ranking of a view's groups.
type groupRow struct {
	Rank  int64
	Group string
	Size  int64
}

// checkGroupRanks compares the ranking that query selects with sizes, which has the groups that have data.
// toSize converts a score of the product to a size.
func checkGroupRanks(
	ctx context.Context, c checkContext, query aggregates.Query,
	sizes map[string]int64, toSize func(aggregates.Decimal) int64,
) error {
	var expected []groupRow
	for group, size := range sizes {
		expected = append(expected, groupRow{Group: group, Size: size})
	}
	slices.SortFunc(expected, func(x, y groupRow) int {
		return cmp.Or(cmp.Compare(y.Size, x.Size), cmp.Compare(x.Group, y.Group))
	})
	for i := range expected {
		expected[i].Rank = int64(i + 1)
		if i > 0 && expected[i].Size == expected[i-1].Size {
			expected[i].Rank = expected[i-1].Rank
		}
	}
	query.Groups = nil
	err := expect.AllPages(ctx, c.reader.Top, query, expected, func(ranking *aggregates.Ranking) (int64, []groupRow) {
		return ranking.Total, mapSlice(ranking.Entries, func(entry aggregates.Entry) groupRow {
			return groupRow{entry.Rank, entry.Member, toSize(entry.Score)}
		})
	})
	if err != nil {
		return fmt.Errorf("the ranking of the groups, %s %v: %w", query.Period, query.At, err)
	}
	return nil
}

func toCount(score aggregates.Decimal) int64 { return score.Units }

// checkGroupRanks compares the ranking of the groups in each window, if the view has groups.
// getSize returns the expected size of a board that has members, which query selects.
func (b *boardMap[T]) checkGroupRanks(
	ctx context.Context, c checkContext,
	getSize func(query aggregates.Query, members map[string]T) (int64, error), toSize func(aggregates.Decimal) int64,
) error {
	if b.view.config.By == nil {
		return nil
	}
	queries, sizes := map[timeWindow]aggregates.Query{}, map[timeWindow]map[string]int64{}
	err := b.checkEach(c.now, func(key boardKey, query aggregates.Query, members map[string]T) (err error) {
		if sizes[key.window] == nil {
			queries[key.window] = query
			sizes[key.window] = map[string]int64{}
		}
		if len(members) > 0 {
			sizes[key.window][key.group], err = getSize(query, members)
		}
		return err
	})
	for window, query := range queries {
		if err == nil {
			err = checkGroupRanks(ctx, c, query, sizes[window], toSize)
		}
	}
	return err
}
