package sketches_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/sketches"
)

// The expected values in this file are what storage format 1 holds. A library upgrade that changes one makes stored
// data unreadable or wrong, so never update them to make a test pass.

func TestMemberHashesAreStable(t *testing.T) {
	for length, expected := range map[int]uint64{ // xxh3 has a separate code path for each of these lengths
		0:    0x2d06800538d394c2,
		3:    0x60dd5dcf1ef5947d,
		8:    0x98916eb7ad0db925,
		16:   0x7f777e5f2d7bd296,
		100:  0x1bd2218ad98ea7dd,
		200:  0x217cce2269b428e5,
		2000: 0xc1599997a2742f50,
	} {
		assert.Equal(t, expected, xxh3.HashString(strings.Repeat("member", 400)[:length]), "length %d", length)
	}
}

func TestSparseEncodingsAreStable(t *testing.T) {
	for name, stored := range map[string]string{
		"key set":     "020e00010000000302e50de802b9da5a0243d7ae000000000000000000000000",
		"packed list": "020e0001000000000000000302e50de80000000caeaf8f12ac85d8038ee7ac01",
	} {
		sketch := newDistinct(2) // two of the three stored members
		require.NoError(t, sketch.Merge(decodeHex(t, stored)), name)
		estimate, _, _ := sketch.Estimate()
		assert.EqualValues(t, 3, estimate, name)
	}
}

func TestDenseEncodingIsStable(t *testing.T) {
	sketch := newDistinct(50_000)
	encoded, err := sketch.Encode()
	require.NoError(t, err)
	assert.Equal(t, "1de13dfb0e8d19eb2daaee31807f48a3322e688194b983d88d5e614ce9b10953", formatDigest(encoded))
	estimate, _, _ := sketch.Estimate()
	assert.EqualValues(t, 49441, estimate)
}

func TestFilterPagesAreStable(t *testing.T) {
	page, usage := fillPage(t, sketches.NewPagedFilter(10, 1e-6), 10)
	const storedPage = "0178281c401c00ed9a1316c019d9807856ddf4e523427df52f8d61df281598d324192089c3233ddc"
	assert.Equal(t, decodeHex(t, storedPage), page.Encode())
	assert.Equal(t, sketches.Usage{Additions: 10, BitsSet: 140, RateSum: 72570}, usage)

	filter := sketches.NewPagedFilter(1_000_000, 0.001)
	assert.Equal(t, 1787, filter.Pages)
	assert.Equal(t, 184, filter.PageOf(xxh3.HashString("ada")))
	page, _ = fillPage(t, filter, 500)
	assert.Equal(t, "b359f80564677820252a3bf171b5c8bfb6d5659a99808c7c55cdf734cedb851c", formatDigest(page.Encode()))
}

// A recent view stores its events in S2 blocks.
func TestStoredS2BlockDecodes(t *testing.T) {
	const block = "f403607b2275736572223a22616461222c22706f696e7473223a357d11191900cf00"
	decoded, err := s2.Decode(nil, decodeHex(t, block))
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat(`{"user":"ada","points":5}`, 20), string(decoded))
}

func decodeHex(t *testing.T, text string) []byte {
	t.Helper()
	decoded, err := hex.DecodeString(text)
	require.NoError(t, err)
	return decoded
}

func formatDigest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func newDistinct(memberCount int) *sketches.Distinct {
	sketch := sketches.NewDistinct(14)
	for i := range memberCount {
		sketch.Add(xxh3.HashString("member " + strconv.Itoa(i)))
	}
	return sketch
}

func fillPage(t *testing.T, filter sketches.PagedFilter, memberCount int) (sketches.Page, sketches.Usage) {
	t.Helper()
	page, err := filter.Open(nil)
	require.NoError(t, err)
	var usage sketches.Usage
	usage.Add(page, func(add func([]byte)) {
		for i := range memberCount {
			add([]byte("member " + strconv.Itoa(i)))
		}
	})
	return page, usage
}

// Format 2 holds these values.
func TestIndependentProbesAreStable(t *testing.T) {
	page, _ := fillPage(t, sketches.NewPagedFilter(10, 1e-6).Resume(&sketches.Usage{}), 10)
	const storedPage = "366903a5dc27f72b8015caa3db5e1d7e024ec6da886133ca6ce20e78a1f46f6b0b9180c0a7b18a28"
	assert.Equal(t, storedPage, hex.EncodeToString(page.Encode()))
}
