package scoreset

import (
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema/event"
)

// packedUnits is a score's units with the sign bit flipped, so that 0 means no score.
type packedUnits int64

// detailColumn holds the other parts of each cell's score. Most scores are
// only their units, so it takes memory only up to the last cell that has any.
type detailColumn struct{ details column.Column[scoreDetail] }

type scoreDetail struct {
	remainder int64
	stamp     int64
	flags     flags // without flagPresent
}

// unpack returns the score of a cell with units.
func (c *detailColumn) unpack(cell uint32, units packedUnits) score {
	if units == 0 {
		return score{}
	}
	s := score{value: event.Quantity{Units: int64(units) ^ math.MinInt64}, flags: flagPresent}
	if int(cell) < c.details.Len() {
		detail := c.details.At(cell)
		s.value.Remainder = detail.remainder
		s.stamp = detail.stamp
		s.flags |= detail.flags
	}
	return s
}

// pack stores the details of a cell's score, and returns its units.
func (c *detailColumn) pack(cell uint32, s score) packedUnits {
	if !s.has(flagPresent) {
		return 0
	}
	if int(cell) < c.details.Len() || s.value.Remainder|s.stamp != 0 || s.flags != flagPresent {
		c.details.Extend(int(cell) + 1)
		*c.details.At(cell) = scoreDetail{remainder: s.value.Remainder, stamp: s.stamp, flags: s.flags &^ flagPresent}
	}
	return packedUnits(s.value.Units ^ math.MinInt64)
}

// scoreTable numbers cells, and holds a score for each. A cell is one member on one board.
type scoreTable struct {
	cells column.ValueTable[packedUnits] // the owner is a board, and the name a member
	extra detailColumn
}

func newScoreTable(view *engine.View) scoreTable {
	return scoreTable{cells: column.ValueTable[packedUnits]{Stride: uint32(len(view.Periods))}}
}

func (t *scoreTable) bytes() int               { return t.cells.Bytes() + t.extra.details.Bytes() }
func (t *scoreTable) get(cell uint32) score    { return t.extra.unpack(cell, *t.cells.GetValue(cell)) }
func (t *scoreTable) set(cell uint32, s score) { *t.cells.GetValue(cell) = t.extra.pack(cell, s) }

// scoreColumn holds a second score for some of the cells of a scoreTable.
type scoreColumn struct {
	units column.Column[packedUnits]
	extra detailColumn
}

func (c *scoreColumn) get(cell uint32) score {
	if int(cell) >= c.units.Len() {
		return score{}
	}
	return c.extra.unpack(cell, *c.units.At(cell))
}

func (c *scoreColumn) set(cell uint32, s score) {
	c.units.Extend(int(cell) + 1)
	*c.units.At(cell) = c.extra.pack(cell, s)
}
