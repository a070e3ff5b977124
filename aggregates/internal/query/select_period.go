package query

import (
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

func (qc *Context) joinPeriodNames() string {
	return strings.Join(schema.PeriodNames(qc.View.ListCalendarPeriods()), ", ")
}

// SelectWindow returns the window that the query's Period and at name.
func (qc *Context) SelectWindow(at []string) (calendar.Window, error) {
	if qc.IsRolling() {
		return qc.selectRollingWindow()
	}
	period, err := qc.selectPeriod(len(at) > 0)
	if err != nil {
		return calendar.Window{}, err
	}
	if labelled, isLabel := qc.FindLabelledWindow(at); isLabel && qc.Query.Period == "" {
		return qc.selectLabelledWindow(labelled, at)
	}
	return qc.FindWindow(period, at)
}

// selectPeriod returns the query's Period, or else the view's first; with mustEnd, its first other than all.
func (qc *Context) selectPeriod(mustEnd bool) (schema.Period, error) {
	if qc.IsRolling() {
		return schema.All, qc.newRollingTimeError()
	}
	if qc.Query.Period != "" {
		period, err := qc.Definition.ParsePeriod(qc.Query.Period)
		if err != nil || !qc.View.HasPeriod(period) {
			return period, usage.Errorf("%s has no period %q: it has %s",
				qc.Definition.Name, qc.Query.Period, qc.joinPeriodNames())
		}
		return period, nil
	}
	periods := qc.View.ListCalendarPeriods()
	index := slices.IndexFunc(periods, func(period schema.Period) bool { return !mustEnd || period != schema.All })
	if index < 0 {
		return schema.All, usage.Errorf("%s has no period but all, so it cannot be read at a time", qc.Definition.Name)
	}
	return periods[index], nil
}

// FindLabelledWindow returns the window of at's one element, if that is a label such as 2026-03.
func (qc *Context) FindLabelledWindow(at []string) (calendar.Window, bool) {
	if len(at) != 1 {
		return calendar.Window{}, false
	}
	return qc.View.Calendar.ParseLabel(at[0])
}

// selectLabelledWindow returns labelled if the view has its period, or else the view's first window that contains it.
func (qc *Context) selectLabelledWindow(labelled calendar.Window, at []string) (calendar.Window, error) {
	if qc.View.HasPeriod(labelled.Period) {
		return labelled, nil
	}
	for _, period := range qc.View.ListCalendarPeriods() {
		window := qc.View.Calendar.FindWindow(period, labelled.Start)
		if period != schema.All && window.End >= labelled.End {
			return window, nil
		}
	}
	// A custom period need not start at midnight, so no window of it may contain a whole date.
	for _, period := range qc.View.ListCalendarPeriods() {
		if period.IsCustom() && labelled.Period == schema.Day {
			return qc.FindWindow(period, at)
		}
	}
	return calendar.Window{}, usage.Errorf("%s names a %s, and the periods of %s are %s: name one of those, or a time",
		qc.View.Calendar.FormatLabel(labelled), labelled.Period, qc.Definition.Name, qc.joinPeriodNames())
}

// FindWindow returns the window of period that at names, or the current one if at is empty.
func (qc *Context) FindWindow(period schema.Period, at []string) (calendar.Window, error) {
	current := qc.View.Calendar.FindWindow(period, qc.Now)
	switch {
	case len(at) > 1:
		return calendar.Window{}, usage.Errorf("name one time, not %d", len(at))
	case len(at) == 0:
		return current, nil
	case at[0] == "previous" && period == schema.All:
		return calendar.Window{}, usage.Errorf("the period all has none before it")
	case at[0] == "previous":
		return qc.View.Calendar.FindWindow(period, current.Start-1), nil
	}
	timestamp, err := qc.ParseTime(at[0])
	window := qc.View.Calendar.FindWindow(period, timestamp)
	if labelled, isLabel := qc.FindLabelledWindow(at); isLabel && labelled.End > window.End {
		qc.AddNote("this is the %s in which %s starts, and not the whole %s", period, at[0], labelled.Period)
	}
	return window, err
}

// ParseTime reads "now", the start of a label, or a time in the view's zone.
func (qc *Context) ParseTime(text string) (int64, error) {
	if text == "now" {
		return qc.Now, nil
	}
	if window, isLabel := qc.View.Calendar.ParseLabel(text); isLabel {
		return window.Start, nil
	}
	timestamp, err := event.NewTimeParserInZone("", qc.View.Calendar.Zone).ParseString(text)
	if err != nil {
		return 0, usage.Errorf(
			"%q is not a time: write 2026-03-09, 2026-03-09T14:00:00Z, 2026-03, 2026-W10 or a Unix time", text)
	}
	return timestamp, nil
}

// DescribeWindow puts a single period's name, label and bounds in the result.
func (qc *Context) DescribeWindow(window calendar.Window) {
	qc.Meta.Period = window.Period.String()
	qc.Meta.Label = qc.View.Calendar.FormatLabel(window)
	qc.describeBounds(window)
}

// SetFinal sets the result's Final and, if isFinal is true, its Revision.
func (qc *Context) SetFinal(isFinal bool) {
	qc.Meta.Final = &isFinal
	qc.Meta.Revision = nil
	if isFinal {
		qc.Meta.Revision = new(qc.State.GetNumber(store.Revision))
	}
}

func (qc *Context) describeBounds(window calendar.Window) {
	qc.SetFinal(qc.View.GetClosingTime(window) <= qc.State.GetWatermark(qc.View.Generation.Streams))
	if window.Start != calendar.MinTimestamp {
		qc.Meta.From = new(qc.View.Calendar.ToTime(window.Start))
		qc.Meta.To = new(qc.View.Calendar.ToTime(window.End))
		qc.Meta.Start = qc.Meta.From
		qc.Meta.End = qc.Meta.To
	}
}
