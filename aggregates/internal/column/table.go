package column

import (
	"math/bits"
	"slices"
)

// A table with fewer than minPrefetchSlots slots stays in a core's cache.
const minPrefetchSlots = 1 << 14

// Key is a name's index within an owner, such as a member within a board.
type Key struct{ Owner, Name uint32 }

// Table is a ValueTable without values.
type Table = ValueTable[struct{}]

// entry keeps a value in the same cache line as its key.
type entry[V any] struct {
	value V
	key   Key
}

// ValueTable gives each different Key the next index from 0, and a value. The zero value is empty.
//
// It is an open-addressing hash table whose first probe is Name*Stride + Owner. A dictionary numbers
// names in order of first use, so with Stride owners the table is in effect a dense array, in which
// frequent names share cache lines. Collisions are resolved by double hashing.
type ValueTable[V any] struct {
	// Stride is the usual number of owners for each name. Set it before the first Find.
	Stride uint32

	slots        []uint32 // 0, or a key's index + 1 under the mask, and the bits of its hash above it
	entries      Column[entry[V]]
	ownerCounts  Column[uint32]
	largestOwner uint32
}

// Len returns the number of keys.
func (t *ValueTable[V]) Len() int { return t.entries.Len() }

// GetKey returns the key at index.
func (t *ValueTable[V]) GetKey(index uint32) Key { return t.entries.At(index).key }

// GetValue returns the value at index. The pointer is valid until a key is added.
func (t *ValueTable[V]) GetValue(index uint32) *V { return &t.entries.At(index).value }

// ReleaseSlots frees the memory that only lookups need. The next lookup rebuilds it.
func (t *ValueTable[V]) ReleaseSlots() { t.slots = nil }

// PrefetchNames loads the keys at indexes and their names, so that the waits for memory overlap.
func (t *ValueTable[V]) PrefetchNames(indexes []uint32, names *Names) {
	var addresses [prefetchLength]uint32
	for block := range slices.Chunk(indexes, prefetchLength) {
		for i, index := range block {
			addresses[i] = t.entries.At(index).key.Name
		}
		for i := range block {
			addresses[i] = names.addresses[addresses[i]]
		}
		names.prefetchRecords(addresses[:len(block)])
	}
}

// GetLargestOwnerSize returns the highest number of keys that one owner has.
func (t *ValueTable[V]) GetLargestOwnerSize() int { return int(t.largestOwner) }

// Bytes returns the table's memory, and that of the Partition that a commit makes of it.
func (t *ValueTable[V]) Bytes() int {
	return 4*len(t.slots) + t.entries.Bytes() + 4*t.Len() + 3*t.ownerCounts.Bytes()
}

// Find returns the index of key, and adds the key if it is new.
func (t *ValueTable[V]) Find(key Key) uint32 {
	t.reserve(1)
	return t.find(key, hashKey(key))
}

// FindAll is Find for each of keys. It sets the corresponding elements of indexes.
func (t *ValueTable[V]) FindAll(keys []Key, indexes []uint32) {
	t.reserve(len(keys))
	indexes = indexes[:len(keys)]
	if len(t.slots) >= minPrefetchSlots {
		t.prefetch(keys, indexes)
	}
	for i, key := range keys {
		indexes[i] = t.find(key, hashKey(key))
	}
}

// prefetch loads the memory of each key's first two probes. Each pass has no
// branch that depends on a load, so the processor waits for many loads at once.
func (t *ValueTable[V]) prefetch(keys []Key, slots []uint32) {
	mask := uint32(len(t.slots) - 1)
	for i, key := range keys {
		slots[i] = t.slots[t.getFirstProbe(key)&mask]
	}
	for i, key := range keys {
		hash := hashKey(key)
		isCollision := min(1, slots[i], (slots[i]^hash)&^mask)
		slots[i] = t.slots[(t.getFirstProbe(key)+isCollision*(hash|1))&mask]
	}
	if t.Len() == 0 {
		return
	}
	for i, slot := range slots {
		slots[i] = t.entries.At(max(1, slot&mask) - 1).key.Name
	}
}

// find needs a free slot, which reserve provides. An odd step makes the probes visit every slot.
func (t *ValueTable[V]) find(key Key, hash uint32) uint32 {
	mask := uint32(len(t.slots) - 1)
	for position := t.getFirstProbe(key); ; position += hash | 1 {
		slot := t.slots[position&mask]
		if slot == 0 {
			index := t.appendKey(key)
			t.slots[position&mask] = hash&^mask | (index + 1)
			return index
		}
		if (slot^hash)&^mask == 0 && t.entries.At(slot&mask-1).key == key {
			return slot&mask - 1
		}
	}
}

func (t *ValueTable[V]) getFirstProbe(key Key) uint32 { return key.Name*max(1, t.Stride) + key.Owner }

func hashKey(key Key) uint32 {
	high, low := bits.Mul64(uint64(key.Owner)<<32|uint64(key.Name), 0x9e3779b97f4a7c15)
	return uint32((high ^ low) >> 32)
}

func (t *ValueTable[V]) appendKey(key Key) uint32 {
	index := uint32(t.Len())
	t.entries.Extend(t.Len() + 1)
	t.entries.At(index).key = key
	t.ownerCounts.Extend(int(key.Owner) + 1)
	count := t.ownerCounts.At(key.Owner)
	*count++
	t.largestOwner = max(t.largestOwner, *count)
	return index
}

// reserve grows the slots until count more keys would leave half of them free.
func (t *ValueTable[V]) reserve(count int) {
	if 2*(t.Len()+count) <= len(t.slots) {
		return
	}
	t.slots = make([]uint32, max(16, 1<<bits.Len(uint(2*(t.Len()+count)-1))))
	mask := uint32(len(t.slots) - 1)
	for index := range uint32(t.Len()) {
		key := t.GetKey(index)
		position, hash := t.getFirstProbe(key), hashKey(key)
		for t.slots[position&mask] != 0 {
			position += hash | 1
		}
		t.slots[position&mask] = hash&^mask | (index + 1)
	}
}

// Partition lists a table's indexes by owner.
type Partition struct {
	ends    []uint32 // by owner: where its indexes end
	indexes []uint32
}

// PartitionByOwner groups the indexes that the table has now.
func (t *ValueTable[V]) PartitionByOwner() Partition {
	next := make([]uint32, t.ownerCounts.Len())
	var start uint32
	for owner := range next {
		next[owner] = start
		start += *t.ownerCounts.At(uint32(owner))
	}
	indexes := make([]uint32, t.Len())
	for index := range uint32(t.Len()) {
		owner := t.GetKey(index).Owner
		indexes[next[owner]] = index
		next[owner]++
	}
	return Partition{ends: next, indexes: indexes}
}

// GetIndexes returns the indexes of one owner's keys, in ascending order.
func (p Partition) GetIndexes(owner uint32) []uint32 {
	switch {
	case int(owner) >= len(p.ends):
		return nil
	case owner == 0:
		return p.indexes[:p.ends[0]]
	default:
		return p.indexes[p.ends[owner-1]:p.ends[owner]]
	}
}
