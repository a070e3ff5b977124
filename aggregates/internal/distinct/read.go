package distinct

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/sketches"
)

// noLimit makes FetchWindows return every window.
const noLimit = math.MaxInt - 1

// storedPeriods is the periods that have sketches, longest first.
var storedPeriods = []schema.Period{schema.Month, schema.Day, schema.Hour}

// Bounds is an estimate and its interval.
type Bounds struct {
	Estimate uint64 `json:"estimate"`
	Low      uint64 `json:"low"`
	High     uint64 `json:"high"`
}

// Step is one point of a series.
type Step struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Label string    `json:"label"`
	// From is set in a series of trailing windows. The estimate is then of the time from From to End.
	From *time.Time `json:"from,omitempty"`
	Bounds
}

// Estimate is the result of Distinct.
type Estimate struct {
	query.Meta
	Bounds
	Confidence float64 `json:"confidence"` // 0.95
	Series     []Step  `json:"series,omitempty"`
}

// ReadEstimate estimates how many members were seen in a period or
// a range, in the query's groups together, or else in all groups.
func ReadEstimate(ctx context.Context, source query.Source, q query.Query) (*Estimate, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, estimate *Estimate) error {
		groups, err := selectGroups(qc)
		if err != nil {
			return err
		}
		within, err := selectRange(qc)
		if err != nil {
			return err
		}
		estimate.Approximate = true
		estimate.Confidence = sketches.Confidence
		estimate.Bounds = fetchBounds(qc, within, groups)
		if estimate.Estimate == 0 {
			period := slices.MinFunc([]schema.Period{within.Period, schema.Day}, schema.Period.Compare)
			if period.IsCustom() {
				period = schema.Hour
			}
			qc.NoteLatestPeriod(period, groups[0])
		}
		if q.Trailing != "" && q.Step == "" {
			return usage.Errorf("trailing needs a step, such as day: for one window that ends now, use last")
		}
		if q.Step != "" {
			estimate.Series, err = fetchSeries(qc, within, groups)
		}
		return err
	})
}

// selectGroups returns the query's groups, or else the group "", which holds all groups together.
func selectGroups(qc *query.Context) ([]string, error) {
	groups := query.SortUnique(qc.Query.Groups)
	for _, group := range groups {
		if _, err := qc.SelectGroup([]string{group}); err != nil {
			return nil, err
		}
	}
	switch len(groups) {
	case 0:
		return []string{""}, nil
	case 1:
		qc.Meta.Group = groups[0]
	}
	return groups, nil
}

func selectRange(qc *query.Context) (calendar.Window, error) {
	if qc.HasRange() {
		from, to, err := qc.SelectRange()
		if err != nil {
			return calendar.Window{}, err
		}
		if qc.Query.Last != "" {
			from = findKeptStart(qc, from)
		}
		return qc.WidenRange(calendar.Window{Period: schema.Hour, Start: from, End: to}), nil
	}
	defaultPeriod := schema.Day
	if labelled, isLabel := qc.FindLabelledWindow(qc.Query.At); isLabel {
		defaultPeriod = labelled.Period
	}
	period, err := parsePeriod(qc, cmp.Or(qc.Query.Period, defaultPeriod.String()))
	if err != nil {
		return calendar.Window{}, err
	}
	window, err := qc.FindWindow(period, qc.Query.At)
	qc.DescribeWindow(window)
	return window, err
}

func parsePeriod(qc *query.Context, name string) (schema.Period, error) {
	period, err := qc.Definition.ParsePeriod(name)
	if err != nil || period == schema.Minute {
		return period, usage.Errorf("%q is not a period of a distinct view: use hour, day, week, month, year or all, "+
			"or a custom period", name)
	}
	if period.IsCustom() && !calendar.HasWholeHours(period) {
		return period, usage.Errorf("a distinct view counts whole hours, and the period %s does not start on them", name)
	}
	return period, nil
}

