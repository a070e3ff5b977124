package sketches_test

import (
	"math/rand/v2"
	"testing"

	"github.com/axiomhq/hyperloglog"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/sketches"
)

func TestEstimateEqualsTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for precision := sketches.Precision(8); precision <= 18; precision++ {
		sketch := sketches.NewDistinct(precision)
		for range 4 {
			for range precision.Bytes() {
				sketch.Add(random.Uint64())
			}
			encoded, err := sketch.Encode()
			require.NoError(t, err)
			var expected hyperloglog.Sketch
			require.NoError(t, expected.UnmarshalBinary(encoded))
			actual, _, _ := sketch.Estimate()
			require.Equal(t, expected.Estimate(), actual, "precision %d", precision)
		}
	}
}

func BenchmarkEstimateDense(b *testing.B) {
	sketch := newDistinct(100_000)
	for b.Loop() {
		sketch.Estimate()
	}
}
