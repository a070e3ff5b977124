package query

import (
	"context"
	"fmt"
	"math"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// expiredStart is the Start of a board that cannot exist.
const expiredStart = math.MinInt64

// SelectBoard returns the board that the query's Period, At and Groups name, and describes it in the result.
func (qc *Context) SelectBoard() (store.Board, error) {
	if qc.IsRolling() {
		return qc.selectRollingBoard()
	}
	window, err := qc.SelectWindow(qc.Query.At)
	if err != nil {
		return store.Board{}, err
	}
	group, err := qc.SelectGroup(qc.Query.Groups)
	if err != nil {
		return store.Board{}, err
	}
	qc.Meta.Group = group
	if len(qc.Definition.Periods) > 0 {
		qc.DescribeWindow(window)
	}
	return qc.GetVisibleBoard(window, group), nil
}

// SelectMemberBoard is SelectBoard for a query that must name a member.
func (qc *Context) SelectMemberBoard() (store.Board, error) {
	if err := qc.RequireMember(); err != nil {
		return store.Board{}, err
	}
	return qc.SelectBoard()
}

// GetVisibleBoard returns a group's board in window. If that is past keep,
// it may not be deleted yet, so this returns a board that cannot exist instead.
func (qc *Context) GetVisibleBoard(window calendar.Window, group string) store.Board {
	board := engine.IdentifyBoard(window, group)
	if qc.NoteIfExpired(window) {
		board.Start = expiredStart
	}
	return board
}

// IsExpired reports whether window is past keep.
func (qc *Context) IsExpired(window calendar.Window) bool { return qc.View.GetExpiry(window) <= qc.Now }

// NoteIfExpired is IsExpired, and also tells the result's reader if so.
func (qc *Context) NoteIfExpired(window calendar.Window) bool {
	isExpired := qc.IsExpired(window)
	if isExpired {
		qc.AddNote("data past keep is left out")
	}
	return isExpired
}

// NoteLatestPeriod tells the reader of an empty result which window of period has the group's latest data.
func (qc *Context) NoteLatestPeriod(period schema.Period, group string) {
	if period.HasOneWindow() {
		return
	}
	qc.Reads.Range(qc.View.Keyspace.Starts(period, group), 0, 1, true, func(start store.Scored) {
		window := qc.View.Calendar.FindWindow(period, start.Score*calendar.MicrosPerSecond)
		if label := qc.View.Calendar.FormatLabel(window); !qc.IsExpired(window) && label != qc.Meta.Label {
			qc.AddNote("nothing here; the latest %s with data is %s", period, label)
		}
	})
}

// CheckBoardKept returns an error if workers may have deleted board since the query began, because its generation
// was replaced or it passed keep. A read of many steps would take the deletion for the end of the board.
func (qc *Context) CheckBoardKept(ctx context.Context, board store.Board) error {
	snapshot, err := qc.source.Store.ReadCatalog(ctx)
	if err != nil {
		return err
	}
	name := qc.Definition.Name
	if entry := snapshot.Catalog.FindView(name); entry == nil || entry.Current.ID != qc.View.Generation.ID {
		return fmt.Errorf("the view %s was replaced or dropped while it was read: read it again", name)
	}
	if board.Start == expiredStart {
		return nil
	}
	window := qc.View.Calendar.FindWindow(board.Period, board.Start*calendar.MicrosPerSecond)
	if qc.View.GetExpiry(window) <= snapshot.Now {
		return fmt.Errorf("%s of %s passed keep while it was read", qc.View.Calendar.FormatLabel(window), name)
	}
	return nil
}
