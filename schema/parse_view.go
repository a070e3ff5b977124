package schema

import (
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tallyline/tallyline/schema/event"
)

const (
	defaultDecimals = 3
	maxRecentSize   = 10_000_000
	maxSeenCapacity = 2_000_000_000
)

// kindParsers read the keys that are specific to each kind.
var kindParsers = map[string]func(*section, *View){
	KindLeaderboard: parseLeaderboard,
	KindPresence:    parsePresence,
	KindDistinct:    parseDistinct,
	KindCounter:     parseCounter,
	KindRecent:      parseRecent,
	KindSet:         parseSet,
	KindSeen:        parseSeen,
	KindProfile:     parseProfile,
	KindDue:         parseDue,
}

func parseView(s *section, name string, config *Config, periods []periodTemplate) View {
	kinds := formatAlternatives(slices.Sorted(maps.Keys(kindParsers)))
	s.requireKey("kind", "one of "+kinds)
	view := View{Name: name, Kind: s.readText("kind", "")}
	parseKind, known := kindParsers[view.Kind]
	if !known {
		s.failKey("kind", "%q is not a kind: use %s", view.Kind, kinds)
		return view
	}
	defer s.refuseUnknownKeys()
	view.CustomPeriods = resolvePeriods(*s, periods, config.Events.Timezone)
	parseKind(s, &view)
	view.Where = parseFilters(s, "where")
	view.ForEach = s.readText("for_each", "")
	view.By = s.readList("by")
	view.MaxGroups = s.readInteger("max_groups", 0, 1, event.MaxUnits)
	view.Timezone = s.readTimezone(config.Events.Timezone)
	view.Clock = s.readChoice("clock", ClockEvent, ClockReceived)
	checkViewFields(s, &view, config.Events)

	if view.MaxGroups > 0 && view.By == nil {
		s.failKey("max_groups", "has no effect without by: name the field to group by")
	}
	if view.MaxTotal != nil && config.Events.ID == nil {
		s.failKey("max_total", "needs events.id, or a retried event would be charged twice: "+
			"name the field that holds the idempotency key")
	}
	for _, key := range []string{"max_total", "max_members", "max_groups", "history"} {
		if s.values[key] != nil && len(config.Source.Streams) > 1 {
			s.failKey(key, "is decided in stream order, and several streams have none: "+
				"read one stream, or move this view to a namespace that does")
		}
	}
	return view
}

func parseLeaderboard(s *section, v *View) {
	parseMember(s, v)
	parsePeriods(s, v, Hour)
	parseTotals(s, v)
	v.Combine = s.readChoice("combine", CombineSum, CombineMax, CombineMin, CombineLatest, CombineMean)
	v.Order = s.readChoice("order", OrderDesc, OrderAsc)
	v.Ties = s.readChoice("ties", TiesShared, TiesDense, TiesFirst)
	v.MaxMembers = s.readInteger("max_members", 0, 1, event.MaxUnits)
	parseScoreOptions(s, v)
	if v.Combine != CombineSum {
		s.requireKey("value", "the field whose "+v.Combine+" is kept")
		if v.MaxTotal != nil {
			s.failKey("max_total", "caps a sum: use combine: sum, or filter with where: {%s: {lte: ...}}", v.Value)
		}
	}
}

func parseCounter(s *section, v *View) {
	parsePeriods(s, v, Minute)
	parseTotals(s, v)
	v.Combine = CombineSum
	v.Order = OrderAsc
	v.Ties = TiesShared
}

func parseTotals(s *section, v *View) {
	v.Value = s.readText("value", "")
	v.Decimals = int(s.readInteger("decimals", defaultDecimals, 0, event.MaxDecimals))
	v.MaxTotal = readScalar(s, "max_total", nil, func(text string) (*int64, error) {
		units, err := event.ParseUnits(text, v.Decimals)
		return &units, err
	})
	switch {
	case v.MaxTotal == nil:
	case *v.MaxTotal < 0:
		s.failKey("max_total", "must be zero or more")
	case len(v.Periods) != 1:
		s.failKey("max_total", "needs exactly one period: make a view for each")
	}
}

