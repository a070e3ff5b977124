package engine

import (
	"math"
	"strconv"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// The directory lists a view's boards twice: by time, for expiry and commands,
// and within each group, for readers. So nothing has to scan Redis for them.

const (
	// A commit of more than largeEventCount events first fetches which of its
	// boards exist, because that round trip can save looking up each member.
	largeEventCount = 2000
	// maxExpiredPerCommit is the most boards or groups that a commit deletes, beyond twice the number that it writes.
	maxExpiredPerCommit = 5000
)

func formatStart(id store.Board) string          { return strconv.FormatInt(id.Start, 10) }
func formatDirectoryEntry(id store.Board) string { return formatStart(id) + ":" + id.Group }

// ParseDirectoryEntry returns the board of an entry in the list of a period's boards.
func ParseDirectoryEntry(period schema.Period, entry store.Scored) store.Board {
	_, group, _ := strings.Cut(entry.Member, ":")
	return store.Board{Period: period, Start: entry.Score, Group: group}
}

// listBoards returns the indexes of the boards of period.
func (s *Scope) listBoards(period schema.Period) []uint32 {
	var boards []uint32
	for board := range s.CountBoards() {
		if s.GetWindow(board).Period == period {
			boards = append(boards, board)
		}
	}
	return boards
}

// findInDirectory reads which boards are listed. For a small commit the reads are only queued.
func (s *Scope) findInDirectory(tx *store.Tx) {
	isLarge := s.EventCount > largeEventCount
	for _, period := range s.View.Periods {
		key, boards := s.View.Keyspace.Boards(period), s.listBoards(period)
		if len(boards) > largeEventCount && tx.Reads.FetchMemberCount(key) == 0 {
			continue
		}
		tx.Reads.Scores(key, len(boards),
			func(i int) string { return formatDirectoryEntry(s.GetBoardID(boards[i])) },
			func(i int, _ int64) { s.boards.GetValue(boards[i]).listed = true })
	}
	if isLarge && tx.Reads.Fetch() == nil {
		for board := range s.CountBoards() {
			s.boards.GetValue(board).empty = !s.boards.GetValue(board).listed
		}
	}
}

// addToDirectory lists the boards that the commit creates.
func (s *Scope) addToDirectory(tx *store.Tx) {
	for _, period := range s.View.Periods {
		var added []column.Ranked
		for _, board := range s.listBoards(period) {
			if s.needsWrite(board) && !s.boards.GetValue(board).listed {
				added = append(added, column.Ranked{Score: s.GetWindow(board).Start, Index: board})
			}
		}
		column.SetNameTies(added, func(board uint32) string { return s.Names.Get(s.GetGroup(board)) })
		column.SortDescending(added)
		key := s.View.Keyspace.Boards(period)
		for _, element := range added {
			id := s.GetBoardID(element.Index)
			tx.Writes.ZAdd(key, id.Start, formatDirectoryEntry(id))
			if !period.HasOneWindow() {
				tx.Writes.ZAdd(s.View.Keyspace.Starts(period, id.Group), id.Start, formatStart(id))
			}
			tx.Writes.MarkBatchBoundary()
		}
	}
}

// fetchStoredBoards returns up to limit of a period's boards, in all groups, whose Start is at most lastStart.
func (v *View) fetchStoredBoards(reads *store.Reads, period schema.Period, lastStart int64, limit int) []store.Board {
	var boards []store.Board
	for _, entry := range reads.FetchBetween(v.Keyspace.Boards(period), store.Lowest, lastStart, limit) {
		boards = append(boards, ParseDirectoryEntry(period, entry))
	}
	return boards
}

// FetchWindowGroups returns up to limit of the groups that have a stored board in window.
func (v *View) FetchWindowGroups(reads *store.Reads, window calendar.Window, limit int) (groups []string) {
	start := IdentifyBoard(window, "").Start
	for _, entry := range reads.FetchBetween(v.Keyspace.Boards(window.Period), start, start, limit) {
		groups = append(groups, ParseDirectoryEntry(window.Period, entry).Group)
	}
	return groups
}

// FetchAllBoards returns the stored boards of period, oldest first.
func (v *View) FetchAllBoards(reads *store.Reads, period schema.Period) []store.Board {
	return v.fetchStoredBoards(reads, period, store.Highest, math.MaxInt)
}

func (v *View) deleteBoard(tx *store.Tx, id store.Board) {
	for _, part := range v.Kind.Describe().Parts {
		tx.Writes.Unlink(v.Keyspace.Key(id, part))
	}
	for _, part := range v.Kind.Describe().GroupIndexes {
		if id.Group != "" {
			tx.Writes.ZRem(v.Keyspace.Key(store.Board{Period: id.Period, Start: id.Start}, part), id.Group)
		}
	}
	tx.Writes.ZRem(v.Keyspace.Boards(id.Period), formatDirectoryEntry(id))
	if !id.Period.HasOneWindow() {
		tx.Writes.ZRem(v.Keyspace.Starts(id.Period, id.Group), formatStart(id))
	}
	tx.Writes.MarkBatchBoundary()
}

// deleteExpired deletes what has expired by the watermark. A TTL would go by Redis's
// clock instead, and give a worker that is behind an empty board and an unused cap.
func (c *Accumulator) deleteExpired(tx *store.Tx) {
	view, watermark := c.scope.View, c.scope.Watermark-c.scope.ExpiryDelay
	limit := maxExpiredPerCommit + 2*int(c.scope.CountBoards())
	for period, keep := range view.Definition.Keep {
		oldestKept := view.Calendar.FindWindow(period, watermark-keep.Microseconds())
		for _, id := range view.fetchStoredBoards(tx.Reads, period, oldestKept.Start/calendar.MicrosPerSecond-1, limit) {
			view.deleteBoard(tx, id)
		}
	}
	c.scope.deleteExpiredGroups(tx, limit)
	c.decisions.deleteExpired(tx, view, watermark)
}
