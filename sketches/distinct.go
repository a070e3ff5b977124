// Package sketches sizes, merges and encodes the approximate structures,
// HyperLogLogs and Bloom filters, and computes their error bounds. It does no I/O.
package sketches

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/axiomhq/hyperloglog"
)

// Confidence is the minimum fraction of estimates whose bounds contain the true count.
const Confidence = 0.95

const (
	// The bounds lie this many standard errors out. 1.96 would give 95% only on
	// average; this leaves room for the estimator's bias and for sampling error.
	standardErrors = 2.4

	minPrecision = 8
	maxPrecision = 18
)

// Precision is the base-2 logarithm of a HyperLogLog's size in bytes.
type Precision uint8

// PrecisionFor returns the smallest precision whose error is within the tolerance.
func PrecisionFor(tolerance float64) Precision {
	p := Precision(minPrecision)
	for p < maxPrecision && p.Margin() > tolerance {
		p++
	}
	return p
}

// Margin is the relative distance from an estimate to its bounds.
func (p Precision) Margin() float64 { return standardErrors * 1.04 / math.Sqrt(float64(p.Bytes())) }

// GetBounds returns the interval of an estimate at Confidence.
func (p Precision) GetBounds(estimate uint64) (low, high uint64) {
	low = uint64(math.Ceil(float64(estimate) / (1 + p.Margin())))
	high = uint64(float64(estimate) / (1 - p.Margin()))
	return low, high
}

// Bytes is the size of a full sketch.
func (p Precision) Bytes() int { return 1 << p }

// Distinct estimates the number of distinct hashes that were added or merged. It is not safe for concurrent use.
//
// Added hashes are buffered in a set, because the library's sparse sketch costs several allocations to create and
// rewrites a packed list as it grows. Once there are too many for a sparse sketch, Add updates a dense one directly.
type Distinct struct {
	pending     hashSet             // added hashes that are not in sketch
	sketch      *hyperloglog.Sketch // nil until the first Merge, or until it is dense
	sketchBytes int
	precision   Precision
	isDense     bool
}

// The library's encoding starts with a version, the precision, an unused byte, and 1 if the sketch is sparse.
const (
	precisionOffset  = 1
	sparseFlagOffset = 3
)

const (
	sketchOverheadBytes = 256 // the library's structs and empty set
	// sparseExpansion bounds the memory for one byte of a merged sparse encoding, whose keys pass through a set.
	sparseExpansion = 12
)

// NewDistinct returns an empty sketch, which is nearly exact while it is small.
func NewDistinct(p Precision) *Distinct { return &Distinct{precision: p} }

func (p Precision) newSketch(sparse bool) *hyperloglog.Sketch {
	sketch, err := hyperloglog.NewSketch(uint8(p), sparse)
	if err != nil {
		panic(err) // PrecisionFor returns only valid precisions
	}
	return sketch
}

// Bytes returns the heap memory that d retains. It is an upper estimate after a Merge of sparse sketches.
func (d *Distinct) Bytes() int {
	return int(unsafe.Sizeof(*d)) + hashBytes*len(d.pending.slots) + d.sketchBytes
}

// Add counts a member by its 64-bit hash. It returns the change in Bytes, which is negative when d becomes dense.
func (d *Distinct) Add(hash uint64) (growth int) {
	if d.isDense {
		d.sketch.InsertHash(hash)
		return 0
	}
	oldBytes := d.Bytes()
	d.pending.insert(hash)
	// The sparse encoding of 3/4 as many hashes as registers exceeds the dense one at every precision, so the library
	// would also convert, and the estimate does not depend on which side did.
	if d.pending.isFull() && len(d.pending.slots) >= d.precision.Bytes() {
		dense := d.precision.newSketch(false)
		_ = dense.Merge(d.sketch) // accepts nil, and fails only for another precision
		d.sketch = dense
		d.markDense()
	}
	return d.Bytes() - oldBytes
}

// markDense records that d.sketch is dense, and moves the pending hashes into it.
func (d *Distinct) markDense() {
	d.isDense = true
	d.sketchBytes = sketchOverheadBytes + d.precision.Bytes()
	for hash := range d.pending.all() {
		d.sketch.InsertHash(hash)
	}
	d.pending = hashSet{}
}

// Merge adds the members of an encoded sketch.
func (d *Distinct) Merge(encoded []byte) error {
	other := new(hyperloglog.Sketch)
	if err := other.UnmarshalBinary(encoded); err != nil {
		return fmt.Errorf("reading a stored sketch: %w", err)
	}
	if stored := Precision(encoded[precisionOffset]); stored != d.precision {
		return fmt.Errorf("reading a stored sketch: expected precision %d, got %d", d.precision, stored)
	}
	if d.sketch == nil {
		d.sketch = other
		d.sketchBytes = sketchOverheadBytes
	} else if err := d.sketch.Merge(other); err != nil {
		return err
	}
	if d.isDense || encoded[sparseFlagOffset] == 0 {
		d.markDense()
	} else {
		d.sketchBytes = min(d.sketchBytes+sparseExpansion*len(encoded), sparseExpansion*d.precision.Bytes())
	}
	return nil
}

// snapshot returns a sketch of all members. It leaves the pending hashes in place, so Bytes does not change.
func (d *Distinct) snapshot() *hyperloglog.Sketch {
	if d.isDense {
		return d.sketch
	}
	var sketch *hyperloglog.Sketch
	if d.sketch == nil {
		sketch = d.precision.newSketch(true)
	} else {
		sketch = d.sketch.Clone()
	}
	for hash := range d.pending.all() {
		sketch.InsertHash(hash)
	}
	return sketch
}

// Encode returns the bytes that Merge reads.
func (d *Distinct) Encode() ([]byte, error) {
	const headerBytes, keyBytes = 20, 4
	// The library grows its output in four steps, so one allocation here saves three for a small sketch.
	return d.snapshot().AppendBinary(make([]byte, 0, headerBytes+keyBytes*d.pending.count))
}

// Estimate returns the count and its bounds at Confidence.
func (d *Distinct) Estimate() (estimate, low, high uint64) {
	if d.isDense {
		estimate = d.precision.estimateDense(d.sketch)
	} else {
		estimate = d.snapshot().Estimate()
	}
	low, high = d.precision.GetBounds(estimate)
	return estimate, low, high
}
