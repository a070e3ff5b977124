package column

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"unsafe"

	"github.com/zeebo/xxh3"
)

const (
	// EmptyName is the index of "" in every dictionary.
	EmptyName = 0

	// A record is a name's index, its length, and its bytes. Its address is a chunk's number and an offset in it.
	recordHeaderBytes = 8
	offsetBits        = 16
	textChunkBytes    = 1 << offsetBits

	// MaxDictionaryBytes keeps addresses within 32 bits. Replace a dictionary before Bytes exceeds it.
	MaxDictionaryBytes = 1 << 30

	prefetchLength = 64
)

// HashName is part of the stored format: sketches and filters are made of its results.
func HashName(name string) uint64 { return xxh3.HashString(name) }

// Names is a snapshot of a dictionary. Any goroutine may read it while the dictionary grows.
type Names struct {
	dictionary  *Dictionary
	chunks      [][]byte
	addresses   []uint32 // by index
	totalLength int
}

// Get returns the name at index, without a copy.
func (n *Names) Get(index uint32) string {
	_, name := n.readRecord(n.addresses[index])
	return name
}

// SharesIndexesWith reports whether both snapshots come from one dictionary.
func (n *Names) SharesIndexesWith(other *Names) bool { return n.dictionary == other.dictionary }

// GetMeanLength returns the mean length of the names, rounded up.
func (n *Names) GetMeanLength() int { return n.totalLength/max(1, len(n.addresses)) + 1 }

func (n *Names) prefetchRecords(addresses []uint32) {
	var touched byte
	for _, address := range addresses {
		touched += n.chunks[address>>offsetBits][address%textChunkBytes]
	}
	runtime.KeepAlive(touched)
}

func (n *Names) readRecord(address uint32) (index uint32, name string) {
	record := n.chunks[address>>offsetBits][address%textChunkBytes:]
	header := binary.LittleEndian.Uint64(record)
	text := record[recordHeaderBytes:][:header>>32]
	return uint32(header), unsafe.String(unsafe.SliceData(text), len(text))
}

// Dictionary gives each different name the next index from 0. One goroutine at a time may use it.
type Dictionary struct {
	names     Names
	slots     []uint64 // the high half of a name's hash and its address + 1, or 0
	shift     uint8    // a hash's first probe is its top bits
	usedBytes int      // of the last chunk
	textBytes int
}

// NewDictionary returns a dictionary that holds only EmptyName.
func NewDictionary() *Dictionary {
	d := &Dictionary{}
	d.names.dictionary = d
	d.Intern("")
	return d
}

// Snapshot returns the names so far.
func (d *Dictionary) Snapshot() Names { return d.names }

// Bytes returns the dictionary's memory.
func (d *Dictionary) Bytes() int { return 8*len(d.slots) + d.textBytes + 4*cap(d.names.addresses) }

// Intern returns the index of name, and copies the name in if it is new.
func (d *Dictionary) Intern(name string) uint32 {
	d.reserve(1)
	return d.find(name, HashName(name))
}

// InternAll is Intern for each of names. It sets the corresponding elements of indexes and hashes.
//
// In a large dictionary a lookup waits for memory twice, for the slot and for the record.
// Touching both for many names before the lookups lets those waits overlap.
func (d *Dictionary) InternAll(names []string, indexes []uint32, hashes []uint64) {
	var addresses [prefetchLength]uint32
	for first := 0; first < len(names); first += prefetchLength {
		block := names[first:min(len(names), first+prefetchLength)]
		blockHashes := hashes[first:][:len(block)]
		d.reserve(len(block))
		for i, name := range block {
			blockHashes[i] = HashName(name)
		}
		for i, hash := range blockHashes {
			addresses[i] = max(1, uint32(d.slots[hash>>d.shift])) - 1
		}
		d.names.prefetchRecords(addresses[:len(block)])
		for i, name := range block {
			indexes[first+i] = d.find(name, blockHashes[i])
		}
	}
}

// find needs a free slot, which reserve provides.
func (d *Dictionary) find(name string, hash uint64) uint32 {
	mask := uint64(len(d.slots) - 1)
	for position := hash >> d.shift; ; position = (position + 1) & mask {
		slot := d.slots[position]
		if slot == 0 {
			d.slots[position] = hash>>32<<32 | uint64(d.appendRecord(name)+1)
			return uint32(len(d.names.addresses) - 1)
		}
		if (slot^hash)>>32 != 0 {
			continue
		}
		if index, stored := d.names.readRecord(uint32(slot) - 1); stored == name {
			return index
		}
	}
}

func (d *Dictionary) appendRecord(name string) (address uint32) {
	size := recordHeaderBytes + len(name)
	if len(d.names.chunks) == 0 || d.usedBytes+size > textChunkBytes {
		chunk := make([]byte, max(size, textChunkBytes))
		d.names.chunks = append(d.names.chunks, chunk)
		d.textBytes += len(chunk)
		d.usedBytes = 0
	}
	last := len(d.names.chunks) - 1
	record := d.names.chunks[last][d.usedBytes:]
	binary.LittleEndian.PutUint64(record, uint64(len(name))<<32|uint64(len(d.names.addresses)))
	copy(record[recordHeaderBytes:], name)
	address = uint32(last<<offsetBits | d.usedBytes)
	d.names.addresses = append(d.names.addresses, address)
	d.names.totalLength += len(name)
	d.usedBytes += size
	return address
}

// reserve doubles the slots until count more names would leave a third of them free.
// Slots are ordered by their top bits, so each doubling passes through both arrays in order.
func (d *Dictionary) reserve(count int) {
	for 3*(len(d.names.addresses)+count) > 2*len(d.slots) {
		oldSlots := d.slots
		d.slots = make([]uint64, max(16, 2*len(oldSlots)))
		d.shift = uint8(64 - bits.TrailingZeros(uint(len(d.slots))))
		mask := uint64(len(d.slots) - 1)
		for _, slot := range oldSlots {
			if slot == 0 {
				continue
			}
			position := slot >> d.shift
			for d.slots[position] != 0 {
				position = (position + 1) & mask
			}
			d.slots[position] = slot
		}
	}
}
