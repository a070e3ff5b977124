package scoreset

import (
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Row is a decoded element of a board's sorted set.
type Row struct {
	Member string
	Units  int64
	// Tie is the encoded tiebreak keys. Except under `ties: first`, rows with equal Units and Tie share a rank.
	Tie string
}

// DecodeRow decodes an element of a view's sorted set. Its name is the tiebreak keys, the stamp
// under `ties: first`, and the member, so that the order of scores and then names is that of ranks.
func DecodeRow(definition *schema.View, stored store.Scored) Row {
	tieLength := GetTieLength(definition)
	row := Row{Units: ToRankScore(definition, stored.Score), Tie: stored.Member[:tieLength]}
	row.Member = stored.Member[tieLength:]
	if definition.Ties == schema.TiesFirst {
		row.Member = row.Member[StampBytes:]
	}
	return row
}

// encodeRankName returns a member's name in the sorted set. A score has no bits
// to spare, so what orders equal scores goes before the member.
func encodeRankName(definition *schema.View, tie string, stamp int64, member string) string {
	switch {
	case definition.Ties == schema.TiesFirst:
		return tie + string(AppendStamp(make([]byte, 0, StampBytes), stamp)) + member
	case tie == "":
		return member
	default:
		return tie + member
	}
}

// PlainScore is a member's score in a view for which HasRecords is false. The zero value is no score.
type PlainScore struct{ score score }

// NewPlainScore returns the score of an element of the sorted set, in a view for which IsStamped is false.
func (c *Codec) NewPlainScore(rankScore int64) PlainScore {
	return PlainScore{score{value: event.Quantity{Units: ToRankScore(c.definition, rankScore)}, flags: flagPresent}}
}

// ParsePlainCell returns the score in a cell.
func ParsePlainCell(cell string) (PlainScore, error) {
	parsed, err := parseCell(cell)
	return PlainScore{parsed}, err
}

// ParseExactSum reads a value of a board's part Remainders.
func ParseExactSum(encoded string) (event.Quantity, error) { return parseRemainder(encoded) }

// SetExactSum replaces the rounded value with a result of ParseExactSum.
func (s *PlainScore) SetExactSum(sum event.Quantity) { s.score.value = sum }

// MergePlainScores returns the score that a member would have if two periods were one.
func (c *Codec) MergePlainScores(earlier, later PlainScore) PlainScore {
	merged := c.rule.merge(earlier.score, later.score)
	merged.flags |= (earlier.score.flags | later.score.flags) & flagHidden
	return PlainScore{merged}
}

// ToPlainRow is ToRankedRow for a PlainScore.
func (c *Codec) ToPlainRow(member string, ranked PlainScore) (row store.RankedRow, isRanked bool) {
	row.Member = encodeRankName(c.definition, "", ranked.score.stamp, member)
	row.Score = ToRankScore(c.definition, ranked.score.value.Units)
	return row, ranked.score.isVisible()
}
