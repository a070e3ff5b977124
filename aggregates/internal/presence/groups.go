package presence

import (
	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/groupranks"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

// maxStaleGroups is the most groups that a read recounts to make its total exact.
const maxStaleGroups = 200

// SelectGroupSizes implements groupranks.Kind. The stored counts are as of the stream's clock,
// which is behind now, so those of the groups that are due by the schedule are only upper bounds.
func (Kind) SelectGroupSizes(qc *query.Context) (groupranks.Selection, error) {
	if qc.HasRange() {
		return groupranks.Selection{}, usage.Errorf(
			"the groups of a presence view are ranked by who is online now, so top takes no range")
	}
	window, err := qc.SelectWindow(qc.Query.At)
	if err != nil {
		return groupranks.Selection{}, err
	}
	minOnlineScore := newTiming(qc.Definition).getMaxOfflineScore(qc.Now) + 1
	selection := groupranks.Selection{
		Windows: []calendar.Window{window},
		ReadSize: func(group string, _ []calendar.Window) func() (int64, bool) {
			var size int64
			key := qc.GetKey(getBoard(group), store.Ranks)
			qc.Reads.Count(key, minOnlineScore, store.Highest, func(count int64) { size = count })
			return func() (int64, bool) { return size, size > 0 }
		},
	}
	for _, group := range qc.Reads.FetchBetween(getScheduleKey(qc.View.Keyspace), store.Lowest, qc.Now, maxStaleGroups) {
		selection.StaleGroups = append(selection.StaleGroups, group.Member)
	}
	return selection, nil
}
