package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/schema"
)

// timeWindow is one calendar period: the interval [start, end), in microseconds.
type timeWindow struct {
	period     schema.Period
	start, end int64
}

// findWindow returns the window of the given period that contains micros.
func findWindow(period schema.Period, micros int64, zone *time.Location) timeWindow {
	if period.IsCustom() {
		return findCustomWindow(period, micros, zone)
	}
	local := time.UnixMicro(micros).In(zone)
	year, month, day := local.Date()
	getMidnight := func(year int, month time.Month, day int) int64 {
		return time.Date(year, month, day, 0, 0, 0, 0, zone).UnixMicro()
	}
	alignWindow := func(length time.Duration) timeWindow {
		_, offsetSeconds := local.Zone()
		start := micros - (micros+int64(offsetSeconds)*1e6)%length.Microseconds()
		return timeWindow{period, start, start + length.Microseconds()}
	}
	switch period {
	case schema.Minute:
		return alignWindow(time.Minute)
	case schema.Hour:
		return alignWindow(time.Hour)
	case schema.Day:
		return timeWindow{period, getMidnight(year, month, day), getMidnight(year, month, day+1)}
	case schema.Week:
		monday := day - (int(local.Weekday())+6)%7
		return timeWindow{period, getMidnight(year, month, monday), getMidnight(year, month, monday+7)}
	case schema.Month:
		return timeWindow{period, getMidnight(year, month, 1), getMidnight(year, month+1, 1)}
	case schema.Year:
		return timeWindow{period, getMidnight(year, time.January, 1), getMidnight(year+1, time.January, 1)}
	default:
		return timeWindow{schema.All, 0, maxTimestamp}
	}
}

// findCustomWindow bisects the sequence of a custom period's starts.
func findCustomWindow(period schema.Period, micros int64, zone *time.Location) timeWindow {
	anchor, interval := time.Unix(period.GetAnchor(), 0).UTC(), period.GetInterval()
	getStart := func(index int) int64 {
		year, month, day := anchor.Date()
		month += time.Month(index * int(interval.Months))
		day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()) + index*int(interval.Days)
		start := time.Date(year, month, day, anchor.Hour(), anchor.Minute(), anchor.Second(), 0, zone)
		return start.UnixMicro() + int64(index)*interval.Seconds*1e6
	}
	const maxDistanceSeconds = 200 * 366 * 24 * 60 * 60
	radius := int(maxDistanceSeconds / interval.GetMeanSeconds())
	next := sort.Search(2*radius, func(i int) bool { return getStart(i-radius) > micros }) - radius
	return timeWindow{period, getStart(next - 1), getStart(next)}
}

// getExpiry returns the time from which reads no longer return the window's data.
func (v *view) getExpiry(window timeWindow) int64 {
	retention, isLimited := v.config.Keep[window.period]
	if !isLimited {
		return maxTimestamp
	}
	return window.end + retention.Microseconds()
}

// isClosed reports whether an event that is received at the given time is too late for the window.
func (v *view) isClosed(window timeWindow, received int64) bool {
	if v.getExpiry(window) <= received {
		return true
	}
	closeAfter := v.config.CloseAfter
	return window.period != schema.All && closeAfter != nil && window.end+closeAfter.Microseconds() <= received
}

// boardKey identifies one group's data in one window.
type boardKey struct {
	group  string
	window timeWindow
}

func compareBoardKeys(x, y boardKey) int {
	return cmp.Or(
		cmp.Compare(x.group, y.group),
		x.window.period.Compare(y.window.period),
		cmp.Compare(x.window.start, y.window.start),
	)
}

// boardMap maps a board and a member to a value.
type boardMap[T any] struct {
	view        *view
	members     map[boardKey]map[string]T
	lastWindows []timeWindow // caches the previous event's window for each of the view's periods
}

func newBoardMap[T any](v *view) *boardMap[T] {
	return &boardMap[T]{v, map[boardKey]map[string]T{}, make([]timeWindow, len(v.config.Periods))}
}

// writeToBoards calls write for each of the event's boards that is not closed. The outcome has the first rejection.
func (b *boardMap[T]) writeToBoards(e acceptedEvent, write func(boardKey, map[string]T) rejectReason) outcome {
	var result outcome
	for i, period := range b.view.config.Periods {
		if e.time < b.lastWindows[i].start || e.time >= b.lastWindows[i].end {
			b.lastWindows[i] = findWindow(period, e.time, b.view.zone)
		}
		key := boardKey{e.group, b.lastWindows[i]}
		reason := b.view.writeToGroup(e, b.view.getExpiry(key.window), func() rejectReason {
			if b.view.isClosed(key.window, e.received) {
				return late
			}
			return write(key, b.getOrCreate(key))
		})
		result.applied = result.applied || reason == notRejected
		result.reason = cmp.Or(result.reason, reason)
	}
	return result
}

func (b *boardMap[T]) getOrCreate(key boardKey) map[string]T {
	members := b.members[key]
	if members == nil {
		members = map[string]T{}
		b.members[key] = members
	}
	return members
}

func (b *boardMap[T]) deleteMember(member string) {
	for _, members := range b.members {
		delete(members, member)
	}
}

func (b *boardMap[T]) clearGroups(match func(string) bool) {
	for key, members := range b.members {
		if match(key.group) {
			clear(members)
		}
	}
}

// checkEach calls check with the query for each board and its expected members, which are nil if it expired by now.
func (b *boardMap[T]) checkEach(now int64, check func(boardKey, aggregates.Query, map[string]T) error) error {
	for _, key := range slices.SortedFunc(maps.Keys(b.members), compareBoardKeys) {
		query := b.view.newQuery(key.group)
		query.Period = key.window.period.String()
		if key.window.period != schema.All {
			query.At = []string{formatTime(key.window.start)}
		}
		members := b.members[key]
		if b.view.getExpiry(key.window) <= now {
			members = nil
		}
		if err := check(key, query, members); err != nil {
			return fmt.Errorf("group %q, %s %v: %w", key.group, query.Period, query.At, err)
		}
	}
	return nil
}

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
