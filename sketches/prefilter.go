package sketches

import "math"

const (
	prefilterBitsPerKey = 16
	maxPrefilterHashes  = 5
	blockBits           = 512 // one cache line
)

type prefilterBlock [blockBits / 64]uint64

// Prefilter is an in-memory Bloom filter that avoids most exact lookups. At its full size, about 1 in 500 absent
// keys is a false positive. Keys are hashes already, and a key's bits share a cache line, so a test costs one
// memory access.
type Prefilter struct {
	blocks    []prefilterBlock
	hashCount int
}

// GetPrefilterCapacity returns the number of keys for which byteCount is the full size.
func GetPrefilterCapacity(byteCount int) int { return byteCount * 8 / prefilterBitsPerKey }

// NewPrefilter returns an empty filter for capacity keys. If its full size exceeds maxBytes, it has
// fewer bits for each key, and more false positives. It has at least 64 bytes.
func NewPrefilter(capacity, maxBytes int) Prefilter {
	blockCount := max(1, min(capacity*prefilterBitsPerKey, maxBytes*8)/blockBits)
	// append rounds up to the allocator's size class, which must not exceed maxBytes either.
	blocks := append([]prefilterBlock(nil), make([]prefilterBlock, blockCount)...)
	for blockCount > 1 && cap(blocks)*blockBits > maxBytes*8 {
		blockCount -= 1 + blockCount/16
		blocks = append([]prefilterBlock(nil), make([]prefilterBlock, blockCount)...)
	}
	optimalHashCount := math.Round(math.Ln2 * float64(cap(blocks)*blockBits) / float64(max(1, capacity)))
	return Prefilter{blocks: blocks[:cap(blocks)], hashCount: int(min(maxPrefilterHashes, max(1, optimalHashCount)))}
}

// Bytes returns the filter's allocated memory.
func (p *Prefilter) Bytes() int { return len(p.blocks) * blockBits / 8 }

// getBlock selects a block by the high half of hash.
func (p *Prefilter) getBlock(hash uint64) *prefilterBlock {
	return &p.blocks[hash>>32*uint64(len(p.blocks))>>32]
}

// Prefetch loads a key's block. A loop of calls overlaps their cache misses, if it stores the results.
func (p *Prefilter) Prefetch(hash uint64) uint64 { return p.getBlock(hash)[0] }

// Add inserts a key. It returns false only if the key had not been added before.
func (p *Prefilter) Add(hash uint64) (mayHaveContained bool) {
	block, bits := p.getBlock(hash), hash*0x9e3779b97f4a7c15>>16
	var newBits uint64
	for range p.hashCount {
		word, mask := &block[bits/64%8], uint64(1)<<(bits%64)
		newBits |= mask &^ *word
		*word |= mask
		bits /= blockBits
	}
	return newBits == 0
}

// MayContain returns false only if the key was never added.
func (p *Prefilter) MayContain(hash uint64) bool {
	probe := Prefilter{blocks: []prefilterBlock{*p.getBlock(hash)}, hashCount: p.hashCount}
	return probe.Add(hash)
}

// EstimateFalsePositiveRate returns the share of absent keys for which Add returns true, after keyCount keys.
func (p *Prefilter) EstimateFalsePositiveRate(keyCount int) float64 {
	hashCount := float64(p.hashCount)
	return math.Pow(-math.Expm1(-hashCount*float64(keyCount)/float64(8*p.Bytes())), hashCount)
}
