package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
)

// OnlineList lays out the members who are online, or the history if the list has one.
func OnlineList(list *aggregates.OnlineList) *Table {
	if list.Peak != nil {
		return buildHistoryTable(list)
	}
	table := newTable("member", "last_seen")
	for _, online := range list.Members {
		table.addRow(textCell(online.Member), timeCell(&online.LastSeen))
	}
	table.setTotal(list.Count, "member")
	table.summary += " online"
	return table
}

// Presence lays out whether one member is online.
func Presence(presence *aggregates.Presence) *Table {
	return newTable("member", "online", "last_seen").
		addRow(textCell(presence.Member), booleanCell(presence.Online), timeCell(presence.LastSeen))
}

// Count lays out the buckets of a counter.
func Count(count *aggregates.Count) *Table {
	decimals := 0
	for _, bucket := range count.Buckets {
		decimals = max(decimals, countDecimals(bucket.Value))
	}
	table := newTable("period", "value")
	for _, bucket := range count.Buckets {
		table.addRow(textCell(bucket.Label), decimalCell(bucket.Value, decimals))
	}
	return table.setSummary("total %s", decimalCell(count.Total, decimals).formatDisplay())
}

// RecentEventList lays out the events of a recent view.
func RecentEventList(list *aggregates.RecentEventList) *Table {
	table := newTable("time", "event")
	for _, entry := range list.Entries {
		table.addRow(timeCell(&entry.Time), jsonCell(entry.Event))
	}
	return table.setTotal(int64(len(list.Entries)), "event")
}

// MemberList lays out the members of a set.
func MemberList(list *aggregates.MemberList) *Table {
	return buildListTable("member", list.Members, list.Count).setComplete(list.Complete)
}

// GroupList lays out the groups of a view.
func GroupList(list *aggregates.GroupList) *Table {
	return buildListTable("group", list.Groups, list.Total)
}

func buildListTable(noun string, items []string, total int64) *Table {
	table := newTable(noun)
	for _, item := range items {
		table.addRow(textCell(item))
	}
	return table.setTotal(total, noun)
}

// Retention lays out cohorts. Empty cells pad the later cohorts, so that all rows have the same length.
func Retention(retention *aggregates.Retention) *Table {
	periodCount := 0
	for _, cohort := range retention.Cohorts {
		periodCount = max(periodCount, len(cohort.Returned))
	}
	table := newTable("cohort", "size")
	for i := range periodCount {
		table.columns = append(table.columns, fmt.Sprintf("after_%d", i+1))
	}
	for _, cohort := range retention.Cohorts {
		row := make([]cell, len(table.columns))
		row[0] = textCell(cohort.Label)
		row[1] = integerCell(cohort.Size)
		for i, returned := range cohort.Returned {
			row[2+i] = retentionCell(returned, cohort.Size)
		}
		table.addRow(row...)
	}
	return table.setTotal(int64(len(retention.Cohorts)), "cohort").setComplete(retention.Complete)
}

// retentionCell holds returned, and displays it as a percentage of cohortSize.
func retentionCell(returned, cohortSize int64) cell {
	c := integerCell(returned)
	c.display = "-"
	if cohortSize > 0 {
		c.display = fmt.Sprintf("%.0f%%", 100*float64(returned)/float64(cohortSize))
	}
	return c
}

// MembershipResult lays out whether a member was seen.
func MembershipResult(result *aggregates.MembershipResult) *Table {
	return newTable("member", "answer", "false_positive_rate", "fill", "accuracy").
		addRow(textCell(result.Member), textCell(result.Answer), percentCell(result.FalsePositiveRate),
			percentCell(result.Fill), accuracyCell(result.Approximate)).
		setSummary("%s in a filter sized for %s",
			formatCount(result.Additions, "addition"), integerCell(result.Capacity).formatDisplay())
}

// Profile lays out one member's fields.
func Profile(profile *aggregates.Profile) *Table {
	table := newTable("field", "value")
	for _, name := range slices.Sorted(maps.Keys(profile.Fields)) {
		table.addRow(textCell(name), fieldCell(profile.Fields[name]))
	}
	return table.setSummary("member %s", profile.Member)
}

// DueList lays out members and their due times.
func DueList(list *aggregates.DueList) *Table {
	table := newTable("member", "at")
	for _, entry := range list.Entries {
		table.addRow(textCell(entry.Member), timeCell(&entry.At))
	}
	return table.setTotal(list.Total, "member")
}
