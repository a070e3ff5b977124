package workload

import (
	"fmt"
	"slices"
	"strings"
)

// Rule is one entry of a configuration's `notifications`. Settings continues a YAML flow mapping.
type Rule struct{ Name, View, Trigger, Settings string }

// IsPermanentRoom reports whether no retraction lists the events of room. What a rule announces about
// other events would depend on the moment at which the rebuilt view replaces the old one.
func IsPermanentRoom(room string) bool { return strings.ContainsAny(room[len(room)-1:], "123") }

// permanent starts a filter for the rooms of IsPermanentRoom.
const permanent = ", where: {room: {matches: '[123]$'}"

// observedViews are the views of ListRules. Some have periods or a ttl that end within a test.
var observedViews = []View{
	{"earnings", board + ", periods: [all, day], keep: {day: 3d}" + permanent + "}"},
	{"lows", board + ", combine: min, fields: [name], by: region" + permanent + ", device: tv}"},
	{"spending", "kind: counter, value: points, by: device, max_total: 500" + permanent + ", type: bonus}"},
	{"rounds", board + ", by: device, periods: [custom_second], close_after: 200ms, clock: received" + permanent + "}"},
	{"takings", "kind: counter, value: points, periods: [custom_second], close_after: 0s, clock: received" +
		permanent + "}"},
	{"alarms", "kind: due, member: user, at: due, cancel: {type: cancel}, by: device" + permanent + "}"},
	{"lobby", "kind: presence, member: user, by: device, ttl: 500ms, resolution: 500ms, clock: received, " +
		"leave: {type: leave}" + permanent + ", region: us}"},
	{"podiums", board + ", ties: first, by: device, where: {type: bonus}"},
}

var everyTrigger = []Rule{
	{"milestones", "earnings", "threshold", "period: day, at: [90, 150, 1000]"},
	{"records", "lows", "threshold", "at: [10, -40]"},
	{"quota", "spending", "threshold", "at: [100, 400]"},
	{"results", "rounds", "period_closed", "top: 3"},
	{"totals", "takings", "period_closed", ""},
	{"reminders", "alarms", "due", ""},
	{"joined", "lobby", "online", ""},
	{"left", "lobby", "offline", ""},
	{"leaders", "podiums", "top_changed", "top: 3"},
}

// ListRules returns the rules of every trigger that streamCount streams allow, and their views.
func ListRules(streamCount int) ([]Rule, []View) {
	rules := slices.DeleteFunc(slices.Clone(everyTrigger), func(rule Rule) bool {
		return streamCount > 1 && rule.Trigger != "period_closed" && rule.Trigger != "top_changed"
	})
	views := slices.DeleteFunc(slices.Clone(observedViews), func(view View) bool {
		return !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.View == view.Name })
	})
	return rules, views
}

// FormatRules returns the `notifications` section of a configuration.
func FormatRules(rules []Rule) string {
	var yaml strings.Builder
	yaml.WriteString("notifications:\n")
	for _, rule := range rules {
		fmt.Fprintf(&yaml, "  %s: {view: %s, trigger: %s, %s}\n", rule.Name, rule.View, rule.Trigger, rule.Settings)
	}
	return yaml.String()
}
