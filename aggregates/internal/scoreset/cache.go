package scoreset

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
)

// maxSmallCommits is the number of consecutive small commits that a cache outlasts.
const maxSmallCommits = 64

// scoreCache is the scores that a busy view's recent commits left in Redis, which saves the next commit most of
// its reads. It is valid only for a commit that directly follows its own, so a failure, another worker or a command
// clears it. Expired scores may stay in it, because no later event can reach or merge with them.
type scoreCache struct {
	lastFence         string
	smallCommitCount  int
	followsBusyCommit bool
	chargedBytes      int

	names   column.Names
	windows map[calendar.Window]uint32 // nil while the view has no cache
	boards  column.Table               // the owner is a window, and the name a group
	scores  scoreTable
}

// begin prepares the cache for a commit, and returns its cell for each of cells, or nil if the commit has no cache.
// A cache starts at the second busy commit, so that a backlog that fits in one commit does not pay for it.
func (c *scoreCache) begin(tx *store.Tx, scope *engine.Scope, cells *column.ValueTable[packedUnits]) []uint32 {
	budget := scope.Cache
	if budget == nil {
		return nil
	}
	isBusy := scope.EventCount > budget.MinEventCount
	c.smallCommitCount++
	if isBusy {
		c.smallCommitCount = 0
	}
	isValid := tx.State.GetText(store.LastCommit) == c.lastFence && c.smallCommitCount <= maxSmallCommits
	if !isValid || c.windows != nil && !c.names.SharesIndexesWith(&scope.Names) {
		c.clear(budget)
	}
	if c.windows == nil && isBusy && c.followsBusyCommit {
		c.names = scope.Names
		c.windows = map[calendar.Window]uint32{}
		c.scores = newScoreTable(scope.View)
	}
	c.lastFence = tx.GetFence()
	c.followsBusyCommit = isBusy
	if c.windows == nil {
		return nil
	}
	cacheCells, withinBudget := c.findCells(budget, scope, cells)
	if !withinBudget {
		c.clear(budget)
		return nil
	}
	return cacheCells
}

// findCells adds cells to the cache, and stops as soon as that exceeds budget.
func (c *scoreCache) findCells(
	budget *engine.CacheBudget, scope *engine.Scope, cells *column.ValueTable[packedUnits],
) (cacheCells []uint32, withinBudget bool) {
	boards := make([]uint32, scope.CountBoards())
	for board := range scope.CountBoards() {
		window := scope.GetWindow(board)
		if _, known := c.windows[window]; !known {
			c.windows[window] = uint32(len(c.windows))
		}
		boards[board] = c.boards.Find(column.Key{Owner: c.windows[window], Name: scope.GetGroup(board)})
	}
	cacheCells = make([]uint32, cells.Len())
	keys := make([]column.Key, 0, prefetchLength)
	for first := 0; first < cells.Len(); first += prefetchLength {
		if !c.updateBudget(budget) {
			return nil, false
		}
		keys = keys[:0]
		for cell := first; cell < min(cells.Len(), first+prefetchLength); cell++ {
			key := cells.GetKey(uint32(cell))
			keys = append(keys, column.Key{Owner: boards[key.Owner], Name: key.Name})
		}
		c.scores.cells.FindAll(keys, cacheCells[first:])
	}
	return cacheCells, c.updateBudget(budget)
}

// updateBudget charges the change in the cache's size to budget, and reports whether that is within its limit.
func (c *scoreCache) updateBudget(budget *engine.CacheBudget) bool {
	bytes := c.boards.Bytes() + c.scores.bytes()
	withinBudget := budget.Charge(bytes - c.chargedBytes)
	c.chargedBytes = bytes
	return withinBudget
}

func (c *scoreCache) clear(budget *engine.CacheBudget) {
	budget.Charge(-c.chargedBytes)
	*c = scoreCache{
		lastFence:         c.lastFence,
		smallCommitCount:  c.smallCommitCount,
		followsBusyCommit: c.followsBusyCommit,
	}
}
