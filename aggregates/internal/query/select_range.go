package query

import (
	"cmp"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const (
	// A range of up to maxShortRange periods is read without asking which of them have data.
	maxShortRange    = 64
	startsPageLength = 500
)

// HasRange reports whether the query names a range of time.
func (qc *Context) HasRange() bool {
	return qc.Query.From != "" || qc.Query.To != "" || qc.Query.Last != ""
}

// SelectRange returns the query's From and To, or the Last before now. To is exclusive, and defaults to just after now.
func (qc *Context) SelectRange() (from, to int64, err error) {
	q := qc.Query
	if q.Last != "" {
		return qc.selectLast()
	}
	if q.From == "" || len(q.At) > 0 {
		return 0, 0, usage.Errorf("a range needs a time to start from, and no single time beside it")
	}
	from, err = qc.ParseTime(q.From)
	if err != nil {
		return 0, 0, err
	}
	to = qc.Now + 1
	if q.To != "" {
		to, err = qc.ParseTime(q.To)
	}
	if err == nil && to <= from {
		err = usage.Errorf("the range must end after it starts: its end is exclusive")
	}
	return from, to, err
}

func (qc *Context) selectLast() (from, to int64, err error) {
	q := qc.Query
	if q.From != "" || q.To != "" || len(q.At) > 0 {
		return 0, 0, usage.Errorf("last counts back from now, so it takes no other time")
	}
	length, err := schema.ParseDuration(q.Last)
	if err != nil {
		return 0, 0, usage.Errorf("%w", err)
	}
	return qc.Now - length.Microseconds(), qc.Now + 1, nil
}

// SelectPeriodAndRange returns the query's range, with the period by which to divide it.
func (qc *Context) SelectPeriodAndRange() (calendar.Window, error) {
	period, err := qc.selectPeriod(true)
	if err != nil {
		return calendar.Window{}, err
	}
	if period == schema.All {
		return calendar.Window{}, usage.Errorf("the period all cannot be read over a range")
	}
	from, to, err := qc.SelectRange()
	return calendar.Window{Period: period, Start: from, End: to}, err
}

// SelectWholePeriods returns the run of whole periods that covers the query's range, and describes it in the result.
// Unless the query names a period, it chooses among candidates, which are the view's periods in order of preference.
func (qc *Context) SelectWholePeriods(candidates []schema.Period) (calendar.Window, error) {
	requested, err := qc.SelectPeriodAndRange()
	if err != nil {
		return requested, err
	}
	if qc.Query.Period == "" {
		requested.Period = qc.selectPeriodForRange(candidates, requested.Start, requested.End)
	}
	qc.Meta.Period = requested.Period.String()
	qc.NoteIfExpired(qc.View.Calendar.FindWindow(requested.Period, requested.Start))
	return qc.WidenRange(requested), nil
}

// selectPeriodForRange returns the first of candidates whose boundaries fit a range, or else the shortest,
// among those that keep has left whole. If there is none, it returns the period that is kept longest.
func (qc *Context) selectPeriodForRange(candidates []schema.Period, from, to int64) schema.Period {
	var firstWindows []calendar.Window
	for _, period := range candidates {
		if period != schema.All {
			firstWindows = append(firstWindows, qc.View.Calendar.FindWindow(period, from))
		}
	}
	kept := slices.DeleteFunc(slices.Clone(firstWindows), qc.IsExpired)
	if len(kept) == 0 {
		return slices.MaxFunc(firstWindows, func(a, b calendar.Window) int {
			return cmp.Compare(qc.View.GetExpiry(a), qc.View.GetExpiry(b))
		}).Period
	}
	shortest := schema.All
	for _, first := range kept {
		fitsEnd := qc.Query.To == "" || qc.View.Calendar.FindWindow(first.Period, to).Start == to
		if first.Start == from && fitsEnd {
			return first.Period
		}
		if first.Period.Compare(shortest) < 0 {
			shortest = first.Period
		}
	}
	return shortest
}

// WidenRange returns the run of whole periods that covers requested, and puts its bounds in the result.
func (qc *Context) WidenRange(requested calendar.Window) calendar.Window {
	first := qc.View.Calendar.FindWindow(requested.Period, requested.Start)
	last := qc.View.Calendar.FindWindow(requested.Period, requested.End-1)
	widened := calendar.Window{Period: requested.Period, Start: first.Start, End: last.End}
	startMoved := qc.Query.From != "" && widened.Start != requested.Start
	endMoved := qc.Query.To != "" && widened.End != requested.End
	// A range that counts back from now is always widened, so that is noted only if the period is longer than it.
	isTooCoarse := qc.Query.Last != "" && first.End-first.Start > requested.End-requested.Start
	if startMoved || endMoved || isTooCoarse {
		qc.AddNote("the range is widened to whole %ss", requested.Period)
	}
	qc.describeBounds(widened)
	return widened
}

// FetchWindows returns the single periods in within that may have data for group, at most limit + 1 of them.
func (qc *Context) FetchWindows(within calendar.Window, group string, limit int) []calendar.Window {
	if within.Period == schema.All {
		return []calendar.Window{within}
	}
	if within.Start != calendar.MinTimestamp {
		if windows, isShort := qc.View.Calendar.ListWindows(within, maxShortRange); isShort {
			return windows
		}
	}
	// Pages go by score, because ranks shift when a period is added or expires meanwhile.
	var windows []calendar.Window
	key := qc.View.Keyspace.Starts(within.Period, group)
	for minScore := within.Start / calendar.MicrosPerSecond; ; {
		page := qc.Reads.FetchFrom(key, minScore, startsPageLength)
		for _, entry := range page {
			start := entry.Score * calendar.MicrosPerSecond
			if start >= within.End || len(windows) > limit {
				return windows
			}
			windows = append(windows, qc.View.Calendar.FindWindow(within.Period, start))
			minScore = entry.Score + 1
		}
		if len(page) < startsPageLength {
			return windows
		}
	}
}
