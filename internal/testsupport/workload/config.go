package workload

import (
	"fmt"
	"slices"
	"strings"
)

// The `events` sections of configurations that read these workloads.
const (
	Timed      = "events: {time: time}\n"
	Identified = "events: {time: time, id: id}\n"
)

// customPeriods is the `periods` section of a configuration in which a view names one of these.
const customPeriods = `periods:
  custom_second:  {every: 1s, from: 2026-01-01}
  custom_shift:   {every: 8h, from: "2026-01-01 06:00"}
  custom_week:    {every: 1w, from: "2026-10-08 10:00"}
  custom_quarter: {every: 3mo, from: 2025-08-31}
`

// View is one entry of a configuration's `views`. Definition is the content of a YAML flow mapping.
type View struct{ Name, Definition string }

// Config returns a configuration in YAML: header, which holds the top-level settings, and then the views.
func Config(header string, views ...View) string {
	var yaml strings.Builder
	yaml.WriteString(header)
	if slices.ContainsFunc(views, func(view View) bool { return strings.Contains(view.Definition, "custom_") }) {
		yaml.WriteString(customPeriods)
	}
	yaml.WriteString("views:\n")
	for _, view := range views {
		fmt.Fprintf(&yaml, "  %s: {%s}\n", view.Name, view.Definition)
	}
	return yaml.String()
}

const board = "kind: leaderboard, member: user, value: points"

// Plain is a leaderboard with no options.
var Plain = View{"plain", board}

// Standard lists the views of the standard benchmark.
var Standard = []View{
	{"points", board + ", periods: [all, day]"},
	{"online", "kind: presence, member: user, ttl: 10m"},
	{"visitors", "kind: distinct, member: user"},
}

// CountsAll is the name of the view in EveryKind that applies every accepted event.
const CountsAll = "traffic"

// EveryKind returns views of all nine kinds, which together use every option. They require Identified. A Varied
// workload with userCount users reaches their limits. The views with limits filter out most events, because
// recording rejections would otherwise dominate the run time.
func EveryKind(userCount int) []View {
	maxMembers := fmt.Sprint("max_members: ", max(2, userCount/20))
	views := []View{
		{"points", board + ", periods: [all, day], keep: {day: 3d}, where: {type: [score, bonus]}"},
		{"best", board + ", combine: max, ties: first, by: region, where: {type: {prefix: bon}}"},
		{"lowest", board + ", combine: min, order: asc, ties: dense, periods: [week, year], " +
			"timezone: America/New_York, where: {points: {lte: 10}}"},
		{"current", board + ", combine: latest, decimals: 1, periods: [hour, month], close_after: 6h, " +
			"timezone: Asia/Kolkata, where: {device: tv}"},
		{"race", board + ", ties: first, order: asc, where: {points: {gte: -1, lte: 3}}"},
		{"plays", "kind: leaderboard, member: user, ties: dense, by: [region, device], " +
			"where: {room: {matches: '[05]$'}}"},
		{"stakes", "kind: leaderboard, member: user, value: stake, decimals: 0, periods: [all, day]"},
		{"allowance", board + ", periods: [day], max_total: 250, " +
			"where: {type: {not: [leave, cancel]}, device: phone, region: us}"},
		{"club", board + ", by: region, max_groups: 3, " + maxMembers + ", where: {type: bonus}"},
		{"online", "kind: presence, member: user, ttl: 1h, resolution: 10s, by: region"},
		{"devices", "kind: presence, member: user, ttl: 1h, leave: {type: leave}, device: device"},
		{"visitors", "kind: distinct, member: user, by: region, tolerance: 3%, keep: {hour: 2d}"},
		{CountsAll, "kind: counter, periods: [minute, day, all], keep: {minute: 1h}, by: device"},
		{"arrivals", "kind: counter, value: points, periods: [hour], clock: received"},
		{"seats", "kind: counter, value: points, by: room, max_total: 1000, where: {type: bonus, region: eu}"},
		{"feed", "kind: recent, size: 50, by: region"},
		{"names", "kind: recent, within: 1h, size: 1000, fields: [user, name], where: {name: {prefix: name 1}}"},
		{"ticker", "kind: recent, size: 200, fields: [points, room], where: {region: eu}"},
		{"squads", "kind: leaderboard, member: [region, user], value: points, where: {device: phone}"},
		{"players", "kind: set, member: user, periods: [day, month], " + maxMembers + ", where: {type: leave}"},
		{"known", fmt.Sprint("kind: seen, member: user, capacity: ", userCount)},
		{"cards", "kind: profile, member: user, fields: [name, region, stake]"},
		{"timers", "kind: due, member: user, at: due, cancel: {type: cancel}"},
		{"queue", "kind: due, member: user, at: due, cancel: {type: cancel}, by: device, " + maxMembers +
			", where: {region: us}"},
		{"lobbies", "kind: presence, member: user, ttl: 1s, resolution: 1s, clock: received, by: region, " +
			"leave: {type: leave}, device: device, history: {step: 1s, keep: 1h}"},
		{"attendance", "kind: presence, member: user, ttl: 1m, history: {step: 2s, keep: 1h}"},
		{"rosters", "kind: set, member: user, by: region, periods: [day], max_members: 1000000, where: {device: tv}"},
		{"cups", board + ", periods: [custom_week, custom_quarter], keep: {custom_week: 2w}, close_after: 5d, " +
			"timezone: Europe/Berlin, where: {device: desk, region: eu}"},
		{"shifts", "kind: counter, value: points, periods: [custom_shift], max_total: 2000, by: region, " +
			"where: {type: bonus, device: tv}"},
	}
	return slices.Concat(views, listViews(), listScoreViews())
}

// ForManyStreams returns the views whose results do not depend on a total order of events.
func ForManyStreams(views []View) []View {
	return slices.DeleteFunc(slices.Clone(views), func(view View) bool {
		return strings.Contains(view.Definition, "history:") ||
			strings.Contains(view.Definition, "max_") || strings.Contains(view.Definition, "value: stake")
	})
}
