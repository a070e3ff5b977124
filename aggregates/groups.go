package aggregates

import (
	"context"
	"errors"

	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/query"
)

// readTop ranks the members of a leaderboard, or the groups of a view of another kind.
func readTop(ctx context.Context, source query.Source, q Query) (*Ranking, error) {
	ranking, err := leaderboard.ReadTop(ctx, source, q)
	if !errors.Is(err, query.ErrWrongKind) {
		return ranking, err
	}
	groups, err := groupranks.ReadTop(ctx, source, q)
	if err != nil {
		return nil, err
	}
	ranking = &Ranking{Meta: groups.Meta, Total: groups.Total, RanksGroups: true}
	ranking.Entries = make([]Entry, len(groups.Entries))
	for i, entry := range groups.Entries {
		ranking.Entries[i] = Entry{Rank: entry.Rank, Member: entry.Group, Score: entry.Size, Low: entry.Low, High: entry.High}
	}
	return ranking, nil
}
