package counter

import (
	"context"
	"math"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// maxRangeUnits keeps the sum over a range within an int64.
const maxRangeUnits = math.MaxInt64 / 2

// Bucket is one period of a counter.
type Bucket struct {
	Start *time.Time    `json:"start"` // nil for the period all
	End   *time.Time    `json:"end"`   // exclusive; nil for the period all
	Label string        `json:"label"`
	Value event.Decimal `json:"value"`
}

// Count is the result of Count. Periods without events have no bucket.
// Total is the exact sum rounded once, so it may differ from the sum of the rounded buckets.
type Count struct {
	query.Meta
	Total   event.Decimal `json:"total"`
	Buckets []Bucket      `json:"buckets"`
}

// ReadCount returns a counter's total for a period, or for each period in a range.
func ReadCount(ctx context.Context, source query.Source, q query.Query) (*Count, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, count *Count) error {
		group, err := qc.SelectGroup(q.Groups)
		if err != nil {
			return err
		}
		within, err := selectRange(qc)
		if err != nil {
			return err
		}
		windows := qc.FetchWindows(within, group, q.GetMaxSteps())
		if len(windows) > q.GetMaxSteps() {
			return usage.Errorf("more than %d %ss in the range have data: shorten it, or use a longer period",
				q.GetMaxSteps(), within.Period)
		}
		count.Group = group
		if err := addBuckets(qc, count, windows); err != nil {
			return err
		}
		if len(count.Buckets) == 0 {
			qc.NoteLatestPeriod(within.Period, group)
		}
		return nil
	})
}

// readValues queues the reads of a group's total in each of windows. After the fetch, nil means no events.
func readValues(qc *query.Context, windows []calendar.Window, group string) []*event.Quantity {
	values := make([]*event.Quantity, len(windows))
	for i, window := range windows {
		board := qc.GetVisibleBoard(window, group)
		qc.Reads.Score(qc.GetKey(board, store.Ranks), "", func(units int64) { values[i] = &event.Quantity{Units: units} })
		if qc.State.GetNumber(store.HasRemainders) != 0 {
			key := qc.GetKey(board, store.Remainders)
			scoreset.ReadExactSum(qc.Reads, key, "", func(value event.Quantity) { values[i] = &value })
		}
	}
	return values
}

func addBuckets(qc *query.Context, count *Count, windows []calendar.Window) error {
	values := readValues(qc, windows, count.Group)
	if err := qc.Reads.Fetch(); err != nil {
		return err
	}
	var total event.Quantity
	count.Buckets = []Bucket{}
	for i, window := range windows {
		if values[i] == nil {
			continue
		}
		bucket := Bucket{Label: qc.View.Calendar.FormatLabel(window), Value: qc.View.ToDecimal(values[i].Units)}
		if window.Period != schema.All {
			bucket.Start = new(qc.View.Calendar.ToTime(window.Start))
			bucket.End = new(qc.View.Calendar.ToTime(window.End))
		}
		count.Buckets = append(count.Buckets, bucket)
		total = total.Add(*values[i])
		if max(total.Units, -total.Units) > maxRangeUnits {
			return usage.Errorf("the total over this range is too large to be exact: shorten it")
		}
	}
	count.Total = qc.View.ToDecimal(total.Units)
	return nil
}

// selectRange returns the run of whole periods that the query names.
func selectRange(qc *query.Context) (calendar.Window, error) {
	if !qc.HasRange() {
		window, err := qc.SelectWindow(qc.Query.At)
		qc.DescribeWindow(window)
		return window, err
	}
	return qc.SelectWholePeriods(qc.View.Periods)
}
