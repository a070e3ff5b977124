package leaderboard

import (
	"context"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	defaultTopLimit    = 10
	defaultAroundLimit = 5
	defaultRangeLimit  = 100
	maxAroundLimit     = 1001 // its rows come from one script
)

// Entry is one row of a leaderboard.
type Entry struct {
	Rank       int64         `json:"rank"`
	Member     string        `json:"member"`
	Score      event.Decimal `json:"score"`
	GlobalRank int64         `json:"global_rank,omitempty"` // with Among
	EventCount int64         `json:"events,omitempty"`      // with combine: mean or min_events
	Tiebreak   query.Fields  `json:"tiebreak,omitempty"`    // the value of each tiebreak key
	Fields     query.Fields  `json:"fields,omitempty"`      // the view's own, and those of With
	// PreviousRank and PreviousScore are set with Compare, if the member had a rank in the period before.
	PreviousRank  int64          `json:"previous_rank,omitempty"`
	PreviousScore *event.Decimal `json:"previous_score,omitempty"`
	// Low and High bound a Score that is an estimate.
	Low  *uint64 `json:"low,omitempty"`
	High *uint64 `json:"high,omitempty"`
}

// Ranking is the result of Top, Around and Range.
type Ranking struct {
	query.Meta
	Total   int64   `json:"total"` // the members on the board, or those of Among who are
	Entries []Entry `json:"entries"`
	// RanksGroups means that each entry's Member is a group of the view, and its Score the group's size.
	RanksGroups bool `json:"ranks_groups,omitempty"`
	// Columns is what the entries of any page can hold, apart from the fields of With.
	Columns EntryColumns `json:"-"`
}

// MemberRank is the result of Rank.
type MemberRank struct {
	query.Meta
	Entry
	Total      int64   `json:"total"`
	Percentile float64 `json:"percentile"` // the share ranked no better: 100 is best
	// Columns is what any entry of the board can hold, apart from the fields of With.
	Columns EntryColumns `json:"-"`
}

// pageReader reads some rows of the board that a query selects.
type pageReader func(*query.Context, selectedBoard) (store.RankedPage, error)

// ReadTop returns a page of a leaderboard, or the ranking among some of its members.
func ReadTop(ctx context.Context, source query.Source, q query.Query) (*Ranking, error) {
	return readRanking(ctx, source, q, func(qc *query.Context, board selectedBoard) (store.RankedPage, error) {
		if len(q.Among) > 0 {
			return board.reader.ReadMembers(ctx, query.SortUnique(q.Among))
		}
		return board.reader.ReadPage(ctx, q.Offset, qc.GetLimit(defaultTopLimit))
	})
}

// ReadAround returns the rows around a member.
func ReadAround(ctx context.Context, source query.Source, q query.Query) (*Ranking, error) {
	q.Among = nil
	read := requireMember(func(qc *query.Context, board selectedBoard) (store.RankedPage, error) {
		if q.Limit > maxAroundLimit {
			return store.RankedPage{}, usage.Errorf(
				"the limit around a member is %d: page through more from the top", maxAroundLimit)
		}
		return board.reader.ReadAround(ctx, q.Member, qc.GetLimit(defaultAroundLimit))
	})
	return readRanking(ctx, source, q, read)
}

// ReadRange returns the members with scores from Min to Max.
func ReadRange(ctx context.Context, source query.Source, q query.Query) (*Ranking, error) {
	q.Among = nil
	return readRanking(ctx, source, q, func(qc *query.Context, board selectedBoard) (store.RankedPage, error) {
		low, high, err := parseRankScoreRange(qc)
		if err != nil {
			return store.RankedPage{}, err
		}
		limit := qc.GetLimit(defaultRangeLimit)
		page, err := board.reader.ReadRange(ctx, low, high, q.Offset, limit+1)
		if len(page.Rows) > limit {
			qc.AddNote("more members are in this range: raise the limit, or give an offset")
			page.Rows = page.Rows[:limit]
		}
		return page, err
	})
}

// parseRankScoreRange returns the query's Min and Max as the bounds of a range in the sorted set.
func parseRankScoreRange(qc *query.Context) (low, high int64, err error) {
	bounds := [2]int64{-event.MaxUnits, event.MaxUnits}
	for i, text := range []string{qc.Query.Min, qc.Query.Max} {
		if text == "" {
			continue
		}
		bounds[i], err = event.ParseBound(text, qc.Definition.Decimals, i == 0)
		if err != nil {
			return 0, 0, usage.Errorf("the bound %q %w", text, err)
		}
	}
	if qc.Definition.Order == schema.OrderDesc {
		slices.Reverse(bounds[:])
	}
	return scoreset.ToRankScore(qc.Definition, bounds[0]), scoreset.ToRankScore(qc.Definition, bounds[1]), nil
}

