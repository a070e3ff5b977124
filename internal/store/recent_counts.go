package store

import "math"

// RecentEventCount is the size of the window of Checkpoint.RecentCounts.
const RecentEventCount = 100

// minRecentCount is the value below which a recent count is removed, to keep the checkpoint small.
const minRecentCount = 0.5

// UpdateRecentCounts adds the increase of Counts since previous to RecentCounts, and scales
// down the older counts so that the sum is at most RecentEventCount. It skips the counter ignored.
func (c *Checkpoint) UpdateRecentCounts(previous map[string]int64, ignored string) {
	var addedTotal, oldTotal float64
	for name, count := range c.Counts {
		if name != ignored {
			addedTotal += float64(count - previous[name])
			oldTotal += c.RecentCounts[name]
		}
	}
	if addedTotal == 0 {
		return
	}
	addedWeight := min(1, RecentEventCount/addedTotal)
	oldWeight := min(1, max(0, RecentEventCount-addedTotal)/max(1, oldTotal))
	recent := map[string]float64{}
	for name, count := range c.Counts {
		value := oldWeight*c.RecentCounts[name] + addedWeight*float64(count-previous[name])
		if name != ignored && value >= minRecentCount {
			recent[name] = math.Round(100*value) / 100
		}
	}
	c.RecentCounts = recent
}
