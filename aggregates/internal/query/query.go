// Package query is what the reads of all kinds share: the query, the metadata
// of a result, and the selection of periods, ranges and groups.
package query

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema/event"
)

// Limits on one read.
const (
	MaxLimit = 10_000 // rows in a page, and members in Among
	MaxSteps = 10_000 // points in a series
)

// Query says what to read. Each read uses the fields that concern it. Times and scores
// are text, as a person types them, because only the view knows its time zone and its decimals.
type Query struct {
	View   string
	Member string
	Period string   // all, minute, hour, day, week, month, year or a custom period
	At     []string // a period's label, a time in the period, or "previous"; only Overlap takes two
	Groups []string // only Distinct and Overlap take several
	Limit  int      // 0: the read's default
	Offset int

	Among    []string // Top, Online: only these members
	With     string   // boards: a profile view whose fields join each entry
	Min, Max string   // Range: inclusive; either may be empty
	From, To string   // Distinct, Count, Retention: To is exclusive
	Last     string   // Count: a duration such as 5m
	Step     string   // Distinct, Online: the period of each point in the series
	Trailing string   // Distinct: a duration such as 7d; each point in the series covers so long, up to its end
	Search   string   // Groups: only those that contain this text, in any letter case
	Before   string   // Due
	Confirm  string   // Seen: a set view that can turn "probably" into "yes" or "no"
	Reason   string   // Rejected: only events with this reason

	Compare string   // Top, Rank, Around, Range: "previous" adds each member's rank and score in the period before
	Views   []string // Ranks: only these leaderboards

	// MaxSteps lowers the limit on the periods of a range or a series, and on the boards of Ranks. 0: the constant.
	MaxSteps int
}

// Errors that a caller can distinguish with errors.Is, beside usage.Err.
var (
	ErrNoView   = errors.New("no such view")
	ErrNoMember = errors.New("no such member")
	// ErrWrongKind is a usage error.
	ErrWrongKind = errors.New("the view is of another kind")
)

func newError(class error, format string, args ...any) error {
	return usage.Classify(class, fmt.Errorf(format, args...))
}

func validate(q Query) error {
	switch {
	case q.Limit < 0 || q.Limit > MaxLimit:
		return usage.Errorf("the limit must be from 1 to %d: page through more with an offset", MaxLimit)
	case q.Offset < 0 || q.Offset > event.MaxUnits/1000:
		return usage.Errorf("the offset %d is out of range", q.Offset)
	case len(q.Among) > MaxLimit:
		return usage.Errorf("among takes up to %d members", MaxLimit)
	}
	return nil
}

// GetMaxSteps returns the most periods or boards that the query may read.
func (q Query) GetMaxSteps() int {
	if q.MaxSteps > 0 {
		return min(q.MaxSteps, MaxSteps)
	}
	return MaxSteps
}

// GetPage returns up to limit of rows, from offset.
func GetPage[T any](rows []T, offset, limit int) []T {
	rows = rows[min(offset, len(rows)):]
	return rows[:max(0, min(limit, len(rows)))]
}

// SortUnique returns the different names, in order.
func SortUnique(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
