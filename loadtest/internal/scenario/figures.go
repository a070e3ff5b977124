package scenario

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// RoundDuration rounds to three digits.
func RoundDuration(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// FormatCount prints a number with separators.
func FormatCount[N int | int64 | float64](n N) string { return humanize.Comma(int64(n)) }

// Rate is events a second.
type Rate float64

// NewRate divides events by time.
func NewRate(events int, elapsed time.Duration) Rate {
	return Rate(float64(events) / elapsed.Seconds())
}

func (env Rate) String() string { return FormatCount(float64(env)) + " events/s" }

// Percentile returns the time that the given share of times do not exceed.
func Percentile(times []time.Duration, fraction float64) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return sorted[min(len(sorted)-1, int(fraction*float64(len(sorted))))]
}
