package sketches_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/sketches"
)

func TestThePrecisionIsTheSmallestWithinTheTolerance(t *testing.T) {
	for _, tolerance := range []float64{0.005, 0.01, 0.02, 0.05, 0.1} {
		p := sketches.PrecisionFor(tolerance)
		assert.LessOrEqual(t, p.Margin(), tolerance)
		assert.Greater(t, (p - 1).Margin(), tolerance)
	}
}

func TestTheBoundsHoldTheCountAsOftenAsPromised(t *testing.T) {
	const runs = 150
	random := rand.New(rand.NewPCG(1, 2))
	for _, tolerance := range []float64{0.5, 0.08} {
		p, insideCounts := sketches.PrecisionFor(tolerance), map[uint64]int{}
		for range runs {
			sketch, count := sketches.NewDistinct(p), uint64(0)
			for _, next := range []uint64{0, 1, 7, 60, 150, 400, 1000, 2500, 6000} { // sparse, then dense
				for ; count < next; count++ {
					sketch.Add(random.Uint64())
				}
				_, low, high := sketch.Estimate()
				insideCounts[count] += 0 // a count that is never inside its bounds must be in the map too
				if low <= count && count <= high {
					insideCounts[count]++
				}
			}
		}
		for count, times := range insideCounts {
			assert.GreaterOrEqual(t, float64(times)/runs, sketches.Confidence, "%d members at %v", count, tolerance)
		}
	}
}

func TestTheOrderOfMergesChangesNoEstimate(t *testing.T) {
	p := sketches.PrecisionFor(0.08)
	seeded.Check(t, 100, func(t *rapid.T) {
		whole, merged := sketches.NewDistinct(p), sketches.NewDistinct(p)
		var parts [][]byte
		for range rapid.IntRange(1, 6).Draw(t, "parts") {
			part, first := sketches.NewDistinct(p), rapid.IntRange(0, 1000).Draw(t, "first")
			for member := range rapid.IntRange(0, 800).Draw(t, "size") {
				hash := xxh3.HashString(strconv.Itoa(first + member))
				part.Add(hash)
				whole.Add(hash)
			}
			encoded, err := part.Encode()
			require.NoError(t, err)
			parts = append(parts, encoded, encoded)
		}
		for _, encoded := range rapid.Permutation(parts).Draw(t, "order") {
			require.NoError(t, merged.Merge(encoded))
		}
		expected, _, _ := whole.Estimate()
		actual, _, _ := merged.Estimate()
		require.Equal(t, expected, actual)
	})
}

func TestMalformedEncodingsAreRejected(t *testing.T) {
	assert.ErrorContains(t, sketches.NewDistinct(10).Merge([]byte("x")), "reading a stored sketch")
	encoded, err := sketches.NewDistinct(11).Encode()
	require.NoError(t, err)
	assert.ErrorContains(t, sketches.NewDistinct(10).Merge(encoded), "expected precision 10, got 11")
	_, err = sketches.NewPagedFilter(100, 0.01).Open([]byte("x"))
	assert.ErrorContains(t, err, "has 1 bytes")
}

func TestPagedFilterReportsItsMeasuredRate(t *testing.T) {
	const probeCount = 50_000
	for _, c := range []struct {
		capacity, members int
		rate              float64
	}{{100, 100, 0.05}, {20_000, 20_000, 0.01}, {5000, 5000, 0.001}, {1000, 5000, 0.001}} {
		filter := sketches.NewPagedFilter(int64(c.capacity), c.rate)
		pageOf := func(member string) int { return filter.PageOf(xxh3.HashString(member)) }
		members := make([][]string, filter.Pages)
		for i := range c.members {
			name := "member " + strconv.Itoa(i)
			members[pageOf(name)] = append(members[pageOf(name)], name)
		}
		var usage sketches.Usage
		pages := make([]sketches.Page, filter.Pages)
		for i := range pages {
			page, err := filter.Open(nil)
			require.NoError(t, err)
			all := func(add func([]byte)) {
				for _, name := range members[i] {
					add([]byte(name))
				}
			}
			require.True(t, usage.Add(page, all))
			pages[i], err = filter.Open(page.Encode())
			require.NoError(t, err)
			require.False(t, usage.Add(pages[i], all), "a member was lost")
		}

		var falsePositives float64
		for i := range probeCount {
			if name := "stranger " + strconv.Itoa(i); pages[pageOf(name)].TestString(name) {
				falsePositives++
			}
		}
		reported := filter.FalsePositiveRate(usage)
		assert.InDelta(t, reported*probeCount, falsePositives, 4*math.Sqrt(reported*probeCount), c)
		if c.members == c.capacity {
			assert.InEpsilon(t, c.rate, reported, 0.2, c)
			assert.InDelta(t, 0.5, filter.Fill(usage), 0.06, c)
			assert.InEpsilon(t, c.members, usage.Additions, c.rate, c)
		}
	}
}