func fetchSeries(qc *query.Context, within calendar.Window, groups []string) ([]Step, error) {
	step, err := parsePeriod(qc, qc.Query.Step)
	if err != nil {
		return nil, err
	}
	if step == schema.All {
		return nil, usage.Errorf("all cannot be a step")
	}
	trailing, err := parseTrailing(qc.Query.Trailing)
	if err != nil {
		return nil, err
	}
	if within.Period == schema.All { // from the first month with data to the last
		within.Period = schema.Month
		months := qc.FetchWindows(within, "", noLimit)
		if len(months) == 0 {
			return []Step{}, nil
		}
		within.Start = months[0].Start
		within.End = months[len(months)-1].End
	}
	within.Period = step
	windows, ok := qc.View.Calendar.ListWindows(within, qc.Query.GetMaxSteps())
	if !ok {
		return nil, usage.Errorf("the range has more than %d %ss: use a longer step", qc.Query.GetMaxSteps(), step)
	}
	series := make([]Step, len(windows))
	for i, window := range windows {
		overlap := calendar.Window{Start: max(window.Start, within.Start), End: min(window.End, within.End)}
		series[i] = Step{
			Start: qc.View.Calendar.ToTime(window.Start),
			End:   qc.View.Calendar.ToTime(window.End),
			Label: qc.View.Calendar.FormatLabel(window),
		}
		if trailing > 0 {
			overlap.Start = findTrailingStart(qc, window.End, trailing)
			series[i].From = new(qc.View.Calendar.ToTime(overlap.Start))
		}
		series[i].Bounds = fetchBounds(qc, overlap, groups)
	}
	return series, nil
}

// fetchBounds merges the sketches of groups that cover within.
func fetchBounds(qc *query.Context, within calendar.Window, groups []string) Bounds {
	merged := sketches.NewDistinct(sketches.PrecisionFor(qc.Definition.Tolerance))
	for _, group := range groups {
		readSketches(qc, fetchWindows(qc, within, group), group, merged.Merge)
	}
	_ = qc.Reads.Fetch() // query.Execute returns the error
	estimate, low, high := merged.Estimate()
	return Bounds{Estimate: estimate, Low: low, High: high}
}

// fetchWindows returns the stored windows that cover within and may have data for group.
func fetchWindows(qc *query.Context, within calendar.Window, group string) (windows []calendar.Window) {
	for _, run := range coverRange(qc.View.Calendar, within.Start, within.End, storedPeriods) {
		windows = append(windows, qc.FetchWindows(run, group, noLimit)...)
	}
	return windows
}

// readSketches queues the reads of a group's sketch in each of windows.
func readSketches(qc *query.Context, windows []calendar.Window, group string, found func(encoded []byte) error) {
	sketchBytes := sketches.PrecisionFor(qc.Definition.Tolerance).Bytes()
	for _, window := range windows {
		qc.Reads.Bytes(qc.GetKey(qc.GetVisibleBoard(window, group), store.Sketch), sketchBytes, found)
	}
}

// coverRange divides a range into runs of whole periods, using the first of periods that fits each part.
func coverRange(cal calendar.Calendar, from, to int64, periods []schema.Period) []calendar.Window {
	if from >= to {
		return nil
	}
	period, shorter := periods[0], periods[1:]
	if len(shorter) == 0 || from == calendar.MinTimestamp {
		return []calendar.Window{{Period: period, Start: from, End: to}}
	}
	run := calendar.Window{
		Period: period,
		Start:  cal.FindWindow(period, from-1).End,
		End:    cal.FindWindow(period, to).Start,
	}
	if run.Start >= run.End {
		return coverRange(cal, from, to, shorter)
	}
	before, after := coverRange(cal, from, run.Start, shorter), coverRange(cal, run.End, to, shorter)
	return slices.Concat(before, []calendar.Window{run}, after)
}
