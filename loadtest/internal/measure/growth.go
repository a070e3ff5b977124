package measure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// sampleDuring reads a size at intervals while work runs.
func sampleDuring(
	ctx context.Context,
	interval time.Duration,
	read func() (uint64, error),
	work func() error,
) ([]uint64, error) {
	ctx, stop := context.WithCancel(ctx)
	var (
		sampler errgroup.Group
		samples []uint64
	)
	sampler.Go(func() error {
		for {
			sample, err := read()
			samples = append(samples, sample)
			if err != nil || testenv.Sleep(ctx, interval) != nil {
				return err
			}
		}
	})
	err := work()
	stop()
	err = cmp.Or(err, sampler.Wait())
	return samples, err
}

// printGrowth prints the peak of each tenth of a run, and compares its last third with the one before.
func printGrowth(s *scenario.Session, label string, samples []uint64) {
	const allowed = 1.15
	if len(samples) < 10 {
		s.PrintValue(label+" over time", "too short a run to tell")
		return
	}
	peak := func(part, parts int) uint64 {
		return slices.Max(samples[len(samples)*part/parts : len(samples)*(part+1)/parts])
	}
	var tenths []string
	for i := range 10 {
		tenths = append(tenths, humanize.Bytes(peak(i, 10)))
	}
	s.PrintValue(label+" over time", strings.Join(tenths, ", "))
	growth := float64(peak(2, 3)) / float64(peak(1, 3))
	s.PrintTarget(
		"  last third over middle third",
		fmt.Sprintf("%.2fx", growth),
		fmt.Sprint("flat, at most ", allowed, "x"),
		growth <= allowed,
	)
}
