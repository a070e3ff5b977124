package scoreset

import (
	"cmp"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// maxIntermediateUnits bounds a sum of many parts, so that adding one more cannot overflow int64.
const maxIntermediateUnits = 1 << 61

// record is a score with what a leaderboard's further options need. The zero value is no record.
type record struct {
	score  score  // under combine: mean, the value is the sum
	count  int64  // of events; 0 unless the view has a mean or min_events
	keys   string // the encoded tiebreak keys, or "" if no event has provided them
	fields string // a JSON array of the values of the view's fields, or ""
}

// part is a member's record for one step of a rolling board, or for one
// group of an overall board. On any other board, a member has one part.
type part struct {
	record record
	step   int64
	group  string
}

func compareParts(a, b part) int {
	return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.group, b.group))
}

// HasRecords reports whether a view's members have records, each in the member's cell.
func HasRecords(definition *schema.View) bool {
	hasOption := CountsEvents(definition) || definition.Tiebreak != nil || definition.Fields != nil ||
		definition.Overall != "" || definition.Rolling != nil
	return hasOption && definition.Kind == schema.KindLeaderboard
}

// CountsEvents reports whether a view stores the number of each member's events.
func CountsEvents(definition *schema.View) bool {
	return definition.Combine == schema.CombineMean || definition.MinEvents > 0
}

// mergeRecord merges later into target, and reports whether later sets the score and so provides the fields.
// Like merge, it is associative.
func (rule combineRule) mergeRecord(target, later *record) (setsScore bool) {
	count := target.count + later.count
	switch {
	case !target.score.has(flagPresent):
		setsScore = true
		*target = *later
	case rule == combineSum:
		setsScore = setsSum(target.score, later.score)
		target.score = addScores(target.score, later.score)
		target.score.value.Units = clampUnits(target.score.value.Units, maxIntermediateUnits)
		target.keys = addKeys(target.keys, later.keys)
		if setsScore {
			target.fields = later.fields
		}
	case rule.prefersLaterRecord(target, later):
		setsScore = true
		*target = *later
	}
	target.count = count
	return setsScore
}

// setsSum reports whether addend is the event whose stamp addScores keeps. Stream order decides between equal stamps.
func setsSum(sum, addend score) bool {
	if addend.has(flagNonzero) {
		return !sum.has(flagNonzero) || addend.stamp >= sum.stamp
	}
	return !sum.has(flagNonzero) && addend.stamp < sum.stamp
}

func (rule combineRule) prefersLaterRecord(earlier, later *record) bool {
	isTied := rule != combineLatest && earlier.score.value.Units == later.score.value.Units
	if isTied && earlier.keys != later.keys {
		return earlier.keys == "" || later.keys != "" && later.keys < earlier.keys
	}
	return rule.prefersLater(earlier.score, later.score)
}

func clampUnits(units, limit int64) int64 { return max(-limit, min(units, limit)) }

func (c *Codec) mergeInto(target, later *record) { c.rule.mergeRecord(target, later) }

// mergeSteps returns the merge of a member's parts on a board that is not an overall one.
func (c *Codec) mergeSteps(parts []part) (merged record) {
	for i := range parts {
		c.rule.mergeRecord(&merged, &parts[i].record)
	}
	return merged
}

// toRanked returns a record with the value and the keys by which it is ranked.
func (c *Codec) toRanked(merged record) record {
	if c.isMean && merged.count > 0 {
		merged.score.value = merged.score.value.Divide(merged.count)
		merged.keys = mapKeys(merged.keys, func(sum event.Quantity) event.Quantity { return sum.Divide(merged.count) })
	}
	merged.score.value = event.Quantity{Units: clampUnits(merged.score.value.Units, event.MaxUnits)}
	if merged.count < c.definition.MinEvents {
		merged.score.flags |= flagUnranked
	}
	return merged
}

// summarize returns the ranked record of a member that has at least one part.
func (c *Codec) summarize(layout cellLayout, parts []part) record {
	if layout != byGroup {
		return c.toRanked(c.mergeSteps(parts))
	}
	var overall record
	for i := range parts {
		if ranked := c.toRanked(parts[i].record); !ranked.score.has(flagUnranked) {
			ranked.score.flags |= flagNonzero // so that a sum has the latest stamp of any group
			c.overallRule.mergeRecord(&overall, &ranked)
		}
	}
	if !overall.score.has(flagPresent) {
		overall.score.flags = flagPresent | flagUnranked
	}
	overall.score.value.Units = clampUnits(overall.score.value.Units, event.MaxUnits)
	return overall
}

// mergeParts appends to target the union of two sorted lists, and calls merge for each label that both have.
// It omits the parts that have no record.
func mergeParts(target, earlier, later []part, merge func(earlier, later *record)) []part {
	for len(later) > 0 {
		order := 1
		if len(earlier) > 0 {
			order = compareParts(earlier[0], later[0])
		}
		next := &later[0]
		if order <= 0 {
			next = &earlier[0]
			earlier = earlier[1:]
		}
		if order == 0 {
			merge(&next.record, &later[0].record)
		}
		if order >= 0 {
			later = later[1:]
		}
		if next.record.score.has(flagPresent) {
			target = append(target, *next)
		}
	}
	return append(target, earlier...)
}
