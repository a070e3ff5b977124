package render

import (
	"strconv"

	"github.com/tallyline/tallyline/aggregates"
)

// buildHistoryTable lays out the history of a presence view.
func buildHistoryTable(list *aggregates.OnlineList) *Table {
	table := newTable("period", "peak", "mean", "peak_at")
	for _, step := range list.Series {
		table.addRow(textCell(step.Label), integerCell(step.Peak), meanCell(step.Mean), timeCell(&step.PeakAt))
	}
	peak := integerCell(*list.Peak).formatDisplay()
	if *list.Peak > 0 {
		peak += " at " + timeCell(list.PeakAt).display
	}
	return table.setSummary("peak %s, mean %s; %s online now",
		peak, meanCell(*list.Mean).display, integerCell(list.Count).formatDisplay())
}

func meanCell(mean float64) cell { return floatCell(mean, strconv.FormatFloat(mean, 'f', 1, 64)) }
