package render

import "github.com/tallyline/tallyline/aggregates"

// PeriodList lays out the boundaries of periods.
func PeriodList(list *aggregates.PeriodList) *Table {
	table := newTable("period", "start", "end", "state")
	for _, period := range list.Periods {
		table.addRow(textCell(period.Label), timeCell(&period.Start), timeCell(&period.End), textCell(period.State))
	}
	return table.setTotal(int64(len(list.Periods)), list.Period)
}