func parsePresence(s *section, v *View) {
	parseMember(s, v)
	s.requireKey("ttl", "how long a member stays online after an event, such as ttl: 60s")
	v.TTL = s.readDuration("ttl", time.Minute)
	v.Resolution = s.readDuration("resolution", v.TTL/10).Truncate(time.Microsecond)
	v.Leave = parseFilters(s, "leave")
	v.Device = s.readText("device", "")
	v.History = parseHistory(s)
	if v.Resolution > v.TTL {
		s.failKey("resolution", "is longer than ttl: a tenth of ttl is usual")
	}
}

func parseDistinct(s *section, v *View) {
	parseMember(s, v)
	v.Tolerance = s.readFraction("tolerance", 0.02, 0.005, 0.5)
	v.Periods = []Period{Hour, Day, Month}
	parseLifetimes(s, v)
}

func parseRecent(s *section, v *View) {
	v.Size = s.readInteger("size", 0, 1, maxRecentSize)
	v.Within = s.readDuration("within", 0)
	v.Fields = s.readList("fields")
	if v.Fields == nil && s.hasKey("for_each") {
		v.Fields = []string{event.ItemField}
	}
	if v.Within == 0 {
		s.requireKey("size", "size: 100, within: 1h, or both")
	}
}

func parseSet(s *section, v *View) {
	parseMember(s, v)
	parsePeriods(s, v, Hour)
	s.requireKey("max_members", "a bound such as max_members: 1000000, or use kind: distinct for a count without one")
	v.MaxMembers = s.readInteger("max_members", 0, 1, event.MaxUnits)
}

func parseSeen(s *section, v *View) {
	parseMember(s, v)
	s.requireKey("capacity", "the number of members to size the filter for, such as capacity: 1000000")
	v.Capacity = s.readInteger("capacity", 0, 1, maxSeenCapacity)
	v.FalsePositiveRate = s.readFraction("false_positive_rate", 0.001, 1e-9, 0.5)
}

func parseProfile(s *section, v *View) {
	parseMember(s, v)
	s.requireKey("fields", "the fields to keep, such as fields: [name, country]")
	v.Fields = s.readList("fields")
}

func parseDue(s *section, v *View) {
	parseMember(s, v)
	s.requireKey("at", "the field that holds the due time")
	v.At = s.readText("at", "")
	v.Cancel = parseFilters(s, "cancel")
	v.MaxMembers = s.readInteger("max_members", 0, 1, event.MaxUnits)
}

func parseMember(s *section, v *View) {
	s.requireKey("member", "the field that names the member, such as member: user")
	fields := s.readList("member")
	if len(fields) == 1 {
		v.Member = fields[0]
	} else {
		v.MemberParts = fields
	}
}

func parseLifetimes(s *section, v *View) {
	finitePeriods := slices.DeleteFunc(slices.Clone(v.Periods), func(p Period) bool { return p == All })
	for _, key := range []string{"keep", "close_after"} {
		if s.hasKey(key) && len(finitePeriods) == 0 {
			s.failKey(key, "has no effect, as the period all never ends: add periods: [day] or the like")
		}
	}
	v.CloseAfter = readScalar(s, "close_after", nil, func(text string) (*time.Duration, error) {
		d, err := ParseDuration(text)
		return &d, err
	})

	node := s.readNode("keep")
	if node == nil {
		return
	}
	v.Keep = map[Period]time.Duration{}
	if node.Kind != yaml.MappingNode {
		for _, period := range finitePeriods {
			v.Keep[period] = readScalar(s, "keep", 0, parseKeep)
		}
		return
	}
	keep := s.readSection("keep")
	defer keep.refuseUnknownKeys()
	for _, period := range finitePeriods {
		if keep.hasKey(period.String()) {
			v.Keep[period] = readScalar(keep, period.String(), 0, parseKeep)
		}
	}
}
