package query

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A result whose AsOf is older than maxFreshAge gets a note.
const maxFreshAge = 10 * time.Second

// Meta is part of every result. A result's JSON is what `query --json` prints and what the HTTP API serves.
type Meta struct {
	View        string `json:"view,omitempty"`
	Group       string `json:"group,omitempty"`
	Approximate bool   `json:"approximate"`
	// AsOf is a time before which all that was published is in the result. It is nil until the view first catches up.
	AsOf *time.Time `json:"as_of"`
	// CompleteFrom is set when the stream lost events older than this before the view could count them.
	CompleteFrom *time.Time `json:"complete_from,omitempty"`

	Period string `json:"period,omitempty"` // all, day, ...
	Label  string `json:"label,omitempty"`  // 2026-03-09, 2026-W01, ...
	// Start and End bound the period, or the whole periods that cover a range. End is exclusive.
	// From and To have the same values. All four are nil for the period all.
	Start *time.Time `json:"start,omitempty"`
	End   *time.Time `json:"end,omitempty"`
	From  *time.Time `json:"from,omitempty"`
	To    *time.Time `json:"to,omitempty"`
	Final *bool      `json:"final,omitempty"` // set in views with periods: no more events can change it
	// Previous is the period or the range that a result with Compare is compared with.
	Previous *TimeRange `json:"previous,omitempty"`
	// Revision is set in a final result. It rises with each ban, unban, set, forget or retraction for the view.
	Revision *int64 `json:"revision,omitempty"`

	// Notes are for a person, such as that the result is stale, or which period has data.
	Notes []string `json:"notes,omitempty"`
}

// TimeRange includes Start and excludes End.
type TimeRange struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// GetMeta returns the part that all results share.
func (m *Meta) GetMeta() *Meta { return m }

// Fields holds the values of some of a member's fields, as they were sent.
type Fields map[string]json.RawMessage

// AddNote adds a note to meta, unless it has the same one.
func AddNote(meta *Meta, format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(meta.Notes, note) {
		meta.Notes = append(meta.Notes, note)
	}
}

// SetAsOf sets meta.AsOf, and adds a note if asOf is 0 or long before now.
func SetAsOf(meta *Meta, asOf, now int64) {
	meta.AsOf = ToOptionalTime(asOf)
	age := time.Duration(now-asOf) * time.Microsecond
	switch {
	case asOf == 0:
		AddNote(meta, "not complete yet: no worker has reached the end of the stream")
	case age > maxFreshAge:
		AddNote(meta, "this is as of %s, %v ago: what was published since may be missing",
			meta.AsOf.Format(time.RFC3339), age.Round(time.Second))
	}
}

// ToOptionalTime returns nil for 0, which in stored data means that the time is not set yet.
func ToOptionalTime(micros int64) *time.Time {
	if micros == 0 {
		return nil
	}
	return new(time.UnixMicro(micros).UTC())
}
