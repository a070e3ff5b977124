package presence

import (
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const (
	// maxDefaultSteps is the most points in a series for which the query names no step; enough for a day in minutes.
	maxDefaultSteps  = 1500
	recordPageLength = 1000
)

// Step is one point of the history of a presence view.
type Step struct {
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	Label  string    `json:"label"`
	Peak   int64     `json:"peak"`    // the most members online at once
	PeakAt time.Time `json:"peak_at"` // the first time at which so many were
	Mean   float64   `json:"mean"`    // weighted by time
}

// summary is the history of consecutive spans of time.
type summary struct {
	peak, peakTime int64
	memberMicros   float64
	length         int64
	isSet          bool
}

func (s *summary) add(later summary) {
	if !s.isSet || later.peak > s.peak {
		s.peak = later.peak
		s.peakTime = later.peakTime
	}
	s.memberMicros += later.memberMicros
	s.length += later.length
	s.isSet = true
}

func (s *summary) getMean() float64 {
	if s.length == 0 {
		return 0
	}
	return s.memberMicros / float64(s.length)
}

// summarizeConstant returns the history of a span in which count members were online throughout.
func summarizeConstant(count, start, end int64) summary {
	return summary{peak: count, peakTime: start, memberMicros: float64(count) * float64(end-start), length: end - start}
}

// summarize returns the record's history up to end, or through its last transition if that is later.
func (r *stepRecord) summarize(end int64) summary {
	result := summarizeConstant(r.endCount, r.start, max(end, r.start+r.lastOffset+1))
	result.memberMicros += float64(r.weightedDelta)
	result.peak = r.peak
	result.peakTime = r.start + r.peakOffset
	return result
}

// addHistory sets the peak, the mean and the series of the query's range in list.
func addHistory(qc *query.Context, list *OnlineList, group string) error {
	switch {
	case qc.Definition.History == nil:
		return usage.Errorf("%s keeps no history: add history: {step: 1m, keep: 30d} to the view", qc.Definition.Name)
	case !qc.HasRange():
		return usage.Errorf("step divides a range: give last, or from and to")
	case len(qc.Query.Among) > 0:
		return usage.Errorf("a history counts all members, so it cannot be combined with among")
	}
	within, err := selectHistoryRange(qc)
	if err != nil {
		return err
	}
	windows, err := listSeriesWindows(qc, within)
	if err != nil {
		return err
	}
	records, count, err := fetchRecords(qc, group, within)
	if err != nil {
		return err
	}
	cal, length := qc.View.Calendar, qc.Definition.History.Step.Microseconds()
	knownEnd := qc.State.GetNumber(store.PresenceClock) + 1
	var total summary
	for _, window := range windows {
		var point summary
		position, end := max(window.Start, within.Start), min(window.End, within.End, knownEnd)
		for ; len(records) > 0 && records[0].start < end; records = records[1:] {
			record := &records[0]
			if position < record.start {
				point.add(summarizeConstant(record.startCount, position, record.start))
			}
			position = findStep(cal, length, record.start).End
			point.add(record.summarize(min(position, knownEnd)))
			count = record.endCount
		}
		if position < end {
			point.add(summarizeConstant(count, position, end))
		}
		if point.isSet {
			total.add(point)
			list.Series = append(list.Series, Step{
				Start: cal.ToTime(window.Start), End: cal.ToTime(window.End), Label: formatLabel(cal, window),
				Peak: point.peak, PeakAt: cal.ToTime(point.peakTime), Mean: point.getMean(),
			})
		}
	}
	list.Peak = &total.peak
	list.Mean = new(total.getMean())
	if total.isSet {
		list.PeakAt = new(cal.ToTime(total.peakTime))
	}
	return nil
}

func formatLabel(cal calendar.Calendar, window calendar.Window) string {
	if start := cal.ToTime(window.Start); start.Second() != 0 || window.End-window.Start < time.Minute.Microseconds() {
		return start.Format("2006-01-02T15:04:05")
	}
	return cal.FormatLabel(window)
}

// selectHistoryRange returns the whole steps that cover the query's range, within keep and up to now.
func selectHistoryRange(qc *query.Context) (calendar.Window, error) {
	from, to, err := qc.SelectRange()
	if err != nil {
		return calendar.Window{}, err
	}
	cal, history := qc.View.Calendar, qc.Definition.History
	getStep := func(timestamp int64) calendar.Window { return findStep(cal, history.Step.Microseconds(), timestamp) }
	within := calendar.Window{Start: getStep(from).Start, End: getStep(to - 1).End}
	if qc.Query.From != "" && within.Start != from || qc.Query.To != "" && within.End != to {
		qc.AddNote("the range is widened to whole steps of %v", history.Step)
	}
	qc.Meta.Start = new(cal.ToTime(within.Start))
	qc.Meta.End = new(cal.ToTime(within.End))
	qc.Meta.From = qc.Meta.Start
	qc.Meta.To = qc.Meta.End
	clock := qc.State.GetNumber(store.PresenceClock)
	qc.SetFinal(within.End <= clock)
	keptFrom := max(getStep(qc.Now-history.Keep.Microseconds()).Start, qc.State.GetNumber(store.HistoryFrom))
	if within.Start < keptFrom {
		qc.AddNote("data past keep is left out")
		within.Start = keptFrom
	}
	within.End = min(within.End, getStep(clock).End)
	return within, nil
}

// listSeriesWindows divides within by the query's Step, or else by the first
// of the history's step, an hour and a day that gives at most maxDefaultSteps points.
func listSeriesWindows(qc *query.Context, within calendar.Window) ([]calendar.Window, error) {
	stored := qc.Definition.History.Step
	if qc.Query.Step == "" {
		for _, length := range []time.Duration{stored, time.Hour} {
			if length%stored == 0 && (within.End-within.Start)/length.Microseconds() <= maxDefaultSteps {
				return listSteps(qc, within, length)
			}
		}
		return listSteps(qc, within, 24*time.Hour)
	}
	if length, err := schema.ParseDuration(qc.Query.Step); err == nil {
		if length == 0 || length%stored != 0 || (24*time.Hour)%length != 0 {
			return nil, usage.Errorf("the step %s must divide 24h, and be a multiple of the history's step, %v",
				qc.Query.Step, stored)
		}
		return listSteps(qc, within, length)
	}
	period, err := qc.Definition.ParsePeriod(qc.Query.Step)
	if err != nil || period == schema.All {
		return nil, usage.Errorf("%q is not a step: use a period such as hour or day, or a duration such as 5m",
			qc.Query.Step)
	}
	within.Period = period
	windows, isShort := qc.View.Calendar.ListWindows(within, qc.Query.GetMaxSteps())
	if !isShort {
		return nil, newLongSeriesError(qc)
	}
	for _, window := range windows {
		step := findStep(qc.View.Calendar, stored.Microseconds(), window.Start)
		if step.Start != window.Start || step.End > window.End {
			return nil, usage.Errorf("a %s is not a whole number of the history's steps of %v", period, stored)
		}
	}
	return windows, nil
}

func newLongSeriesError(qc *query.Context) error {
	return usage.Errorf("the range has more than %d steps: use a longer step", qc.Query.GetMaxSteps())
}

func listSteps(qc *query.Context, within calendar.Window, length time.Duration) ([]calendar.Window, error) {
	var windows []calendar.Window
	for start := within.Start; start < within.End; {
		if len(windows) == qc.Query.GetMaxSteps() {
			return nil, newLongSeriesError(qc)
		}
		window := findStep(qc.View.Calendar, length.Microseconds(), start)
		windows = append(windows, window)
		start = window.End
	}
	return windows, nil
}

// fetchRecords returns a group's records in within, and the number of members online at its start.
func fetchRecords(qc *query.Context, group string, within calendar.Window) ([]stepRecord, int64, error) {
	key := qc.GetKey(getBoard(group), store.History)
	var records []stepRecord
	var startCount int64
	var parseErr error
	parse := func(row store.Scored) stepRecord {
		record, err := parseStepRecord(key, row.Member)
		if err != nil {
			parseErr = err
		}
		return record
	}
	// The latest record gives the count only if none starts in or after within.
	qc.Reads.Range(key, 0, 1, true, func(latest store.Scored) { startCount = parse(latest).endCount })
	for minScore := within.Start; minScore <= within.End && parseErr == nil; {
		page := qc.Reads.FetchFrom(key, minScore, recordPageLength)
		for _, row := range page {
			records = append(records, parse(row))
			minScore = row.Score + 1
		}
		if len(page) < recordPageLength {
			break
		}
	}
	if len(records) > 0 {
		startCount = records[0].startCount
	}
	return records, startCount, parseErr
}
