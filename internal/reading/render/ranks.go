package render

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tallyline/tallyline/aggregates"
)

// entryLayout is the optional columns of some entries of a leaderboard.
type entryLayout struct {
	columns       aggregates.EntryColumns
	hasGlobalRank bool
	hasPrevious   bool
	isApproximate bool
}

// newEntryLayout returns a layout with the board's columns, and with the profile fields that some entry has.
func newEntryLayout(meta *aggregates.Meta, columns aggregates.EntryColumns, entries ...aggregates.Entry) entryLayout {
	layout := entryLayout{columns: columns, hasPrevious: meta.Previous != nil, isApproximate: meta.Approximate}
	fields := aggregates.Fields{}
	for _, name := range columns.Fields {
		fields[name] = nil
	}
	for _, entry := range entries {
		layout.hasGlobalRank = layout.hasGlobalRank || entry.GlobalRank > 0
		maps.Copy(fields, entry.Fields)
	}
	layout.columns.Fields = slices.Sorted(maps.Keys(fields))
	return layout
}

func (l entryLayout) appendColumns(columns ...string) []string {
	if l.isApproximate {
		columns = append(columns, "low", "high", "accuracy")
	}
	if l.hasGlobalRank {
		columns = append(columns, "global_rank")
	}
	if l.hasPrevious {
		columns = append(columns, "previous_rank", "previous_score")
	}
	if l.columns.HasEventCount {
		columns = append(columns, "events")
	}
	return slices.Concat(columns, l.columns.Tiebreak, l.columns.Fields)
}

func (l entryLayout) appendCells(entry *aggregates.Entry, decimals int, row ...cell) []cell {
	if l.isApproximate {
		row = append(row, integerCell(*entry.Low), integerCell(*entry.High), accuracyCell(true))
	}
	if l.hasGlobalRank {
		row = append(row, integerCell(entry.GlobalRank))
	}
	if entry.PreviousScore != nil {
		row = append(row, integerCell(entry.PreviousRank), decimalCell(*entry.PreviousScore, decimals))
	} else if l.hasPrevious {
		absent := cell{display: "-", isNumeric: true}
		row = append(row, absent, absent)
	}
	if l.columns.HasEventCount {
		row = append(row, integerCell(entry.EventCount))
	}
	for _, name := range l.columns.Tiebreak {
		row = append(row, fieldCell(entry.Tiebreak[name]))
	}
	for _, name := range l.columns.Fields {
		row = append(row, fieldCell(entry.Fields[name]))
	}
	return row
}

func (l entryLayout) buildTable(noun string, entries []aggregates.Entry, decimals int) *Table {
	table := newTable(l.appendColumns("rank", noun, "score")...)
	table.rows = make([][]cell, len(entries))
	for i := range entries {
		entry := &entries[i]
		table.rows[i] = l.appendCells(entry, decimals,
			integerCell(entry.Rank), textCell(entry.Member), decimalCell(entry.Score, decimals))
	}
	return table
}

// Ranking lays out a page of a leaderboard.
func Ranking(ranking *aggregates.Ranking) *Table {
	noun := "member"
	if ranking.RanksGroups {
		noun = "group"
	}
	decimals := 0
	for _, entry := range ranking.Entries {
		decimals = max(decimals, countDecimals(entry.Score))
		if entry.PreviousScore != nil {
			decimals = max(decimals, countDecimals(*entry.PreviousScore))
		}
	}
	layout := newEntryLayout(&ranking.Meta, ranking.Columns, ranking.Entries...)
	table := layout.buildTable(noun, ranking.Entries, decimals)
	table.setTotal(ranking.Total, noun)
	table.OmittedRows = 0 // a page of a leaderboard is expected to be partial
	return table
}

// Export lays out one page of an export. Every page has the same columns.
func Export(page *aggregates.Export) *Table {
	if page.Members != nil {
		return buildListTable("member", page.Members, page.Total)
	}
	return entryLayout{columns: page.Columns}.buildTable("member", page.Entries, 0)
}

// MemberRank lays out one member's rank.
func MemberRank(rank *aggregates.MemberRank) *Table {
	layout := newEntryLayout(&rank.Meta, rank.Columns, rank.Entry)
	return newTable(layout.appendColumns("rank", "member", "score", "total", "percentile")...).
		addRow(layout.appendCells(&rank.Entry, 0, integerCell(rank.Rank), textCell(rank.Member),
			decimalCell(rank.Score, 0), integerCell(rank.Total), percentileCell(rank.Percentile))...)
}

// RankList lays out one member's rank on each board.
func RankList(list *aggregates.RankList) *Table {
	table := newTable("view", "period", "label", "group", "rank", "score", "total", "percentile")
	for _, rank := range list.Ranks {
		table.addRow(textCell(rank.View), textCell(rank.Period), textCell(rank.Label), textCell(rank.Group),
			integerCell(rank.Rank), decimalCell(rank.Score, 0), integerCell(rank.Total), percentileCell(rank.Percentile))
	}
	return table.setSummary("%s is on %s", list.Member, formatCount(int64(len(list.Ranks)), "board"))
}

func percentileCell(percentile float64) cell {
	return floatCell(percentile, strconv.FormatFloat(percentile, 'f', 1, 64))
}
