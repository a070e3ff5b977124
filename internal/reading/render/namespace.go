package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/outcomes"
	"github.com/tallyline/tallyline/internal/safetext"
)

// ViewList lays out the views of a namespace.
func ViewList(list *aggregates.ViewList) *Table {
	table := newTable("view", "kind", "periods", "by", "timezone", "state")
	for _, view := range list.Views {
		table.addRow(textCell(view.Name), textCell(view.Kind), textCell(strings.Join(view.Periods, ",")),
			textCell(strings.Join(view.By, ",")), textCell(view.Timezone), textCell(view.State))
	}
	return table.setTotal(int64(len(list.Views)), "view")
}

// BanList lays out the banned members.
func BanList(list *aggregates.BanList) *Table {
	table := newTable("member", "view", "since")
	for _, ban := range list.Bans {
		table.addRow(textCell(ban.Member), textCell(ban.View), timeCell(&ban.Since))
	}
	return table.setTotal(int64(len(list.Bans)), "ban")
}

// RejectionList lays out rejected events. A terminal shows a paragraph for each, because a grid would truncate
// the detail.
func RejectionList(list *aggregates.RejectionList) *Table {
	table := newTable("received", "place", "reason", "view", "detail", "event")
	for _, entry := range list.Entries {
		table.addRow(timeCell(&entry.Received), textCell(formatEventOffset(entry)), textCell(entry.Reason),
			textCell(entry.View), textCell(entry.Detail), textCell(entry.Event))
	}
	table.formatBlocks = func(t Terminal) []string {
		summary := t.applyStyle(dim, formatCount(int64(len(list.Entries)), "rejection")) + "\n"
		return append(formatEach(list.Entries, t.formatRejection), summary)
	}
	return table
}

func (t Terminal) formatRejection(entry aggregates.Rejection) string {
	heading := t.applyStyle(bold, entry.Reason)
	if entry.View != "" {
		heading += " in " + entry.View
	}
	origin := timeCell(&entry.Received).display + " · " + safetext.Line(formatEventOffset(entry))
	return fmt.Sprintf("%s  %s\n  %s\n  %s\n",
		heading, t.applyStyle(dim, origin), safetext.Line(entry.Detail), t.applyStyle(cyan, safetext.Line(entry.Event)))
}

func formatEventOffset(entry aggregates.Rejection) string {
	return fmt.Sprintf("%s:%d:%d", entry.Stream, entry.Sequence, entry.Index)
}

// Status lays out one row for each value, named by its JSON path. A terminal shows three grids instead.
func Status(status *aggregates.Status) *Table {
	lag := buildLagTable(status)
	events := buildEventCountsTable(status)
	views := buildViewCountsTable(status)

	table := newTable("name", "value")
	addValues := func(prefix string, columns []string, row []cell) {
		for i, column := range columns {
			table.addRow(textCell(prefix+column), row[i])
		}
	}
	addValues("", lag.columns, lag.rows[0])
	addValues("events.", events.columns, events.rows[0])
	for _, row := range views.rows {
		addValues("views."+row[0].value+".", views.columns[1:], row[1:])
	}
	table.Warnings = status.Warnings
	table.formatBlocks = func(t Terminal) []string { return formatEach([]*Table{lag, events, views}, t.formatGrid) }
	return table
}

func buildLagTable(status *aggregates.Status) *Table {
	lagMessages := cell{display: "unknown"}
	if status.LagMessages != nil {
		lagMessages = integerCell(*status.LagMessages)
	}
	columns := []string{"lag_messages", "lag_seconds", "workers", "worker_seen_at"}
	row := []cell{
		lagMessages, floatCell(status.LagSeconds, fmt.Sprintf("%.1f", status.LagSeconds)),
		integerCell(status.Workers), timeCell(status.WorkerSeenAt),
	}
	if status.DeletedMessages > 0 {
		columns = append(columns, "deleted_messages")
		row = append(row, integerCell(status.DeletedMessages))
	}
	return newTable(columns...).addRow(row...)
}

func buildEventCountsTable(status *aggregates.Status) *Table {
	columns, row := splitCounts(outcomes.Of(status.Events))
	return newTable(columns...).addRow(row...)
}

func buildViewCountsTable(status *aggregates.Status) *Table {
	columns, _ := splitCounts(outcomes.Of(aggregates.ViewCounts{}))
	table := newTable(append([]string{"view", "state"}, columns...)...)
	for _, name := range slices.Sorted(maps.Keys(status.Views)) {
		view := status.Views[name]
		state := textCell(view.State)
		if view.Progress != nil {
			state.display += " " + percentCell(*view.Progress).display
		}
		_, counts := splitCounts(outcomes.Of(view.ViewCounts))
		table.addRow(append([]cell{textCell(name), state}, counts...)...)
	}
	return table
}

func splitCounts(counts outcomes.Counts) (columns []string, row []cell) {
	for _, count := range counts {
		columns = append(columns, count.Name)
		row = append(row, integerCell(count.Events))
	}
	return columns, row
}
