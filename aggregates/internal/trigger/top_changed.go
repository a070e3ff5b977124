package trigger

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// replacedTime is the time of a comparison with a generation that the view's has replaced, or is about to.
const replacedTime = 0

// comparison is a board that a transaction may have changed, with its first members before that.
type comparison struct {
	Start   int64    `json:"start"`
	Group   string   `json:"group,omitempty"`
	Members []string `json:"members,omitempty"`
	// IsStale means that Members is older than the rule's last notification, so an equal order is announced too.
	IsStale bool `json:"stale,omitempty"`

	time int64 // of the change; it is the score
}

func (c *comparison) getBoard(rule outbox.Rule) store.Board {
	return store.Board{Period: rule.Definition.Period, Start: c.Start, Group: c.Group}
}

// topChanged announces a new order of a board's first members. A transaction cannot read its own writes,
// so it stores a comparison for each board that it changes, and the next transaction completes those.
type topChanged struct {
	summarizer     Summarizer
	hasComparisons bool // the last transaction stored some
}

func (t *topChanged) hasDeferredWork() bool { return t.hasComparisons }

func (t *topChanged) observeCommit(c *commit, w *outbox.Writer) error {
	period := w.Rule.Definition.Period
	arrivals := scoreset.ListArrivals(c.state, period)
	var added []comparison
	for board := range c.scope.CountBoards() {
		id := c.scope.GetBoardID(board)
		arrival := arrivals[board]
		if id.Period == period && c.scope.HasChanged(board) && arrival.Last > w.Bounds.GetFloor() {
			isStale := arrival.First < w.Bounds.Cursor.Time
			added = append(added, comparison{Start: id.Start, Group: id.Group, IsStale: isStale, time: arrival.Last})
		}
	}
	return t.replaceComparisons(c.tx, w, added, c.streamTime)
}

func (t *topChanged) observeCommand(tx *store.Tx, w *outbox.Writer, command *engine.Command) error {
	var added []comparison
	if now := command.Stored / 1000; now > w.Bounds.GetFloor() {
		for _, board := range w.Rule.View.FetchAllBoards(tx.Reads, w.Rule.Definition.Period) {
			if command.Op != engine.OpSet || board.Group == command.Group || board.Group == "" {
				added = append(added, comparison{Start: board.Start, Group: board.Group, time: now})
			}
		}
	}
	return t.replaceComparisons(tx, w, added, w.Progress.Time)
}

