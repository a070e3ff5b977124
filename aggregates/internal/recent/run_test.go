package recent

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
)

// The stored format's fixture is too small to hold a run.
func TestARunOfFormatOneIsDecoded(t *testing.T) {
	const stored = "MDEyMzQ1Njc4OWFiY2RlZoAFTACyMDEyMzQ1Njc4OWFiY2RlZltdERQZACAAAAEZADsA"
	var expected []store.Scored
	for i := range runLength {
		expected = append(expected, store.Scored{Member: "0123456789abcdef[]", Score: int64(100 - i/16)})
	}
	encoded, err := base64.StdEncoding.DecodeString(stored)
	require.NoError(t, err)
	actual, err := decodeRun(store.Scored{Member: string(encoded), Score: 100})
	require.NoError(t, err)
	require.Equal(t, expected, actual)
}
