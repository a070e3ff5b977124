package measure

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/pflag"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/sketches"
)

// Accuracy counts how often the truth is inside an estimate's bounds. It uses
// the product's sketches without servers, to afford many trials.
func Accuracy(flags *pflag.FlagSet) scenario.Run {
	members := flags.Int("members", 10_000_000, "members in the largest count")
	trials := flags.Int("trials", 200, "sets of members to count")
	tolerance := flags.Float64("tolerance", 0.02, "the view's tolerance")
	return func(ctx context.Context, s *scenario.Session) error {
		var sizes []int
		for size := 100; size <= *members; size *= 10 {
			sizes = append(sizes, size)
			if 3*size <= *members {
				sizes = append(sizes, 3*size)
			}
		}
		insideCounts := make([]int, len(sizes))
		maxErrors := make([]float64, len(sizes))
		for trial := range *trials {
			if err := ctx.Err(); err != nil {
				return err
			}
			prefix := fmt.Appendf(make([]byte, 0, 64), "u%d-%d-", s.Seed, trial)
			merged := sketches.NewDistinct(sketches.PrecisionFor(*tolerance))
			added := 0
			for i, size := range sizes {
				// The new members come as a stored sketch, as those of another hour do.
				part := sketches.NewDistinct(sketches.PrecisionFor(*tolerance))
				for ; added < size; added++ {
					part.Add(xxh3.Hash(strconv.AppendInt(prefix, int64(added), 10)))
				}
				stored, err := part.Encode()
				if err == nil {
					err = merged.Merge(stored)
				}
				if err != nil {
					return err
				}
				estimate, low, high := merged.Estimate()
				if low <= uint64(size) && uint64(size) <= high {
					insideCounts[i]++
				}
				maxErrors[i] = max(maxErrors[i], math.Abs(float64(estimate)/float64(size)-1))
			}
		}
		s.PrintHeading("Estimates inside their bounds, in %d trials at a tolerance of %g%%", *trials, 100**tolerance)
		for i, size := range sizes {
			fraction := float64(insideCounts[i]) / float64(*trials)
			s.PrintTarget(fmt.Sprintf("%s members (worst error %.2f%%)", scenario.FormatCount(size), 100*maxErrors[i]),
				fmt.Sprintf("%.1f%%", 100*fraction), "at least 95%", fraction >= sketches.Confidence)
		}
		return nil
	}
}
