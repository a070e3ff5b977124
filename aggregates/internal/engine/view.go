package engine

import (
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// View is one generation of a view, with what both writes and reads need.
type View struct {
	Definition *schema.View
	Generation *store.Generation
	Keyspace   store.Keyspace
	Calendar   calendar.Calendar
	Kind       Kind
	Periods    []schema.Period // the rolling ones come last; a kind without periods has only schema.All
	// Cap is the result of CappedKind.GetCap, or nil.
	Cap *int64
	// MemberFields is the fields by which a forget may look for a member. It is set only for writing.
	MemberFields []identity.Field
	// Observer is nil unless the view is being written and has notification rules.
	Observer Observer
}

// NewView returns the view of a generation whose definition names kind.
func NewView(db *store.Store, generation *store.Generation, kind Kind) (*View, error) {
	zone, err := loadZone(generation)
	if err != nil {
		return nil, err
	}
	view := &View{
		Definition: &generation.View,
		Generation: generation,
		Keyspace:   db.GetViewKeyspace(generation),
		Calendar:   calendar.Calendar{Zone: zone},
		Kind:       kind,
		Periods:    slices.Concat(generation.View.Periods, generation.View.Rolling),
	}
	if len(view.Periods) == 0 {
		view.Periods = []schema.Period{schema.All}
	}
	if capped, ok := kind.(CappedKind); ok {
		view.Cap = capped.GetCap(view.Definition)
	}
	return view, nil
}

// loadZone uses the host's tzdata only for a generation that has no stored rules.
func loadZone(generation *store.Generation) (*time.Location, error) {
	if generation.ZoneDigest == "" {
		return event.LoadZone(generation.View.Timezone)
	}
	return zonerules.Decode(generation.View.Timezone, generation.ZoneDigest, generation.ZoneRules)
}

// IdentifyBoard returns the stored identity of a group's board in a window.
func IdentifyBoard(window calendar.Window, group string) store.Board {
	if window.Period.HasOneWindow() {
		return store.Board{Period: window.Period, Group: group}
	}
	return store.Board{Period: window.Period, Start: window.Start / calendar.MicrosPerSecond, Group: group}
}

// HasPeriod reports whether the view keeps boards for period.
func (v *View) HasPeriod(period schema.Period) bool { return slices.Contains(v.Periods, period) }

// ListCalendarPeriods returns Periods without the rolling ones.
func (v *View) ListCalendarPeriods() []schema.Period {
	return v.Periods[:len(v.Periods)-len(v.Definition.Rolling)]
}

// UsesEventTime reports whether events carry their own time and the view goes by it.
func (v *View) UsesEventTime() bool {
	return v.Generation.Events.Time != "" && v.Definition.Clock == schema.ClockEvent
}

// GetExpiry returns when a window's data is hidden and deleted.
func (v *View) GetExpiry(window calendar.Window) int64 {
	if keep, ok := v.Definition.Keep[window.Period]; ok {
		return window.End + keep.Microseconds()
	}
	return calendar.MaxTimestamp
}

// GetClosingTime returns when a window stops accepting events.
func (v *View) GetClosingTime(window calendar.Window) int64 {
	if v.Definition.CloseAfter != nil {
		return min(v.GetExpiry(window), window.End+v.Definition.CloseAfter.Microseconds())
	}
	return v.GetExpiry(window)
}

// GetGroupExpiry returns when a group whose latest event has the time latest has no data left.
func (v *View) GetGroupExpiry(latest int64) int64 {
	if kind, ok := v.Kind.(ExpiringKind); ok {
		return kind.GetGroupExpiry(v.Definition, latest)
	}
	expiry := int64(calendar.MinTimestamp)
	for _, period := range v.ListCalendarPeriods() {
		expiry = max(expiry, v.GetExpiry(v.Calendar.FindWindow(period, latest)))
	}
	for _, period := range v.Definition.Rolling {
		rolling := calendar.NewRolling(period)
		expiry = max(expiry, rolling.GetExpiry(rolling.FindStep(latest)))
	}
	return expiry
}

// ToDecimal returns units at the view's decimals.
func (v *View) ToDecimal(units int64) event.Decimal {
	return event.Decimal{Units: units, Decimals: v.Definition.Decimals}
}

// FetchExpiredBoards returns up to limit of the stored boards of period that have expired at now, oldest first.
func (v *View) FetchExpiredBoards(reads *store.Reads, period schema.Period, now int64, limit int) []store.Board {
	keep, expires := v.Definition.Keep[period]
	if !expires {
		return nil
	}
	oldestKept := v.Calendar.FindWindow(period, now-keep.Microseconds())
	return v.fetchStoredBoards(reads, period, oldestKept.Start/calendar.MicrosPerSecond-1, limit)
}

// DeleteExpired deletes a bounded number of the boards and groups that have expired at now.
func (v *View) DeleteExpired(tx *store.Tx, now int64) {
	empty := &Accumulator{scope: &Scope{View: v, Watermark: now}}
	empty.deleteExpired(tx)
}
