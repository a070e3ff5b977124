package schema

import (
	"maps"
	"slices"

	"github.com/tallyline/tallyline/schema/event"
)

// The triggers of a notification rule.
const (
	TriggerThreshold    = "threshold"
	TriggerPeriodClosed = "period_closed"
	TriggerDue          = "due"
	TriggerOnline       = "online"
	TriggerOffline      = "offline"
	TriggerTopChanged   = "top_changed"
)

const (
	defaultRuleTop    = 10
	maxRuleTop        = 1000
	maxThresholdCount = 100
)

// Rule is one entry of the configuration's notifications. It is stored with the view that it observes.
type Rule struct {
	Name    string `json:"name"`
	Trigger string `json:"trigger"`
	Period  Period `json:"period"`        // All in a kind without periods
	Top     int    `json:"top,omitempty"` // the number of a leaderboard's rows in a notification
	// Thresholds is the values of `at`, in units of the view's last decimal, in the order in which a score reaches them.
	Thresholds []int64 `json:"at,omitempty"`
}

// IdentifyRule returns the identity of one of the view's rules. An edit that keeps it continues the rule, and any
// other edit makes a new one.
func (v View) IdentifyRule(rule Rule) string {
	period, _ := rule.Period.MarshalText() // it returns no error
	return rule.Name + " " + v.Name + " " + rule.Trigger + " " + string(period)
}

// ReachesThreshold reports whether score has reached threshold. Only a minimum reaches one from above.
func (v *View) ReachesThreshold(score, threshold int64) bool {
	if v.Combine == CombineMin {
		return score <= threshold
	}
	return score >= threshold
}

// HasRules reports whether any view has a notification rule.
func (c *Config) HasRules() bool {
	return slices.ContainsFunc(c.Views, func(view View) bool { return len(view.Rules) > 0 })
}

// triggerSpec is what a trigger requires of its view.
type triggerSpec struct {
	kinds []string
	// needsOrder means that the notifications depend on the order of all of the view's events.
	needsOrder bool
	parseKeys  func(*section, *View, *Rule) // nil if the trigger has no keys of its own
}

var triggerSpecs = map[string]triggerSpec{
	TriggerThreshold: {kinds: []string{KindLeaderboard, KindCounter}, needsOrder: true, parseKeys: parseThreshold},
	TriggerPeriodClosed: {
		kinds: []string{KindLeaderboard, KindCounter, KindSet, KindDistinct}, parseKeys: parsePeriodClosed,
	},
	TriggerDue:        {kinds: []string{KindDue}, needsOrder: true},
	TriggerOnline:     {kinds: []string{KindPresence}, needsOrder: true},
	TriggerOffline:    {kinds: []string{KindPresence}, needsOrder: true},
	TriggerTopChanged: {kinds: []string{KindLeaderboard}, parseKeys: parseTopChanged},
}

// parseRules adds each rule to its view in config.
func parseRules(rules *section, config *Config) {
	for _, name := range rules.keys {
		if err := CheckName(name.Value); err != nil {
			rules.failKey(name.Value, "%v", err)
		}
		s := rules.readSection(name.Value)
		s.line = name.Line
		parseRule(s, name.Value, config)
	}
}

func parseRule(s *section, name string, config *Config) {
	triggers := formatAlternatives(slices.Sorted(maps.Keys(triggerSpecs)))
	s.requireKey("view", "the name of the view to observe")
	s.requireKey("trigger", "one of "+triggers)
	rule := Rule{Name: name, Trigger: s.readText("trigger", ""), Period: All}
	viewName := s.readText("view", "")
	index := slices.IndexFunc(config.Views, func(view View) bool { return view.Name == viewName })
	if index < 0 {
		s.failKey("view", "%q is not in views", viewName)
		return
	}
	view := &config.Views[index]
	spec, isKnown := triggerSpecs[rule.Trigger]
	if !isKnown {
		s.failKey("trigger", "%q is not a trigger: use %s", rule.Trigger, triggers)
		return
	}
	if !slices.Contains(spec.kinds, view.Kind) {
		s.failKey("trigger", "%s needs a %s view, and %s is a %s view",
			rule.Trigger, formatAlternatives(spec.kinds), view.Name, view.Kind)
		return
	}
	defer s.refuseUnknownKeys()
	if spec.needsOrder && len(config.Source.Streams) > 1 {
		s.failKey("trigger", "%s is decided in stream order, and several streams have none: "+
			"read one stream, or move this view to a namespace that does", rule.Trigger)
	}
	if spec.parseKeys != nil {
		spec.parseKeys(s, view, &rule)
	}
	view.Rules = append(view.Rules, rule)
}

// parseRulePeriod reads the key period, which may be left out if the view has only one.
func parseRulePeriod(s *section, view *View, rule *Rule) {
	if len(view.Periods) == 0 {
		s.failKey("view", "%s has only rolling boards, and %s needs one of its periods", view.Name, rule.Trigger)
		return
	}
	names := formatAlternatives(PeriodNames(view.Periods))
	if len(view.Periods) > 1 {
		s.requireKey("period", "one of "+names)
	}
	name := s.readText("period", view.Periods[0].String())
	period, isStored := view.FindPeriod(name)
	if !isStored {
		s.failKey("period", "%q is not a period of %s: use %s", name, view.Name, names)
	}
	rule.Period = period
}

func parseThreshold(s *section, view *View, rule *Rule) {
	parseRulePeriod(s, view, rule)
	if view.Combine == CombineMean || view.MinEvents > 0 {
		s.failKey("trigger", "threshold does not support combine: mean or min_events, which %s has", view.Name)
	}
	s.requireKey("at", "the scores to announce, such as at: [800, 1000]")
	for _, text := range s.readList("at") {
		units, err := event.ParseUnits(text, view.Decimals)
		if err != nil {
			s.failKey("at", "%q %v", text, err)
		}
		rule.Thresholds = append(rule.Thresholds, units)
	}
	if len(rule.Thresholds) > maxThresholdCount {
		s.failKey("at", "has %d values, and the limit is %d", len(rule.Thresholds), maxThresholdCount)
	}
	slices.Sort(rule.Thresholds)
	rule.Thresholds = slices.Compact(rule.Thresholds)
	if view.Combine == CombineMin {
		slices.Reverse(rule.Thresholds)
	}
}

func parsePeriodClosed(s *section, view *View, rule *Rule) {
	parseRulePeriod(s, view, rule)
	if rule.Period == All {
		s.failKey("period", "all never closes: use another period of %s", view.Name)
	}
	if view.CloseAfter == nil {
		s.failKey("trigger", "the periods of %s never close: add close_after to the view", view.Name)
	}
	if view.Kind == KindLeaderboard {
		rule.Top = int(s.readInteger("top", defaultRuleTop, 1, maxRuleTop))
	}
}

func parseTopChanged(s *section, view *View, rule *Rule) {
	parseRulePeriod(s, view, rule)
	rule.Top = int(s.readInteger("top", defaultRuleTop, 1, maxRuleTop))
}