// ReadRank returns one member's rank, score and percentile.
func ReadRank(ctx context.Context, source query.Source, q query.Query) (*MemberRank, error) {
	q.Among = nil
	read := requireMember(func(_ *query.Context, board selectedBoard) (store.RankedPage, error) {
		return board.reader.ReadMembers(ctx, []string{q.Member})
	})
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, rank *MemberRank) error {
		board, page, err := readSelectedBoard(ctx, qc, read)
		if err != nil {
			return err
		}
		if err := rank.setRow(qc.View, page); err != nil {
			return err
		}
		entries := []Entry{rank.Entry}
		err = addPreviousRanks(ctx, qc, board, entries)
		rank.Entry = entries[0]
		return err
	})
}

// setRow completes r from a page that has one row.
func (r *MemberRank) setRow(view *engine.View, page store.RankedPage) (err error) {
	r.Entry, err = newEntry(view, page.Rows[0])
	r.Columns = ListColumns(view.Definition, r.Group)
	r.Total = page.Total
	r.Percentile = 100 * float64(page.Total-page.Rows[0].BetterCount) / float64(page.Total)
	return err
}

func readRanking(ctx context.Context, source query.Source, q query.Query, read pageReader) (*Ranking, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, ranking *Ranking) error {
		board, page, err := readSelectedBoard(ctx, qc, read)
		if err != nil {
			return err
		}
		ranking.Columns = ListColumns(qc.Definition, board.id.Group)
		if len(q.Among) > 0 {
			ranking.Entries, err = rankAmong(qc.View, page.Rows)
			ranking.Total = int64(len(ranking.Entries))
			ranking.Entries = query.GetPage(ranking.Entries, q.Offset, qc.GetLimit(query.MaxLimit))
		} else {
			ranking.Total = page.Total
			ranking.Entries, err = newEntries(qc.View, page.Rows)
		}
		if err != nil {
			return err
		}
		return addPreviousRanks(ctx, qc, board, ranking.Entries)
	})
}

func readSelectedBoard(
	ctx context.Context, qc *query.Context, read pageReader,
) (selectedBoard, store.RankedPage, error) {
	board, err := selectBoard(ctx, qc)
	if err != nil {
		return board, store.RankedPage{}, err
	}
	page, err := read(qc, board)
	if err == nil && page.Total == 0 {
		qc.NoteLatestPeriod(board.id.Period, board.id.Group)
	}
	return board, page, err
}

// requireMember returns a reader that needs the query to name a member, and returns ErrNoMember if read finds no row.
func requireMember(read pageReader) pageReader {
	return func(qc *query.Context, board selectedBoard) (store.RankedPage, error) {
		if err := qc.RequireMember(); err != nil {
			return store.RankedPage{}, err
		}
		page, err := read(qc, board)
		if err != nil || len(page.Rows) > 0 {
			return page, err
		}
		if page.Total == 0 {
			qc.NoteLatestPeriod(board.id.Period, board.id.Group)
		}
		if !hasRange(qc.Query) {
			noteMinEvents(qc, board.id)
		}
		return page, qc.NewNoMemberError()
	}
}

// noteMinEvents tells the reader if the query's member has no rank because of min_events.
func noteMinEvents(qc *query.Context, board store.Board) {
	minEvents := qc.Definition.MinEvents
	if minEvents == 0 {
		return
	}
	qc.Reads.Field(qc.GetKey(board, store.Cells), qc.Query.Member, func(cell string) error {
		details, err := scoreset.NewCodec(qc.Definition).DecodeDetails(cell)
		switch {
		case details.IsBanned:
		case details.EventCount == 0: // on an overall board, which counts only the groups in which it has a rank
			qc.AddNote("min_events is %d, and the member has fewer events in each group", minEvents)
		default:
			qc.AddNote("min_events is %d, and the member has %d", minEvents, details.EventCount)
		}
		return err
	})
}

// rankAmong ranks rows against each other, under the view's rule for ties.
func rankAmong(view *engine.View, rows []store.RankedRow) ([]Entry, error) {
	sortRows(rows)
	entries, err := newEntries(view, rows)
	counter := rankCounter{definition: view.Definition}
	for i := range entries {
		entries[i].GlobalRank = rows[i].Rank
		counter.assignRank(&rows[i])
		entries[i].Rank = rows[i].Rank
	}
	return entries, err
}

// isTied reports whether two rows share a rank.
func isTied(definition *schema.View, first, second store.RankedRow) bool {
	tieLength := scoreset.GetTieLength(definition)
	return definition.Ties != schema.TiesFirst && first.Score == second.Score &&
		first.Member[:tieLength] == second.Member[:tieLength]
}
