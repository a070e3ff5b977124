package render

import (
	"fmt"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/tallyline/tallyline/aggregates"
)

// Bounds on the width of a chart's longest bar, in terminal columns.
const (
	minBarWidth = 8
	maxBarWidth = 40
)

// Estimate lays out a distinct count. Every row repeats the bounds and the word "approximate", so that they remain
// after grep or head. A terminal shows the series as a bar chart.
func Estimate(estimate *aggregates.Estimate) *Table {
	table := newTable("period", "estimate", "low", "high", "confidence", "accuracy")
	steps := estimate.Series
	if len(steps) == 0 {
		steps = []aggregates.Step{{Label: formatTimeRange(&estimate.Meta), Bounds: estimate.Bounds}}
	}
	for _, step := range steps {
		table.addRow(append(stepCells(step), percentCell(estimate.Confidence), accuracyCell(true))...)
	}
	table.formatBlocks = func(t Terminal) []string {
		return []string{t.formatChart(estimate.Series), t.formatEstimateSummary(estimate)}
	}
	return table
}

func stepCells(step aggregates.Step) []cell {
	return []cell{textCell(step.Label), integerCell(step.Estimate), integerCell(step.Low), integerCell(step.High)}
}

func (t Terminal) formatEstimateSummary(estimate *aggregates.Estimate) string {
	scope := ""
	if len(estimate.Series) > 0 {
		scope = " in all"
	}
	value := "≈ " + integerCell(estimate.Estimate).formatDisplay()
	bounds := fmt.Sprintf("(approximate: %s to %s, with %s confidence)",
		integerCell(estimate.Low).formatDisplay(), integerCell(estimate.High).formatDisplay(),
		percentCell(estimate.Confidence).display)
	return fmt.Sprintf("%s distinct%s %s\n", t.applyStyle(bold, value), scope, t.applyStyle(dim, bounds))
}

// formatChart returns series as a table with a bar at the end of each row.
func (t Terminal) formatChart(series []aggregates.Step) string {
	if len(series) == 0 {
		return ""
	}
	table := newTable("period", "estimate", "low", "high")
	maxEstimate := uint64(1)
	for _, step := range series {
		table.addRow(stepCells(step)...)
		maxEstimate = max(maxEstimate, step.Estimate)
	}
	lines := strings.Split(t.formatGrid(table), "\n")
	barWidth := maxBarWidth
	if t.Width > 0 {
		barWidth = max(minBarWidth, min(barWidth, t.Width-uniseg.StringWidth(lines[1])-len(columnGap)))
	}
	for i, step := range series {
		if step.Estimate > 0 {
			bar := formatBar(float64(barWidth) * float64(step.Estimate) / float64(maxEstimate))
			lines[1+i] += columnGap + t.applyStyle(cyan, bar)
		}
	}
	return strings.Join(lines, "\n")
}

// formatBar rounds width down to eighths of a column, with a minimum of one eighth.
func formatBar(width float64) string {
	eighths := max(1, int(8*width))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