// replaceComparisons completes the stored comparisons, and stores added, whose Members it reads.
// It advances the progress toward streamTime.
func (t *topChanged) replaceComparisons(tx *store.Tx, w *outbox.Writer, added []comparison, streamTime int64) error {
	progress := w.Progress
	if err := t.completeComparisons(tx, w, &progress); err != nil {
		return err
	}
	for i := range added {
		readTopMembers(tx.Reads, w.Rule, added[i].getBoard(w.Rule), &added[i].Members)
		streamTime = min(streamTime, added[i].time-1)
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	writeComparisons(tx, w.Rule, added)
	t.hasComparisons = len(added) > 0
	progress.Time = max(progress.Time, streamTime)
	w.SetProgress(progress)
	return nil
}

// completeComparisons announces the boards whose order differs from that in a stored comparison, and deletes those.
func (t *topChanged) completeComparisons(tx *store.Tx, w *outbox.Writer, progress *outbox.Progress) error {
	view := w.Rule.View
	stored, err := takeComparisons(tx, w.Rule)
	if err != nil {
		return err
	}
	current := make([][]string, len(stored))
	for i := range stored {
		readTopMembers(tx.Reads, w.Rule, stored[i].getBoard(w.Rule), &current[i])
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	// Several streams commit out of the order of their times, and a board's latest state must be announced last.
	minTime := max(progress.Time, progress.LatestEntry) + 1
	for i, previous := range stored {
		window := view.Calendar.FindWindow(w.Rule.Definition.Period, previous.Start*calendar.MicrosPerSecond)
		isExpired := view.GetExpiry(window) <= tx.State.GetWatermark(view.Generation.Streams)
		if isExpired || !previous.IsStale && slices.Equal(previous.Members, current[i]) {
			continue
		}
		if previous.time == replacedTime {
			previous.time = w.Bounds.Now
		}
		timestamp := max(previous.time, minTime)
		progress.LatestEntry = max(progress.LatestEntry, timestamp)
		n := w.Rule.NewNotification(timestamp, previous.Group, previous.Start, timestamp, current[i])
		w.Rule.SetWindow(n, window)
		n.Entries = []json.RawMessage{}
		t.summarizer.Summarize(tx, view, previous.getBoard(w.Rule), w.Rule.Definition.Top, &n.Summary)
		n.Entered = subtractMembers(current[i], previous.Members)
		n.Left = subtractMembers(previous.Members, current[i])
		if err := tx.Reads.Fetch(); err != nil {
			return err
		}
		w.AddAtTime(timestamp, n)
	}
	return nil
}

// takeComparisons deletes and returns the stored comparisons, one for each board.
// Those with a generation that has yet to be replaced stay.
func takeComparisons(tx *store.Tx, rule outbox.Rule) ([]comparison, error) {
	key := rule.View.Keyspace.ChangedBoards(rule.Definition.Name)
	minTime := int64(store.Lowest)
	if rule.View.Generation.Filling {
		minTime = replacedTime + 1
	}
	var comparisons []comparison
	indexes := map[store.Board]int{}
	for _, stored := range tx.Reads.FetchBetween(key, minTime, store.Highest, math.MaxInt) {
		taken := comparison{time: stored.Score}
		if err := json.Unmarshal([]byte(stored.Member), &taken); err != nil {
			return nil, fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, key, err)
		}
		tx.Writes.ZRem(key, stored.Member)
		tx.Writes.MarkBatchBoundary()
		if index, isListed := indexes[taken.getBoard(rule)]; isListed {
			comparisons[index].IsStale = true // either may be what was announced last
			continue
		}
		indexes[taken.getBoard(rule)] = len(comparisons)
		comparisons = append(comparisons, taken)
	}
	if len(comparisons) > 0 {
		tx.Writes.EndBatch() // an equal comparison may be added again
	}
	return comparisons, tx.Reads.Fetch()
}

func writeComparisons(tx *store.Tx, rule outbox.Rule, comparisons []comparison) {
	for _, added := range comparisons {
		encoded, err := json.Marshal(added)
		tx.Reads.Fail(err)
		tx.Writes.ZAdd(rule.View.Keyspace.ChangedBoards(rule.Definition.Name), added.time, string(encoded))
		tx.Writes.MarkBatchBoundary()
	}
}

// readTopMembers queues a read that appends the rule's first members of board to members.
func readTopMembers(reads *store.Reads, rule outbox.Rule, board store.Board, members *[]string) {
	reads.Range(rule.View.Keyspace.Key(board, store.Ranks), 0, rule.Definition.Top, false, func(row store.Scored) {
		*members = append(*members, scoreset.DecodeRow(rule.View.Definition, row).Member)
	})
}

// subtractMembers returns those of members that excluded lacks. The result is not nil.
func subtractMembers(members, excluded []string) []string {
	return slices.DeleteFunc(append([]string{}, members...), func(member string) bool {
		return slices.Contains(excluded, member)
	})
}

// CompareGenerations prepares next to replace current. For each top_changed rule, it stores a comparison of each board
// on which they differ, so that the rule's last notification is true after a retraction or a change of definition.
// reads must not belong to tx, which is of next.
func CompareGenerations(tx *store.Tx, reads *store.Reads, current, next *engine.View) error {
	for _, definition := range next.Definition.Rules {
		if definition.Trigger != schema.TriggerTopChanged || current.Definition.Kind != next.Definition.Kind {
			continue
		}
		before := outbox.Rule{View: current, Definition: definition}
		after := outbox.Rule{View: next, Definition: definition}
		members := map[store.Board]*[2][]string{}
		for i, rule := range []outbox.Rule{before, after} {
			for _, board := range rule.View.FetchAllBoards(reads, definition.Period) {
				if members[board] == nil {
					members[board] = &[2][]string{}
				}
				readTopMembers(reads, rule, board, &members[board][i])
			}
		}
		if err := reads.Fetch(); err != nil {
			return err
		}
		var added []comparison
		for board, tops := range members {
			if !slices.Equal(tops[0], tops[1]) {
				added = append(added, comparison{Start: board.Start, Group: board.Group, Members: tops[0], time: replacedTime})
			}
		}
		writeComparisons(tx, after, added)
	}
	return nil
}
