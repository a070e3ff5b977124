package trigger

import (
	"math"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/outbox"
	"github.com/tallyline/tallyline/internal/store"
)

const (
	// summaryPageLength is the number of boards that are summarized together.
	summaryPageLength = 100
	// maxSummaryBytes is the size of the notifications after which a commit leaves the other boards to the next one.
	maxSummaryBytes = 4 << 20
)

// Summarizer is a Kind whose boards a notification can describe.
type Summarizer interface {
	// Summarize fills summary by the time tx.Reads is fetched. rowCount is the most entries to list.
	Summarize(tx *store.Tx, view *engine.View, board store.Board, rowCount int, summary *outbox.Summary)
}

// periodClosed announces each board as it was when its window closed. Its positions go by the window's end, so that
// an edit of close_after neither repeats nor skips a window.
type periodClosed struct {
	summarizer   Summarizer
	isUnfinished bool // the last commit stopped at maxSummaryBytes
}

// getClosingDelay returns the time from the end of one of the rule's windows until it closes.
func getClosingDelay(rule outbox.Rule) int64 {
	return rule.View.GetClosingTime(calendar.Window{Period: rule.Definition.Period})
}

// getFloor returns a time such that the windows that end by it need no more notifications.
func getFloor(w *outbox.Writer) int64 {
	return max(w.Progress.Time, w.Bounds.Start-getClosingDelay(w.Rule), w.Bounds.Cursor.Time-1)
}

// prepareWrites summarizes the boards that have closed, up to the first one that the commit changes, because
// its reads do not see its writes. It keeps the others from expiring until a later commit has summarized them.
func (t *periodClosed) prepareWrites(c *commit, w *outbox.Writer) error {
	floor := getFloor(w)
	lastEnd := c.scope.Watermark - getClosingDelay(w.Rule)
	closedThrough := lastEnd
	for board := range c.scope.CountBoards() {
		window := c.scope.GetWindow(board)
		if window.Period == w.Rule.Definition.Period && window.End > floor && c.scope.HasChanged(board) {
			lastEnd = min(lastEnd, window.End-1)
		}
	}
	if err := t.summarizeBoards(c.tx, w, lastEnd, maxSummaryBytes); err != nil {
		return err
	}
	delay := closedThrough - max(floor, w.Progress.Time)
	c.scope.ExpiryDelay = max(c.scope.ExpiryDelay, delay)
	t.isUnfinished = delay > 0
	return nil
}

func (*periodClosed) observeCommit(*commit, *outbox.Writer) error { return nil }

func (t *periodClosed) hasDeferredWork() bool { return t.isUnfinished }

// observeCommand summarizes the boards that closed before the command, wherever the watermark is.
func (t *periodClosed) observeCommand(tx *store.Tx, w *outbox.Writer, command *engine.Command) error {
	return t.summarizeBoards(tx, w, command.Stored/1000-getClosingDelay(w.Rule), math.MaxInt)
}

// summarizeBoards adds the boards whose windows end by lastEnd, until it has added maxBytes, and stores the progress.
func (t *periodClosed) summarizeBoards(tx *store.Tx, w *outbox.Writer, lastEnd int64, maxBytes int) error {
	view := w.Rule.View
	period := w.Rule.Definition.Period
	progress := w.Progress
	if lastEnd <= progress.Time {
		return nil
	}
	if floor := getFloor(w); floor > progress.Time {
		progress = outbox.Progress{Time: floor}
	}
	firstStart := view.Calendar.FindWindow(period, progress.Time).Start / calendar.MicrosPerSecond
	endStart := view.Calendar.FindWindow(period, lastEnd).Start / calendar.MicrosPerSecond
	var firstRank, endRank int
	if firstStart < endStart {
		key := view.Keyspace.Boards(period)
		tx.Reads.Count(key, store.Lowest, firstStart-1, func(count int64) { firstRank = int(count) + progress.BoardCount })
		tx.Reads.Count(key, store.Lowest, endStart-1, func(count int64) { endRank = int(count) })
		if err := tx.Reads.Fetch(); err != nil {
			return err
		}
	}
	for rank := firstRank; rank < endRank; rank += summaryPageLength {
		if w.Bytes() >= maxBytes {
			w.SetProgress(progress)
			return nil
		}
		if err := t.summarizePage(tx, w, rank, min(summaryPageLength, endRank-rank), &progress); err != nil {
			return err
		}
	}
	if firstStart < endStart || progress.BoardCount == 0 {
		w.SetProgress(outbox.Progress{Time: lastEnd})
	}
	return nil
}

// summarizePage adds count boards of the directory from rank, and advances progress over them.
func (t *periodClosed) summarizePage(tx *store.Tx, w *outbox.Writer, rank, count int, progress *outbox.Progress) error {
	view, rule := w.Rule.View, w.Rule.Definition
	var boards []store.Board
	tx.Reads.Range(view.Keyspace.Boards(rule.Period), rank, count, false, func(entry store.Scored) {
		_, group, _ := strings.Cut(entry.Member, ":")
		boards = append(boards, store.Board{Period: rule.Period, Start: entry.Score, Group: group})
	})
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	summaries := make([]outbox.Summary, len(boards))
	for i, board := range boards {
		t.summarizer.Summarize(tx, view, board, rule.Top, &summaries[i])
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for i, board := range boards {
		window := view.Calendar.FindWindow(rule.Period, board.Start*calendar.MicrosPerSecond)
		if progress.Time < window.Start {
			*progress = outbox.Progress{Time: window.Start}
		}
		progress.BoardCount++
		if summaries[i].HasData() {
			n := w.Rule.NewNotification(view.GetClosingTime(window), board.Group, window.Start)
			w.Rule.SetWindow(n, window)
			n.Summary = summaries[i]
			w.AddAtTime(window.End, n)
		}
	}
	return nil
}
