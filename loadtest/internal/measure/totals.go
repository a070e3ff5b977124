package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/baseline"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// checkedRowCount is the number of rows, from the top of a board, that expectedBoard compares.
const checkedRowCount = 1000

// verifyTotals checks that exactly eventCount events were accepted, and that every view applied all of them. Unlike
// the oracle, it takes constant time.
func verifyTotals(ctx context.Context, s *scenario.Session, env *testenv.Env, eventCount int) error {
	status, err := env.Reader.Status(ctx, aggregates.Query{})
	if err != nil {
		return err
	}
	if status.Events.Accepted != int64(eventCount) {
		return fmt.Errorf("wrong answer: expected %d accepted events, got %+v", eventCount, status.Events)
	}
	for _, view := range env.Config.Views {
		if applied := status.Views[view.Name].Applied; applied != int64(eventCount) {
			return fmt.Errorf("wrong answer: view %s applied %d events, expected %d", view.Name, applied, eventCount)
		}
	}
	s.PrintValue("totals", "every view applied every event once")
	return nil
}

// expectedBoard holds the sums of points on one all-time board of a workload that has only valid events.
type expectedBoard struct {
	isGrouped bool
	group     string // if isGrouped, the room of the first event
	scores    map[string]float64
}

func newExpectedBoard(spec workload.Spec) *expectedBoard {
	return &expectedBoard{isGrouped: spec.Rooms > 0, scores: map[string]float64{}}
}

func (b *expectedBoard) add(message workload.Message) {
	if b.isGrouped && b.group == "" {
		b.group = message.Events[0].Room
	}
	for i := range message.Events {
		if e := &message.Events[i]; !b.isGrouped || e.Room == b.group {
			points, _ := strconv.Atoi(e.Points) // these workloads have integer points
			b.scores[e.User] += float64(points)
		}
	}
}

// compare checks a board's member count, and the members and scores of its top rows.
func (b *expectedBoard) compare(memberCount int64, topScores map[string]float64) error {
	if memberCount != int64(len(b.scores)) || len(topScores) != min(checkedRowCount, len(b.scores)) {
		return fmt.Errorf("%d members and %d top rows, expected %d members", memberCount, len(topScores), len(b.scores))
	}
	sorted := slices.Sorted(maps.Values(b.scores))
	minTopScore := sorted[len(sorted)-len(topScores)]
	for member, score := range topScores {
		if score != b.scores[member] || score < minTopScore {
			return fmt.Errorf("member %s has score %v, expected %v, and the top rows end at %v",
				member, score, b.scores[member], minTopScore)
		}
	}
	return nil
}

// checkBaseline verifies that the baseline did the work that it was timed on.
func (b *expectedBoard) checkBaseline(ctx context.Context, env *testenv.Env) error {
	key := baseline.BoardKey(b.group)
	entries, err := env.Redis.ZRevRangeWithScores(ctx, key, 0, checkedRowCount-1).Result()
	if err != nil {
		return err
	}
	topScores := map[string]float64{}
	for _, entry := range entries {
		topScores[fmt.Sprint(entry.Member)] = entry.Score
	}
	if err := b.compare(env.Redis.ZCard(ctx, key).Val(), topScores); err != nil {
		return fmt.Errorf("the baseline's board: %w", err)
	}
	return nil
}

func (b *expectedBoard) checkProduct(ctx context.Context, env *testenv.Env, query aggregates.Query) error {
	query.Limit = checkedRowCount
	if b.isGrouped {
		query.Groups = []string{b.group}
	}
	ranking, err := env.Reader.Top(ctx, query)
	if err != nil {
		return err
	}
	topScores := map[string]float64{}
	for _, entry := range ranking.Entries {
		topScores[entry.Member] = entry.Score.Float64()
	}
	if err := b.compare(ranking.Total, topScores); err != nil {
		return fmt.Errorf("wrong answer: view %s: %w", query.View, err)
	}
	return nil
}