func TestPrefilterHasNoFalseNegativesAndFewFalsePositives(t *testing.T) {
	const keys = 50_000
	filter := sketches.NewPrefilter(keys, math.MaxInt32)
	added, random := []uint64{0, math.MaxUint64}, rand.New(rand.NewPCG(3, 4))
	for len(added) < keys {
		added = append(added, random.Uint64())
	}
	for _, hash := range added {
		filter.Add(hash)
	}
	var falseNegatives, falsePositives int
	for _, hash := range added {
		if !filter.MayContain(hash) {
			falseNegatives++
		}
		if filter.MayContain(random.Uint64()) {
			falsePositives++
		}
	}
	assert.Zero(t, falseNegatives)
	assert.Less(t, falsePositives, keys/350)
}

func TestSmallFilterDoesNotUnderstateItsRate(t *testing.T) {
	const capacity, probeCount = 10, 2_000_000
	filter := sketches.NewPagedFilter(capacity, 1e-6)
	page, usage := fillPage(t, filter, capacity)
	var falsePositives float64
	for i := range probeCount {
		if page.TestString(strconv.Itoa(i)) {
			falsePositives++
		}
	}
	reported := filter.FalsePositiveRate(usage) * probeCount
	assert.LessOrEqual(t, falsePositives, reported+3*math.Sqrt(reported))
	assert.Greater(t, falsePositives, reported/10)
}

func TestSmallNewFilterHoldsItsConfiguredAndItsReportedRate(t *testing.T) {
	const probeCount = 1_000_000
	for _, c := range []struct {
		capacity int
		rate     float64
	}{{1, 1e-6}, {10, 1e-6}, {10, 1e-3}} {
		filter := sketches.NewPagedFilter(int64(c.capacity), c.rate).Resume(&sketches.Usage{})
		page, usage := fillPage(t, filter, c.capacity)
		var falsePositives float64
		for i := range probeCount {
			if page.TestString(strconv.Itoa(i)) {
				falsePositives++
			}
		}
		reportedRate := filter.FalsePositiveRate(usage)
		assert.LessOrEqual(t, reportedRate, c.rate)
		assert.InDelta(t, reportedRate*probeCount, falsePositives, 1+4*math.Sqrt(reportedRate*probeCount), "%+v", c)
	}
}

func TestStoredFilterKeepsItsProbes(t *testing.T) {
	filter := sketches.NewPagedFilter(10, 1e-6)
	stored, usage := fillPage(t, filter, 10)
	page, err := filter.Resume(&usage).Open(stored.Encode())
	require.NoError(t, err)
	assert.True(t, page.TestString("member 3"))
	assert.False(t, usage.HasIndependentProbes)
}

func TestDistinctBytesMatchesTheHeap(t *testing.T) {
	readHeapBytes := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	random := rand.New(rand.NewPCG(5, 6))
	for _, memberCount := range []int{3, 500, 5000} { // 5000 is dense at precision 12
		all := make([]*sketches.Distinct, 200_000/memberCount)
		heapBefore := readHeapBytes()
		totalBytes := 0
		for i := range all {
			all[i] = sketches.NewDistinct(12)
			bytes := all[i].Bytes()
			for range memberCount {
				bytes += all[i].Add(random.Uint64())
			}
			require.Equal(t, bytes, all[i].Bytes())
			totalBytes += bytes
		}
		assert.InEpsilon(t, readHeapBytes()-heapBefore, totalBytes, 0.15, "%d members", memberCount)
		runtime.KeepAlive(all)
	}
}

func BenchmarkSmallDistinct(b *testing.B) {
	stored, err := newDistinct(3).Encode()
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		sketch := sketches.NewDistinct(14)
		for range 3 {
			sketch.Add(rand.Uint64())
		}
		if err := sketch.Merge(stored); err != nil {
			b.Fatal(err)
		}
		if _, err := sketch.Encode(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLargeDistinctAdd(b *testing.B) {
	sketch := sketches.NewDistinct(14)
	for b.Loop() {
		sketch.Add(rand.Uint64())
	}
}
