package sketches

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/zeebo/xxh3"
)

const (
	maxPageWords = 127     // with Redis's string header, this fills a 1 KiB allocation
	rateScale    = 1 << 40 // rates are summed as integers, so that the order of sums changes nothing
)

// PagedFilter is the shape of a Bloom filter that is stored in pages. All of a
// member's bits are in one page, so a read or a write moves a kilobyte at
// most, however large the filter is.
type PagedFilter struct {
	Pages  int
	words  int
	hashes uint
	// hasIndependentProbes is false for format 1, whose bit positions are those of the library: see getShortCycleRate.
	hasIndependentProbes bool
}

// NewPagedFilter sizes a filter to have the given false-positive rate at capacity.
func NewPagedFilter(capacity int64, rate float64) PagedFilter {
	bitCount, hashes := bloom.EstimateParameters(uint(capacity), rate)
	for words := int(bitCount+63) / 64; ; words += 1 + words/100 {
		pages := (words + maxPageWords - 1) / maxPageWords
		f := PagedFilter{Pages: pages, words: (words + pages - 1) / pages, hashes: hashes}
		// Pages fill unevenly, and the rate is convex in the fill, so average a fuller and an emptier page.
		mean := float64(capacity) / float64(pages)
		spread := math.Sqrt(mean * (1 - 1/float64(pages)))
		if (f.expectedRate(mean-spread)+f.expectedRate(mean+spread))/2 <= rate {
			return f
		}
	}
}

// Resume returns the filter that a stored usage belongs to. A filter
// with no additions is new, so it gets independent probes, which Resume records in usage.
func (f PagedFilter) Resume(usage *Usage) PagedFilter {
	if usage.Additions == 0 {
		usage.HasIndependentProbes = true
	}
	f.hasIndependentProbes = usage.HasIndependentProbes
	return f
}

func (f PagedFilter) pageBits() uint { return uint(f.words) * 64 }

func (f PagedFilter) expectedRate(members float64) float64 {
	k := float64(f.hashes)
	return math.Pow(1-math.Exp(-k*members/float64(f.pageBits())), k)
}

// PageBytes is the size of one page.
func (f PagedFilter) PageBytes() int { return f.words * 8 }

// PageOf returns the page of the member with the given hash.
func (f PagedFilter) PageOf(hash uint64) int { return int(hash % uint64(f.Pages)) }

// Page is one page of a PagedFilter.
type Page struct {
	filter               *bloom.BloomFilter
	hasIndependentProbes bool
}

// TestString returns false only if member was never added.
func (p Page) TestString(member string) bool {
	if !p.hasIndependentProbes {
		return p.filter.TestString(member)
	}
	isPresent := true
	p.visitProbes(xxh3.HashString128(member), func(bit uint) { isPresent = isPresent && p.filter.BitSet().Test(bit) })
	return isPresent
}

// add sets a member's bits, and reports whether any was clear.
func (p Page) add(member []byte) (isNew bool) {
	if !p.hasIndependentProbes {
		return !p.filter.TestAndAdd(member)
	}
	bitSet := p.filter.BitSet()
	p.visitProbes(xxh3.Hash128(member), func(bit uint) {
		isNew = isNew || !bitSet.Test(bit)
		bitSet.Set(bit)
	})
	return isNew
}

// visitProbes calls visit with each bit position of the member that has hash.
func (p Page) visitProbes(hash xxh3.Uint128, visit func(bit uint)) {
	random := rand.NewPCG(hash.Hi, hash.Lo)
	for range p.filter.K() {
		bit, _ := bits.Mul64(random.Uint64(), uint64(p.filter.Cap()))
		visit(uint(bit))
	}
}

// Open decodes a page. No bytes make an empty one.
func (f PagedFilter) Open(encoded []byte) (Page, error) {
	words := make([]uint64, f.words)
	if len(encoded) > 0 {
		if len(encoded) != f.PageBytes() {
			return Page{}, fmt.Errorf("a stored filter page has %d bytes, not %d", len(encoded), f.PageBytes())
		}
		for i := range words {
			words[i] = binary.LittleEndian.Uint64(encoded[8*i:])
		}
	}
	return Page{filter: bloom.FromWithM(words, f.pageBits(), f.hashes), hasIndependentProbes: f.hasIndependentProbes}, nil
}

// Encode returns the bytes that Open reads.
func (p Page) Encode() []byte {
	encoded := make([]byte, 0, p.filter.Cap()/8)
	for _, word := range p.filter.BitSet().Words() {
		encoded = binary.LittleEndian.AppendUint64(encoded, word)
	}
	return encoded
}

// Usage says how full a filter is. It is kept up to date page by page.
type Usage struct {
	Additions int64 `json:"additions"` // members that were new to the filter
	BitsSet   int64 `json:"bits_set"`
	RateSum   int64 `json:"rate_sum"` // of the pages' false-positive rates
	// HasIndependentProbes is false in a filter that format 1 created.
	HasIndependentProbes bool `json:"independent,omitempty"`
}

// Add puts members into a page and accounts for them. It reports whether the page changed.
func (u *Usage) Add(page Page, members func(add func(member []byte))) bool {
	additions := u.Additions
	u.updateTotals(page, -1)
	members(func(member []byte) {
		isNew := page.add(member)
		if isNew {
			u.Additions++
		}
	})
	u.updateTotals(page, +1)
	return u.Additions > additions
}

func (u *Usage) updateTotals(page Page, sign int64) {
	set := page.filter.BitSet().Count()
	u.BitsSet += sign * int64(set)
	fill := float64(set) / float64(page.filter.Cap())
	u.RateSum += sign * int64(rateScale*math.Pow(fill, float64(page.filter.K())))
}

// Fill is the fraction of bits that are set.
func (f PagedFilter) Fill(u Usage) float64 {
	return float64(u.BitsSet) / float64(f.Pages) / float64(f.pageBits())
}

// FalsePositiveRate is the chance, with the bits as they stand, that a member
// who was never added is reported.
func (f PagedFilter) FalsePositiveRate(u Usage) float64 {
	rate := float64(u.RateSum) / rateScale / float64(f.Pages)
	if !f.hasIndependentProbes {
		rate += f.getShortCycleRate(f.Fill(u))
	}
	return rate
}

// getShortCycleRate returns the false-positive rate that Usage.RateSum omits by assuming independent bit positions.
// The library derives a member's positions from four arithmetic progressions, two for each of two random strides.
// A stride with a short cycle modulo the page size repeats positions, so that fewer bits are tested. This dominates
// in a small page with many hashes. The result is an upper estimate unless the page size is a power of two.
func (f PagedFilter) getShortCycleRate(fill float64) float64 {
	strideCount := int(f.pageBits() / 4) // strides are multiples of 4
	termCount := float64(f.hashes) / 4   // in each progression
	independentRate := math.Pow(fill, 2*termCount)
	strideRate := independentRate // the probability that all positions of one stride are set
	for cycle := 1; float64(cycle) < termCount; cycle++ {
		if strideCount%cycle == 0 {
			probability := float64(countCoprimes(cycle)) / float64(strideCount)
			strideRate += probability * (math.Pow(fill, float64(2*cycle)) - independentRate)
		}
	}
	return strideRate*strideRate - independentRate*independentRate
}

// countCoprimes is Euler's totient: the number of elements of order n in a cyclic group whose size n divides.
func countCoprimes(n int) int {
	count := n
	for divisor := 1; divisor < n; divisor++ {
		if n%divisor == 0 {
			count -= countCoprimes(divisor)
		}
	}
	return count
}
