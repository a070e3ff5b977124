package namespace

import (
	"context"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// The states of a view.
const (
	StateLive       = "live"
	StateFilling    = "filling"
	StateRebuilding = "rebuilding"
	StateBlocked    = "blocked"
	StateParked     = "parked"
)

// ViewInfo describes a view that can be read.
type ViewInfo struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Periods  []string `json:"periods"`
	By       []string `json:"by"`
	Timezone string   `json:"timezone"`
	State    string   `json:"state"` // one of the State constants
	// Rolling is the length of each rolling window, for Query.Last.
	Rolling []string `json:"rolling,omitempty"`
	// Overall is how the board that a query with no group reads combines the groups.
	Overall string `json:"overall,omitempty"`
	// CustomPeriods is the custom periods by which a distinct view can be read.
	CustomPeriods []string `json:"custom_periods,omitempty"`
	// HistoryStepSeconds is the step of a presence view's history, if it has one.
	HistoryStepSeconds int64 `json:"history_step_seconds,omitempty"`
	// Latest is a time in the newest period that has data.
	Latest *time.Time `json:"latest,omitempty"`
}

// ViewList is the result of Views.
type ViewList struct {
	query.Meta
	Views []ViewInfo `json:"views"`
}

// ReadViews lists the views that can be read.
func ReadViews(ctx context.Context, source query.Source, q query.Query) (*ViewList, error) {
	s, err := readSnapshot(ctx, source, q)
	if err != nil {
		return nil, err
	}
	list := &ViewList{Meta: s.newMeta(), Views: make([]ViewInfo, len(s.catalog.Views))}
	for i, entry := range s.catalog.Views {
		view, err := source.OpenView(source.Store, entry.Current)
		if err != nil {
			return nil, err
		}
		list.Views[i] = ViewInfo{
			Name:     view.Definition.Name,
			Kind:     view.Definition.Kind,
			Periods:  schema.PeriodNames(view.Definition.Periods),
			By:       append([]string{}, view.Definition.By...),
			Timezone: view.Definition.Timezone,
			State:    getViewState(entry),
			Rolling:  view.Definition.ListRollingLengths(),
			Overall:  view.Definition.Overall,
		}
		addSeriesSteps(&list.Views[i], view.Definition)
		shortest := slices.MinFunc(append([]schema.Period{schema.All}, view.Definition.Periods...), schema.Period.Compare)
		if shortest != schema.All {
			s.reads.Range(view.Keyspace.Boards(shortest), 0, 1, true, func(board store.Scored) {
				list.Views[i].Latest = new(view.Calendar.ToTime(board.Score * calendar.MicrosPerSecond))
			})
		}
	}
	return list, s.reads.Fetch()
}

// addSeriesSteps sets the fields of info that say which steps a series of the view can have, beside its Periods.
func addSeriesSteps(info *ViewInfo, definition *schema.View) {
	if definition.History != nil {
		info.HistoryStepSeconds = int64(definition.History.Step / time.Second)
	}
	for _, period := range definition.CustomPeriods {
		if definition.Kind == schema.KindDistinct && calendar.HasWholeHours(period) {
			info.CustomPeriods = append(info.CustomPeriods, period.String())
		}
	}
}

func getViewState(entry *store.Entry) string {
	switch {
	case entry.Next != nil && entry.Next.Blocked != "":
		return StateBlocked
	case entry.Next != nil:
		return StateRebuilding
	case entry.Current.Corrupt:
		return StateBlocked
	case entry.Current.Parked:
		return StateParked
	case entry.Current.Filling:
		return StateFilling
	default:
		return StateLive
	}
}
