package calendar

import "github.com/tallyline/tallyline/schema"

// Rolling is the steps of a rolling period. Step n starts n steps after 1970 in UTC, so all have the same length.
type Rolling struct{ Length, Step int64 }

// NewRolling returns the steps of period, or the zero value if it is not rolling.
func NewRolling(period schema.Period) Rolling {
	length, step := period.GetRolling()
	return Rolling{Length: length.Microseconds(), Step: step.Microseconds()}
}

// FindStep returns the number of the step that contains timestamp.
func (r Rolling) FindStep(timestamp int64) int64 { return RoundDown(timestamp, r.Step) / r.Step }

// FindFirstStep returns the oldest step that is in the window at now.
func (r Rolling) FindFirstStep(now int64) int64 { return r.FindStep(now - r.Length) }

// GetStart returns when a step starts.
func (r Rolling) GetStart(step int64) int64 { return step * r.Step }

// GetExpiry returns when a step leaves the window.
func (r Rolling) GetExpiry(step int64) int64 { return r.GetStart(step+1) + r.Length }
