package render

import "github.com/tallyline/tallyline/aggregates"

// NotificationList lays out the recent notifications.
func NotificationList(list *aggregates.NotificationList) *Table {
	table := newTable("time", "rule", "trigger", "view", "period", "threshold", "id")
	for _, entry := range list.Entries {
		table.addRow(timeCell(&entry.Time), textCell(entry.Rule), textCell(entry.Trigger), textCell(entry.View),
			textCell(entry.Label), fieldCell(entry.Threshold), textCell(entry.ID))
	}
	return table.setTotal(list.Total, "notification")
}
