package column

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// Below minRadixLength elements, a comparison sort is faster.
	minRadixLength = 512
	radixBits      = 12

	// SortBytes is the memory that sorting takes for each element.
	SortBytes = 2 * 24
)

// Ranked is an index, and the position of its member in a Redis sorted set.
type Ranked struct {
	Score int64
	Tie   uint64 // orders equal scores
	Index uint32
}

// SortDescending orders writes from the end of a sorted set to its start. Redis then finds each member
// beside the previous one, in memory that it has just touched, which is several times faster than a random order.
func SortDescending(elements []Ranked) {
	if len(elements) < minRadixLength {
		slices.SortFunc(elements, compareDescending)
		return
	}
	source, target := elements, make([]Ranked, len(elements))
	for _, byScore := range []bool{false, true} {
		var differing uint64
		for _, element := range source {
			differing |= element.getSortKey(byScore) ^ source[0].getSortKey(byScore)
		}
		for shift := 0; differing>>shift != 0; shift += radixBits {
			for differing>>shift&1 == 0 {
				shift++
			}
			distribute(source, target, byScore, shift)
			source, target = target, source
		}
	}
	copy(elements, source)
}

func compareDescending(a, b Ranked) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Compare(b.Tie, a.Tie)
}

// getSortKey returns a number that ascends as the score, or else the tie, descends.
func (r Ranked) getSortKey(byScore bool) uint64 {
	if byScore {
		return ^uint64(r.Score) ^ 1<<63
	}
	return ^r.Tie
}

// distribute is one stable pass of a radix sort, over the digit at shift.
func distribute(source, target []Ranked, byScore bool, shift int) {
	var next [1 << radixBits]int
	for _, element := range source {
		next[element.getSortKey(byScore)>>shift%(1<<radixBits)]++
	}
	start := 0
	for digit, count := range next {
		next[digit] = start
		start += count
	}
	for _, element := range source {
		digit := element.getSortKey(byScore) >> shift % (1 << radixBits)
		target[next[digit]] = element
		next[digit]++
	}
}

// SetNameTies sets each element's Tie to the 8 bytes of its name that follow the prefix that all names share.
func SetNameTies(elements []Ranked, getName func(index uint32) string) {
	if len(elements) < 2 {
		return
	}
	prefix := getName(elements[0].Index)
	for i := 1; i < len(elements) && prefix != ""; i++ {
		name := getName(elements[i].Index)
		for len(name) < len(prefix) || name[:len(prefix)] != prefix {
			prefix = prefix[:len(prefix)-1]
		}
	}
	for i := range elements {
		var tie [8]byte
		copy(tie[:], getName(elements[i].Index)[len(prefix):])
		elements[i].Tie = binary.BigEndian.Uint64(tie[:])
	}
}
