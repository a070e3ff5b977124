package sketches

import "iter"

const (
	minHashSetSlots = 4
	hashBytes       = 8
)

// hashSet is an open-addressing set of uniformly distributed hashes. Its zero value is empty and has no allocation,
// and its size is known exactly, which a general-purpose map does not offer.
type hashSet struct {
	slots   []uint64 // 0 marks an empty slot; the length is 0 or a power of two
	count   int      // of non-empty slots
	hasZero bool
}

// isFull reports whether the next insert doubles the slots. The maximum load factor is 3/4.
func (s *hashSet) isFull() bool { return 4*s.count >= 3*len(s.slots) }

func (s *hashSet) insert(hash uint64) {
	if hash == 0 {
		s.hasZero = true
		return
	}
	if s.isFull() {
		s.grow()
	}
	mask := uint64(len(s.slots) - 1)
	index := hash & mask
	for s.slots[index] != 0 && s.slots[index] != hash {
		index = (index + 1) & mask
	}
	if s.slots[index] == 0 {
		s.slots[index] = hash
		s.count++
	}
}

func (s *hashSet) grow() {
	oldSlots := s.slots
	s.slots = make([]uint64, max(minHashSetSlots, 2*len(oldSlots)))
	s.count = 0
	for _, hash := range oldSlots {
		if hash != 0 {
			s.insert(hash)
		}
	}
}

func (s *hashSet) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, hash := range s.slots {
			if hash != 0 && !yield(hash) {
				return
			}
		}
		if s.hasZero {
			yield(0)
		}
	}
}
