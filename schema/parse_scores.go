package schema

import (
	"fmt"
	"slices"
	"time"

	"github.com/tallyline/tallyline/schema/event"
)

const (
	// RollingPeriodName is the period that results give for every rolling board.
	RollingPeriodName = "rolling"
	// MaxTiebreakKeys is the most keys that a leaderboard's tiebreak may list.
	MaxTiebreakKeys = 8
	// maxRollingSteps is the most steps in a rolling window. A member's cell has a part for each.
	maxRollingSteps = 10_080
	// A default step is at most this fraction of its window.
	minDefaultStepCount = 12
)

var defaultRollingSteps = []time.Duration{
	time.Second, 5 * time.Second, time.Minute, 5 * time.Minute, time.Hour, dayLength,
}

// SortKey is a field that orders the members whose scores are equal.
type SortKey struct {
	Value string `json:"value"`
	Order string `json:"order"`
}

// parseScoreOptions reads the keys that add to a leaderboard's one number for each member and board.
func parseScoreOptions(s *section, v *View) {
	v.MinEvents = s.readInteger("min_events", 0, 1, event.MaxUnits)
	v.Fields = s.readList("fields")
	parseTiebreak(s, v)
	if s.hasKey("overall") {
		v.Overall = s.readChoice("overall", CombineSum, CombineMax, CombineMin)
		if s.values["by"] == nil {
			s.failKey("overall", "combines a member's scores in several groups: add by, or remove overall")
		}
	}
	parseRolling(s, v)
}

func parseTiebreak(s *section, v *View) {
	node := s.readNode("tiebreak")
	if node == nil {
		return
	}
	for _, item := range listItems(node) {
		entry := openSection(s.firstError, s.joinPath("tiebreak"), item)
		entry.requireKey("value", "the field to sort by, as in tiebreak: [{value: ms, order: asc}]")
		key := SortKey{Value: entry.readText("value", ""), Order: entry.readChoice("order", OrderDesc, OrderAsc)}
		entry.refuseUnknownKeys()
		if slices.ContainsFunc(v.Tiebreak, func(other SortKey) bool { return other.Value == key.Value }) {
			entry.failKey("value", "lists %q twice: remove one", key.Value)
		}
		v.Tiebreak = append(v.Tiebreak, key)
	}
	if len(v.Tiebreak) == 0 || len(v.Tiebreak) > MaxTiebreakKeys {
		s.failKey("tiebreak", "lists %d keys: give from 1 to %d", len(v.Tiebreak), MaxTiebreakKeys)
	}
}

func parseRolling(s *section, v *View) {
	lengths, step := s.readList("rolling"), s.readDuration("rolling_step", 0)
	if lengths == nil {
		if step != 0 {
			s.failKey("rolling_step", "has no effect without rolling: add a window, such as rolling: 24h")
		}
		return
	}
	if step%time.Second != 0 {
		s.failKey("rolling_step", "must be a whole number of seconds")
		return
	}
	for _, text := range lengths {
		period, err := parseRollingPeriod(text, step)
		if err != nil {
			s.failKey("rolling", "%v", err)
		} else if slices.Contains(v.Rolling, period) {
			s.failKey("rolling", "lists the length %s twice: remove one", text)
		}
		v.Rolling = append(v.Rolling, period)
	}
	for _, key := range []string{"max_total", "max_members"} {
		if s.values[key] != nil {
			s.failKey(key, "cannot bound a rolling board, whose scores and members change without events: "+
				"use periods, or move rolling to a view of its own")
		}
	}
	if s.values["periods"] == nil {
		v.Periods = nil
	}
}

// parseRollingPeriod returns the window of the length text. A step of 0 selects the default.
func parseRollingPeriod(text string, step time.Duration) (Period, error) {
	length, err := ParseDuration(text)
	if err != nil {
		return Period{}, err
	}
	if length == 0 || length%time.Second != 0 {
		return Period{}, fmt.Errorf("%q must be a whole number of seconds, above zero", text)
	}
	if step == 0 {
		step = defaultRollingSteps[0]
		for _, candidate := range defaultRollingSteps {
			if candidate <= length/minDefaultStepCount {
				step = candidate
			}
		}
	}
	switch {
	case step > length:
		return Period{}, fmt.Errorf("%s is shorter than rolling_step, %s: lower rolling_step", text, FormatDuration(step))
	case length/step > maxRollingSteps:
		return Period{}, fmt.Errorf("%s has %d steps of %s, and the maximum is %d: raise rolling_step",
			text, length/step, FormatDuration(step), maxRollingSteps)
	}
	return NewRollingPeriod(length, step), nil
}

// ListRollingLengths returns the length of each of the view's rolling windows, such as 24h.
func (v View) ListRollingLengths() (lengths []string) {
	for _, period := range v.Rolling {
		length, _ := period.GetRolling()
		lengths = append(lengths, FormatDuration(length))
	}
	return lengths
}
