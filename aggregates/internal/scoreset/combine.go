package scoreset

import "github.com/tallyline/tallyline/schema"

// combineRule is how two scores of a member merge.
type combineRule uint8

const (
	combineSum combineRule = iota
	combineMax
	combineMin
	combineLatest
)

var combineRules = map[string]combineRule{
	schema.CombineSum:    combineSum,
	schema.CombineMean:   combineSum, // which is divided when it is ranked
	schema.CombineMax:    combineMax,
	schema.CombineMin:    combineMin,
	schema.CombineLatest: combineLatest,
}

// merge combines two scores, of which later comes later in the stream. It is associative.
func (rule combineRule) merge(earlier, later score) score {
	switch {
	case !later.has(flagPresent):
		return earlier
	case !earlier.has(flagPresent):
		return later
	case rule == combineSum:
		return addScores(earlier, later)
	case rule.prefersLater(earlier, later):
		return later
	default:
		return earlier
	}
}

func (rule combineRule) prefersLater(earlier, later score) bool {
	switch {
	case rule == combineLatest:
		return later.stamp >= earlier.stamp
	case later.value.Units == earlier.value.Units:
		return later.stamp < earlier.stamp
	default:
		return later.value.Units > earlier.value.Units == (rule == combineMax)
	}
}

// addScores gives the sum the stamp of its latest event that was not zero or, with none, of its first event.
func addScores(sum, addend score) score {
	sum.value = sum.value.Add(addend.value)
	switch {
	case addend.has(flagNonzero) && (!sum.has(flagNonzero) || addend.stamp > sum.stamp):
		sum.stamp = addend.stamp
		sum.flags |= flagNonzero
	case !sum.has(flagNonzero):
		sum.stamp = min(sum.stamp, addend.stamp)
	}
	return sum
}
