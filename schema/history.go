package schema

import "time"

// maxHistorySteps bounds the records that one group of a presence view keeps, and so the cost of reading them.
const maxHistorySteps = 1_000_000

// History is how a presence view keeps the number of members online over time.
type History struct {
	Step time.Duration `json:"step"` // divides 24 hours
	Keep time.Duration `json:"keep"`
}

// parseHistory returns nil if the view has no history.
func parseHistory(view *section) *History {
	if !view.hasKey("history") {
		return nil
	}
	s := view.readSection("history")
	defer s.refuseUnknownKeys()
	history := &History{Step: s.readDuration("step", time.Minute), Keep: readScalar(s, "keep", 30*dayLength, parseKeep)}
	switch {
	case history.Step%time.Second != 0 || dayLength%history.Step != 0:
		s.failKey("step", "must be whole seconds that divide 24h, such as 10s, 1m, 5m or 1h")
	case history.Keep < history.Step:
		s.failKey("keep", "is shorter than step")
	case history.Keep/history.Step > maxHistorySteps:
		s.failKey("step", "divides keep into more than %d steps: use a longer step or a shorter keep", maxHistorySteps)
	}
	return history
}
