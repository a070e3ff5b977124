package groupranks

import (
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

// Where stored sizes are only upper bounds, the largest groups are found with the threshold algorithm of Fagin, Lotem
// and Naor: read a prefix of each ranking, measure its groups in order of their bounds, and stop once no unmeasured
// group can be among the largest.

const (
	minPrefixLength = 128
	minMeasureCount = 16
	// A search may read so many rows and boards for each of the query's MaxSteps, and at least minReadLimit.
	maxReadsPerStep = 50
	minReadLimit    = 5000
)

// search is the state of one fetchLargest.
type search struct {
	qc        *query.Context
	selection Selection
	count     int // of the groups to find

	totals     []int64 // the length of the ranking of each of selection.Windows
	isMeasured map[string]bool
	sizes      []groupSize // the largest measured groups, in order; at most count
	emptyCount int64       // of the measured groups that have no data
	readCount  int
}

// fetchLargest returns the count largest groups in order, and the number of groups.
func fetchLargest(qc *query.Context, selection Selection, count int) (sizes []groupSize, total int64, err error) {
	s := &search{qc: qc, selection: selection, count: count, isMeasured: map[string]bool{}}
	if err := s.removeEmptyWindows(); err != nil || len(s.totals) == 0 {
		return nil, 0, err
	}
	if err := s.measure(selection.StaleGroups); err != nil {
		return nil, 0, err
	}
	for prefixLength := max(minPrefixLength, count); ; prefixLength *= 4 {
		candidates, threshold, err := s.fetchCandidates(prefixLength)
		if err != nil {
			return nil, 0, err
		}
		if err := s.measureCandidates(candidates); err != nil {
			return nil, 0, err
		}
		if threshold == nil {
			return s.sizes, max(int64(len(s.sizes)), int64(len(candidates))-s.emptyCount), nil
		}
		if s.excludes(*threshold) {
			return s.sizes, s.estimateTotal(len(candidates)), nil
		}
	}
}

func (s *search) getKey(window calendar.Window) string {
	return getKey(s.qc.View.Keyspace, engine.IdentifyBoard(window, ""))
}

// removeEmptyWindows sets totals, and keeps only the windows that have a ranking.
func (s *search) removeEmptyWindows() error {
	var windows []calendar.Window
	for _, window := range s.selection.Windows {
		s.qc.Reads.MemberCount(s.getKey(window), func(total int64) {
			if total > 0 {
				windows = append(windows, window)
				s.totals = append(s.totals, total)
			}
		})
	}
	err := s.qc.Reads.Fetch()
	s.selection.Windows = windows
	return err
}

// estimateTotal returns the number of groups when only candidateCount of them have been read.
func (s *search) estimateTotal(candidateCount int) int64 {
	if len(s.totals) > 1 {
		s.qc.AddNote("total is a lower bound, because the smaller groups were not read")
	}
	return max(slices.Max(s.totals), int64(candidateCount)) - s.emptyCount
}

// chargeReads returns a usage error if readCount more reads exceed the query's limit.
func (s *search) chargeReads(readCount int) error {
	s.readCount += readCount
	return checkReadCount(s.qc.Query, s.readCount)
}

func checkReadCount(q query.Query, readCount int) error {
	if maxReads := max(minReadLimit, maxReadsPerStep*q.GetMaxSteps()); readCount > maxReads {
		return usage.Errorf("ranking these groups takes more than %d reads: "+
			"shorten the range, ask for fewer groups, or name one stored period", maxReads)
	}
	return nil
}

// fetchCandidates returns the groups in the first prefixLength rows of any ranking, each with the upper bound of its
// size, in order. Every other group ranks after threshold, which is nil if there is no other group.
func (s *search) fetchCandidates(prefixLength int) (candidates []groupSize, threshold *groupSize, err error) {
	prefixes := make([][]groupSize, len(s.totals))
	for i, window := range s.selection.Windows {
		length := min(prefixLength, int(s.totals[i]))
		if err := s.chargeReads(length); err != nil {
			return nil, nil, err
		}
		s.qc.Reads.Range(s.getKey(window), 0, length, false, func(row store.Scored) {
			prefixes[i] = append(prefixes[i], groupSize{group: row.Member, size: toScore(row.Score)})
		})
	}
	if err := s.qc.Reads.Fetch(); err != nil {
		return nil, nil, err
	}
	unread := groupSize{size: s.selection.MaxError}
	excesses := map[string]int64{} // of each group's bound over unread.size
	for i, prefix := range prefixes {
		var maxUnreadSize int64 // 0 also stands for a group that the ranking lacks
		if len(prefix) == prefixLength && int64(prefixLength) < s.totals[i] {
			threshold = &unread
			if last := prefix[len(prefix)-1]; last.size > 0 {
				maxUnreadSize = last.size
				unread.group = max(unread.group, last.group)
			}
		}
		unread.size += maxUnreadSize
		for _, row := range prefix {
			excesses[row.group] += row.size - maxUnreadSize
		}
	}
	for group, excess := range excesses {
		candidates = append(candidates, groupSize{group: group, size: unread.size + excess})
	}
	slices.SortFunc(candidates, compareSizes)
	return candidates, threshold, nil
}

// excludes reports whether count groups are known that rank no lower than bound.
func (s *search) excludes(bound groupSize) bool {
	return len(s.sizes) == s.count && compareSizes(s.sizes[s.count-1], bound) <= 0
}

// measureCandidates measures candidates in order, until the measured sizes exclude the rest.
func (s *search) measureCandidates(candidates []groupSize) error {
	for chunk := range slices.Chunk(candidates, max(minMeasureCount, s.count)) {
		var groups []string
		for _, candidate := range chunk {
			if !s.isMeasured[candidate.group] && !s.excludes(candidate) {
				groups = append(groups, candidate.group)
			}
		}
		if err := s.measure(groups); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) measure(groups []string) error {
	if len(groups) == 0 {
		return nil
	}
	if err := s.chargeReads(len(groups) * len(s.selection.Windows)); err != nil {
		return err
	}
	sizes, err := fetchSizes(s.qc, s.selection, groups)
	for _, group := range groups {
		s.isMeasured[group] = true
	}
	s.emptyCount += int64(len(groups) - len(sizes))
	s.sizes = append(s.sizes, sizes...)
	slices.SortFunc(s.sizes, compareSizes)
	s.sizes = s.sizes[:min(s.count, len(s.sizes))]
	return err
}
