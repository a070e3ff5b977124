package groupranks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const defaultLimit = 10

// Kind is an engine.Kind whose groups can be ranked.
type Kind interface {
	// SelectGroupSizes returns where to find the sizes that the query asks for, and describes its time in the result.
	SelectGroupSizes(qc *query.Context) (Selection, error)
}

// Selection is the source of the sizes for one query.
type Selection struct {
	// Windows lists the stored windows. A group's size is at most the sum of its stored sizes in them, plus MaxError.
	Windows  []calendar.Window
	MaxError int64
	// StaleGroups lists groups whose stored sizes may be too high. If there are none, one window's sizes are exact.
	StaleGroups []string
	// ReadSize queues the reads of a group's size over windows. After the fetch, getSize returns that size.
	ReadSize func(group string, windows []calendar.Window) (getSize func() (size int64, exists bool))
	// GetBounds returns the interval of a size. It is nil unless sizes are estimates.
	GetBounds func(estimate uint64) (low, high uint64)
}

// Entry is one group of a Ranking.
type Entry struct {
	Rank      int64
	Group     string
	Size      event.Decimal
	Low, High *uint64 // of an estimate
}

// Ranking is a page of a view's groups, largest first.
type Ranking struct {
	query.Meta
	Total   int64
	Entries []Entry
}

type groupSize struct {
	group string
	size  int64
}

// compareSizes orders groups as a ranking does.
func compareSizes(a, b groupSize) int {
	return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.group, b.group))
}

// ReadTop returns a page of the ranking of a view's groups, or the ranking among some of them.
func ReadTop(ctx context.Context, source query.Source, q query.Query) (*Ranking, error) {
	return query.Execute(ctx, source, q, query.AnyKind, func(qc *query.Context, ranking *Ranking) error {
		selection, err := selectSizes(qc)
		if err != nil {
			return err
		}
		if err := readPage(ctx, qc, selection, ranking); err != nil {
			return err
		}
		if selection.GetBounds != nil {
			ranking.Approximate = true
			for i := range ranking.Entries {
				entry := &ranking.Entries[i]
				low, high := selection.GetBounds(uint64(entry.Size.Units))
				entry.Low = &low
				entry.High = &high
			}
		}
		if ranking.Total == 0 && len(selection.Windows) > 0 {
			noteLatestPeriod(qc, selection.Windows[0].Period)
		}
		return nil
	})
}

func selectSizes(qc *query.Context) (Selection, error) {
	name := qc.Definition.Name
	kind, ranksGroups := qc.View.Kind.(Kind)
	switch {
	case !ranksGroups || len(qc.Definition.By) == 0:
		return Selection{}, usage.Errorf("%s is a %s view, and this reads a leaderboard view, "+
			"or a counter, distinct, presence or set view that has by", name, qc.Definition.Kind)
	case len(qc.Query.Groups) > 0:
		return Selection{}, usage.Errorf("top ranks the groups of %s, so it takes no group: select some with among", name)
	case qc.Query.Compare != "":
		return Selection{}, usage.Errorf("top ranks the groups of %s, and compare is for leaderboards", name)
	case qc.HasRange() && qc.Query.GetMaxSteps() == 1:
		return Selection{}, usage.Errorf("this request may rank the groups of %s in one period, but not over a range", name)
	case !isMigrated(qc.State):
		return Selection{}, fmt.Errorf("the groups of %s are not ranked yet: "+
			"its data is from an earlier release, and a running worker ranks %d boards a second", name, maxMigratedBoards)
	}
	return kind.SelectGroupSizes(qc)
}

func readPage(ctx context.Context, qc *query.Context, selection Selection, ranking *Ranking) error {
	q := qc.Query
	selection.Windows = slices.DeleteFunc(slices.Clone(selection.Windows), qc.NoteIfExpired)
	if len(q.Among) > 0 {
		groups := query.SortUnique(q.Among)
		if err := checkReadCount(q, len(groups)*len(selection.Windows)); err != nil {
			return err
		}
		sizes, err := fetchSizes(qc, selection, groups)
		slices.SortFunc(sizes, compareSizes)
		ranking.Total = int64(len(sizes))
		ranking.Entries = query.GetPage(newEntries(qc.View, sizes), q.Offset, qc.GetLimit(query.MaxLimit))
		return err
	}
	limit := qc.GetLimit(defaultLimit)
	if len(selection.Windows) == 1 && len(selection.StaleGroups) == 0 {
		board := engine.IdentifyBoard(selection.Windows[0], "")
		ranked := store.RankedBoard{Keyspace: qc.View.Keyspace, Board: board, Ties: schema.TiesShared}
		page, err := ranked.ReadPage(ctx, q.Offset, limit)
		ranking.Total = page.Total
		for _, row := range page.Rows {
			entry := Entry{Rank: row.Rank, Group: row.Member, Size: qc.View.ToDecimal(toScore(row.Score))}
			ranking.Entries = append(ranking.Entries, entry)
		}
		return err
	}
	sizes, total, err := fetchLargest(qc, selection, q.Offset+limit)
	ranking.Total = total
	ranking.Entries = query.GetPage(newEntries(qc.View, sizes), q.Offset, limit)
	return err
}

// fetchSizes returns the size of each of groups that has data, in the same order.
func fetchSizes(qc *query.Context, selection Selection, groups []string) ([]groupSize, error) {
	const chunkLength = 500 // bounds the sketches in memory
	var sizes []groupSize
	for chunk := range slices.Chunk(groups, chunkLength) {
		getters := make([]func() (int64, bool), len(chunk))
		for i, group := range chunk {
			getters[i] = selection.ReadSize(group, selection.Windows)
		}
		if err := qc.Reads.Fetch(); err != nil {
			return nil, err
		}
		for i, getSize := range getters {
			if size, exists := getSize(); exists {
				sizes = append(sizes, groupSize{group: chunk[i], size: size})
			}
		}
	}
	return sizes, nil
}

// newEntries ranks sorted, which starts at the largest group. Equal sizes share a rank.
func newEntries(view *engine.View, sorted []groupSize) []Entry {
	entries := make([]Entry, len(sorted))
	for i, row := range sorted {
		entries[i] = Entry{Rank: int64(i + 1), Group: row.group, Size: view.ToDecimal(row.size)}
		if i > 0 && row.size == sorted[i-1].size {
			entries[i].Rank = entries[i-1].Rank
		}
	}
	return entries
}

// noteLatestPeriod tells the reader of an empty ranking which window of period has the latest data of any group.
func noteLatestPeriod(qc *query.Context, period schema.Period) {
	var latest []store.Scored
	qc.Reads.Range(qc.View.Keyspace.Boards(period), 0, 1, true, func(entry store.Scored) {
		latest = append(latest, entry)
	})
	_ = qc.Reads.Fetch() // query.Execute returns the error
	for _, entry := range latest {
		qc.NoteLatestPeriod(period, engine.ParseDirectoryEntry(period, entry).Group)
	}
}
