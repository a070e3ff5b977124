package query

import (
	"context"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// The values of PeriodInfo.State.
const (
	periodExpired       = "expired"
	periodPartlyExpired = "partly_expired"
	periodPast          = "past"
	periodCurrent       = "current"
	periodFuture        = "future"
)

// PeriodInfo is one period on a view's calendar.
type PeriodInfo struct {
	Label string    `json:"label"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`   // exclusive
	State string    `json:"state"` // expired, partly_expired, past, current or future
}

// PeriodList is the result of Periods, oldest first.
type PeriodList struct {
	Meta
	Periods  []PeriodInfo `json:"periods"`
	Previous string       `json:"previous"` // the label of the period before the last of Periods
	Next     string       `json:"next"`     // the label of the period after the last of Periods
}

// ReadPeriods lists the periods that cover the query's range, or else Limit periods that end with the one at At.
// It reads no data, so it takes any period, and not only those that the view stores.
func ReadPeriods(ctx context.Context, source Source, q Query) (*PeriodList, error) {
	return Execute(ctx, source, q, AnyKind, func(qc *Context, list *PeriodList) error {
		period, err := qc.selectCalendarPeriod()
		if err != nil {
			return err
		}
		windows, err := qc.listCalendarWindows(period)
		if err != nil {
			return err
		}
		cal := qc.View.Calendar
		for _, window := range windows {
			list.Periods = append(list.Periods, PeriodInfo{
				Label: cal.FormatLabel(window),
				Start: cal.ToTime(window.Start),
				End:   cal.ToTime(window.End),
				State: qc.getPeriodState(window),
			})
		}
		last := windows[len(windows)-1]
		list.Period = period.String()
		list.Previous = cal.FormatLabel(cal.FindWindow(period, last.Start-1))
		list.Next = cal.FormatLabel(cal.FindWindow(period, last.End))
		qc.describeBounds(calendar.Window{Period: period, Start: windows[0].Start, End: last.End})
		list.Final = nil // only a stored period can be final
		return nil
	})
}

// selectCalendarPeriod returns the query's Period, or else the view's first other than all, or else day.
func (qc *Context) selectCalendarPeriod() (schema.Period, error) {
	if qc.Query.Period == "" {
		if period, err := qc.selectPeriod(true); err == nil {
			return period, nil
		}
		return schema.Day, nil
	}
	period, err := qc.Definition.ParsePeriod(qc.Query.Period)
	if err != nil {
		return period, usage.Errorf("%w", err)
	}
	if period == schema.All {
		return period, usage.Errorf("the period all has no start or end: name another period")
	}
	return period, nil
}

func (qc *Context) listCalendarWindows(period schema.Period) ([]calendar.Window, error) {
	if qc.HasRange() {
		from, to, err := qc.SelectRange()
		if err != nil {
			return nil, err
		}
		limit := qc.GetLimit(MaxSteps)
		windows, isShort := qc.View.Calendar.ListWindows(calendar.Window{Period: period, Start: from, End: to}, limit)
		if !isShort {
			return nil, usage.Errorf("the range has more than %d %ss: shorten it, or use a longer period", limit, period)
		}
		return windows, nil
	}
	window, err := qc.FindWindow(period, qc.Query.At)
	if err != nil {
		return nil, err
	}
	windows := []calendar.Window{window}
	for len(windows) < qc.GetLimit(1) {
		window = qc.View.Calendar.FindWindow(period, window.Start-1)
		if qc.View.Calendar.ToTime(window.Start).Year() < 0 { // RFC 3339 cannot write it
			break
		}
		windows = append(windows, window)
	}
	slices.Reverse(windows)
	return windows, nil
}

func (qc *Context) getPeriodState(window calendar.Window) string {
	first, last, isStored := qc.findStoredWindows(window)
	switch {
	case isStored && qc.IsExpired(last):
		return periodExpired
	case isStored && qc.IsExpired(first):
		return periodPartlyExpired
	case window.End <= qc.Now:
		return periodPast
	case window.Start <= qc.Now:
		return periodCurrent
	default:
		return periodFuture
	}
}

// findStoredWindows returns the first and last windows of the longest stored period that divides window exactly.
// For a week of a distinct view, those are its Monday and its Sunday.
func (qc *Context) findStoredWindows(window calendar.Window) (first, last calendar.Window, exists bool) {
	if qc.View.HasPeriod(window.Period) {
		return window, window, true
	}
	for _, period := range slices.Backward(slices.SortedFunc(slices.Values(qc.View.Periods), schema.Period.Compare)) {
		first = qc.View.Calendar.FindWindow(period, window.Start)
		last = qc.View.Calendar.FindWindow(period, window.End-1)
		if first.Start == window.Start && last.End == window.End {
			return first, last, true
		}
	}
	return first, last, false
}
