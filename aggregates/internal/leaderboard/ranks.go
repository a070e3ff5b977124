package leaderboard

import (
	"context"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// RankList is the result of Ranks.
type RankList struct {
	query.Meta
	Member string `json:"member"`
	// Ranks is in order of view, period and group. Each is what Rank returns for that board, without notes.
	Ranks []MemberRank `json:"ranks"`
	// Complete is false if some boards were not searched, because there are too many.
	Complete bool `json:"complete"`
}

// rankSearch looks for one member on a bounded number of boards.
type rankSearch struct {
	query           query.Query
	list            *RankList
	remainingBoards int
	hasPeriod       bool // some view has a period that the query selects
}

// ReadRanks returns a member's rank on each board of the query's Views, or else of all leaderboards. Of each period it
// reads the current window, or the one at At. Period and Groups narrow the search.
func ReadRanks(ctx context.Context, source query.Source, q query.Query) (*RankList, error) {
	if q.Member == "" {
		return nil, usage.Errorf("name a member")
	}
	views, err := listSearchedViews(ctx, source, q)
	if err != nil {
		return nil, err
	}
	list := &RankList{Member: q.Member, Ranks: []MemberRank{}, Complete: true}
	search := &rankSearch{query: q, list: list, remainingBoards: q.GetMaxSteps()}
	for index, view := range views {
		viewQuery := query.Query{View: view, Member: q.Member}
		meta, err := query.Execute(ctx, source, viewQuery, traits.Name, func(qc *query.Context, _ *query.Meta) error {
			return search.searchView(ctx, qc)
		})
		if err != nil {
			return nil, err
		}
		if index == 0 || list.AsOf != nil && (meta.AsOf == nil || meta.AsOf.Before(*list.AsOf)) {
			list.AsOf = meta.AsOf
		}
		for _, note := range meta.Notes {
			query.AddNote(&list.Meta, "%s", note)
		}
	}
	if !search.hasPeriod {
		return nil, usage.Errorf("none of %s has a period that fits period and at", strings.Join(views, ", "))
	}
	if len(list.Ranks) == 0 {
		query.AddNote(&list.Meta, "%q is on none of these boards", q.Member)
	}
	return list, nil
}

func listSearchedViews(ctx context.Context, source query.Source, q query.Query) ([]string, error) {
	snapshot, err := source.ReadCatalog(ctx, q)
	if err != nil {
		return nil, err
	}
	views := slices.Clone(q.Views)
	if q.View != "" {
		views = append(views, q.View)
	}
	if len(views) > 0 {
		return query.SortUnique(views), nil
	}
	for _, entry := range snapshot.Catalog.Views {
		if entry.Current.View.Kind == traits.Name {
			views = append(views, entry.Name())
		}
	}
	if len(views) == 0 {
		return nil, usage.Errorf("the namespace has no leaderboard")
	}
	return query.SortUnique(views), nil
}

func (s *rankSearch) searchView(ctx context.Context, qc *query.Context) error {
	for _, period := range qc.View.Periods {
		if !s.isPeriodSelected(qc, period) {
			continue
		}
		s.hasPeriod = true
		qc.Query = query.Query{View: qc.Query.View, Member: s.query.Member, At: s.query.At}
		if length, _ := period.GetRolling(); length > 0 {
			qc.Query.Last = schema.FormatDuration(length)
		} else {
			qc.Query.Period = period.String()
		}
		window, err := qc.SelectWindow(qc.Query.At)
		if err != nil {
			return err
		}
		for _, group := range s.findGroups(qc, window) {
			if err := s.addRank(ctx, qc, group); err != nil {
				return err
			}
		}
	}
	return nil
}

// isPeriodSelected reports whether the query's Period and At select period.
// Without Period, a label in At, such as 2026-03, excludes the periods that are shorter than the one it names.
func (s *rankSearch) isPeriodSelected(qc *query.Context, period schema.Period) bool {
	if len(s.query.At) > 0 && period.HasOneWindow() {
		return false
	}
	if s.query.Period != "" {
		return s.query.Period == period.GetResultName()
	}
	labelled, isLabel := qc.FindLabelledWindow(s.query.At)
	return !isLabel || period.GetInterval().GetMeanSeconds() >= labelled.Period.GetInterval().GetMeanSeconds()
}

// findGroups returns the groups whose board in window holds the member. It leaves any error in qc.Reads.
func (s *rankSearch) findGroups(qc *query.Context, window calendar.Window) (groups []string) {
	candidates := s.listGroups(qc, window)
	if len(candidates) > s.remainingBoards {
		s.list.Complete = false
		qc.AddNote("the groups of %s are left out, as one call searches at most %d boards: name groups or views",
			qc.Definition.Name, s.query.GetMaxSteps())
		candidates = nil
		if qc.Definition.Overall != "" && s.remainingBoards > 0 {
			candidates = []string{""}
		}
	}
	s.remainingBoards -= len(candidates)
	for _, group := range candidates {
		board := engine.IdentifyBoard(window, group)
		// A member's name in the sorted set is its own, or else the member has a cell.
		qc.Reads.Score(qc.GetKey(board, store.Ranks), s.query.Member, func(int64) { groups = append(groups, group) })
		qc.Reads.Field(qc.GetKey(board, store.Cells), s.query.Member, func(string) error {
			groups = append(groups, group)
			return nil
		})
	}
	_ = qc.Reads.Fetch()
	return query.SortUnique(groups)
}

// listGroups returns the groups to search in window. It fetches at most one more than remainingBoards.
func (s *rankSearch) listGroups(qc *query.Context, window calendar.Window) []string {
	switch {
	case len(qc.Definition.By) == 0:
		return []string{""}
	case len(s.query.Groups) > 0:
		return query.SortUnique(s.query.Groups)
	default:
		return qc.View.FetchWindowGroups(qc.Reads, window, s.remainingBoards+1)
	}
}

func (s *rankSearch) addRank(ctx context.Context, qc *query.Context, group string) error {
	viewMeta := *qc.Meta
	defer func() {
		viewMeta.Notes = qc.Meta.Notes
		*qc.Meta = viewMeta
	}()
	qc.Query.Groups = nil
	if group != "" {
		qc.Query.Groups = []string{group}
	}
	board, err := qc.SelectBoard()
	if err != nil {
		return err
	}
	page, err := newRankedBoard(qc.View, board).ReadMembers(ctx, []string{s.query.Member})
	if err != nil || len(page.Rows) == 0 { // the member is banned, or has too few events
		return err
	}
	rank := MemberRank{Meta: *qc.Meta}
	rank.Notes = nil
	err = rank.setRow(qc.View, page)
	s.list.Ranks = append(s.list.Ranks, rank)
	return err
}
