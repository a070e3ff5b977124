package query

import (
	"cmp"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// IsRolling reports whether the query asks for a rolling board: it has Last, or the view has no other boards.
func (qc *Context) IsRolling() bool {
	return qc.View.Kind.Describe().RanksMembers && (qc.Query.Last != "" || len(qc.View.ListCalendarPeriods()) == 0)
}

func (qc *Context) newRollingTimeError() error {
	return usage.Errorf("a rolling board of %s ends now, so it takes no period and no other time", qc.Definition.Name)
}

// selectRollingWindow returns the window of the rolling period whose length is the query's Last, or else of the first.
func (qc *Context) selectRollingWindow() (calendar.Window, error) {
	q := qc.Query
	periods := qc.Definition.Rolling
	if periods == nil {
		return calendar.Window{}, usage.Errorf("%s has no rolling boards: add rolling: %s to the view, "+
			"or merge its periods with --from and --to", q.View, q.Last)
	}
	if q.Period != "" || len(q.At) > 0 || q.From != "" || q.To != "" {
		return calendar.Window{}, qc.newRollingTimeError()
	}
	lengths := qc.Definition.ListRollingLengths()
	requested, err := schema.ParseDuration(cmp.Or(q.Last, lengths[0]))
	if err != nil {
		return calendar.Window{}, usage.Errorf("%w", err)
	}
	for _, period := range periods {
		if length, _ := period.GetRolling(); length == requested {
			return qc.View.Calendar.FindWindow(period, qc.Now), nil
		}
	}
	return calendar.Window{}, usage.Errorf("%s has no rolling board of %s: it has %s",
		q.View, q.Last, strings.Join(lengths, ", "))
}

func (qc *Context) selectRollingBoard() (store.Board, error) {
	window, err := qc.selectRollingWindow()
	if err != nil {
		return store.Board{}, err
	}
	qc.Meta.Group, err = qc.SelectGroup(qc.Query.Groups)
	if err != nil {
		return store.Board{}, err
	}
	qc.describeRollingWindow(window)
	return engine.IdentifyBoard(window, qc.Meta.Group), nil
}

// describeRollingWindow puts in the result the steps that the workers have
// reached, which end now unless the window should have moved since.
func (qc *Context) describeRollingWindow(window calendar.Window) {
	rolling := calendar.NewRolling(window.Period)
	rolledTo := qc.State.GetNumber(store.RolledTo)
	firstStep := rolling.FindFirstStep(cmp.Or(max(qc.State.GetWatermark(qc.View.Generation.Streams), rolledTo), qc.Now))
	start := rolling.GetStart(firstStep)
	end := max(start+rolling.Length, min(qc.Now, rolling.GetExpiry(firstStep)-1))
	qc.Meta.Period = window.Period.GetResultName()
	qc.Meta.Label = qc.View.Calendar.FormatLabel(window)
	qc.describeBounds(calendar.Window{Period: window.Period, Start: start, End: end})
	qc.SetFinal(false)
	if firstStep <= rolling.FindFirstStep(rolledTo) {
		return
	}
	qc.Reads.Count(qc.View.Keyspace.Expiries(window.Period), store.Lowest, firstStep-1, func(memberCount int64) {
		if memberCount > 0 {
			qc.AddNote("the window is moving: some scores still include events from before it")
		}
	})
}
