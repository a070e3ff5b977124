package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/receipt"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// MaxRankCount is the most boards that one request reads. Only a view with for_each is likely to reach it.
const MaxRankCount = 100

// parseRankViews returns the leaderboards that the header Tally-Rank names, in any letter case, each once.
func parseRankViews(header map[string][]string, catalog *store.Catalog) (views []string, err error) {
	for name, values := range header {
		if !strings.EqualFold(name, receipt.RankHeader) {
			continue
		}
		for view := range strings.SplitSeq(strings.Join(values, ","), ",") {
			view = strings.TrimSpace(view)
			entry := catalog.FindView(view)
			if entry == nil || entry.Current.View.Kind != schema.KindLeaderboard || !entry.Current.IsRunning() {
				return nil, usage.Errorf("cannot rank in %.64q, which is not a running leaderboard; nothing was stored", view)
			}
			if !slices.Contains(views, view) {
				views = append(views, view)
			}
		}
	}
	return views, nil
}

// findView returns nil if r does not cover the view, as while that first fills.
func (r *resultReader) findView(name string) *viewReader {
	for _, view := range r.views {
		if view.generation.View.Name == name {
			return view
		}
	}
	return nil
}

// selectRankable returns the submissions whose rankViews r covers. The others wait for a later catalog.
func (r *resultReader) selectRankable(pending []*submission) []*submission {
	isUncovered := func(name string) bool { return r.findView(name) == nil }
	return slices.DeleteFunc(slices.Clone(pending), func(sub *submission) bool {
		return slices.ContainsFunc(sub.rankViews, isUncovered)
	})
}

// listRankQueries returns a query for each board that sub's event belongs to in sub.rankViews.
func (r *resultReader) listRankQueries(sub *submission, result Receipt) (queries []aggregates.Query) {
	if result.Outcome != event.Accepted.String() && result.Outcome != event.Replay.String() {
		return nil
	}
	for _, name := range sub.rankViews {
		view := r.findView(name)
		for _, target := range view.aggregator.ListTargets(view.decodeEvent(sub), MaxRankCount) {
			for _, query := range listBoardQueries(&view.generation.View, target) {
				isSame := func(other aggregates.Query) bool { return reflect.DeepEqual(other, query) }
				if len(queries) < MaxRankCount && !slices.ContainsFunc(queries, isSame) { // items may share an overall board
					queries = append(queries, query)
				}
			}
		}
	}
	return queries
}

func listBoardQueries(view *schema.View, target writer.Target) (queries []aggregates.Query) {
	for _, period := range view.Periods {
		query := aggregates.Query{View: view.Name, Member: target.Member, Period: period.String()}
		if period != schema.All {
			query.At = []string{time.UnixMicro(target.Time).UTC().Format(time.RFC3339Nano)}
		}
		queries = append(queries, query)
	}
	for _, length := range view.ListRollingLengths() {
		queries = append(queries, aggregates.Query{View: view.Name, Member: target.Member, Last: length})
	}
	if view.By == nil {
		return queries
	}
	grouped := slices.Clone(queries)
	for i := range grouped {
		grouped[i].Groups = []string{target.Group}
	}
	if view.Overall == "" {
		return grouped
	}
	return append(grouped, queries...)
}

// readRanks leaves out the boards on which the member has no rank.
func readRanks(ctx context.Context, reader *aggregates.Reader, queries []aggregates.Query) ([]receipt.Rank, error) {
	ranks := []receipt.Rank{}
	for _, query := range queries {
		found, err := reader.Rank(ctx, query)
		if errors.Is(err, aggregates.ErrNoMember) {
			continue
		}
		if err != nil {
			// Not wrapped: a usage error would tell an HTTP client that nothing was stored.
			return nil, fmt.Errorf("the event is counted, but reading its rank in %s failed: %s", query.View, err.Error())
		}
		rank := receipt.Rank{
			View: query.View, Period: cmp.Or(query.Period, query.Last), Group: found.Group,
			Member: query.Member, Rank: found.Rank, Score: found.Score, Total: found.Total,
		}
		if query.At != nil {
			rank.Label = found.Label
		}
		ranks = append(ranks, rank)
	}
	return ranks, nil
}
