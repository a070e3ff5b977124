package engine

import (
	"errors"
	"math"
	"slices"

	"github.com/tallyline/tallyline/schema/event"
)

// NoBoard is the Board of an item that the current period does not accept.
const NoBoard = math.MaxUint32

// NoTotal is the Total of an item that no cap has examined. A capped total is never negative.
const NoTotal = -1

// Item is an event as one view sees it. Member, Group and Detail are indexes in the scope's names.
type Item struct {
	Event     *event.Event
	Rejection *Rejection // the first one, or nil

	Time       int64 // selects the item's windows
	Received   int64 // the stream's timestamp
	Stamp      int64 // the ordering timestamp: of two items, the one with the higher Stamp is later
	MemberHash uint64
	Value      event.Quantity
	Total      int64 // under max_total, the member's total after the event

	Row    uint32 // the event's index in the columns
	Member uint32
	Group  uint32
	Detail uint32 // a second name that the kind reads, such as a device
	Board  uint32

	Ends     bool // it is a leave or a cancel
	Replaces bool // it is an operator's correction
	Expired  bool // it counts as applied, but is too old for the view to store
	applied  bool // some period accepted it
}

// Reject records that the current period, or in Prepare the whole view, does not accept the item.
func (it *Item) Reject(rejection *Rejection) {
	it.Board = NoBoard
	if it.Rejection == nil {
		it.Rejection = rejection
	}
}

// Target is the member, the group and the time by which an item selects its boards.
type Target struct {
	Member, Group string
	Time          int64
}

// ListTargets returns up to limit different targets of an event's items, in order. It leaves out the items that their
// content makes the view reject, and replaces the batch and the dictionary of the aggregator's Columns.
func (a *Aggregator) ListTargets(e *event.Event, limit int) (targets []Target) {
	items := a.selectItemsOf(e)
	names := a.columns.dictionary.Snapshot()
	for _, it := range items {
		target := Target{Member: names.Get(it.Member), Group: names.Get(it.Group), Time: it.Time}
		if it.Rejection == nil && len(targets) < limit && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

// Reason is why a view rejects an accepted event. Its numbers are stored in limit decisions.
type Reason uint8

// The reasons. Applied stands for no rejection.
const (
	Applied Reason = iota
	Missing
	BadValue
	Overflow
	Late
	OverCap
	OverSize
	Retracted
	reasonCount
)

// String returns the name under which the reason is counted.
func (r Reason) String() string {
	return [reasonCount]string{
		"applied", "missing", "bad_value", "overflow", "late", "over_cap", "over_size", "retracted",
	}[r]
}

// Rejection is a reason and its cause.
type Rejection struct {
	Reason Reason
	Cause  error // nil for Missing and Retracted, which are counted and not listed
}

// MissingField rejects an event that lacks a field that the view needs.
var MissingField = &Rejection{Reason: Missing}

// RejectField returns the rejection for an error in reading a field.
func RejectField(field string, err error) *Rejection {
	switch {
	case errors.Is(err, event.ErrMissing):
		return MissingField
	case errors.Is(err, event.ErrOverflow):
		return &Rejection{Reason: Overflow, Cause: event.FieldError{Field: field, Err: err}}
	default:
		return &Rejection{Reason: BadValue, Cause: event.FieldError{Field: field, Err: err}}
	}
}

// ViewCounts counts what a view made of the accepted events that pass its
// filter. An event that one period accepts and another rejects is in two counts.
type ViewCounts struct {
	Applied  int64 `json:"applied"`
	Missing  int64 `json:"missing"`
	BadValue int64 `json:"bad_value"`
	Overflow int64 `json:"overflow"`
	Late     int64 `json:"late"`
	OverCap  int64 `json:"over_cap"`
	OverSize int64 `json:"over_size"`
}

// NewViewCounts collects the count of each reason.
func NewViewCounts(getCount func(Reason) int64) ViewCounts {
	return ViewCounts{
		Applied:  getCount(Applied),
		Missing:  getCount(Missing),
		BadValue: getCount(BadValue),
		Overflow: getCount(Overflow),
		Late:     getCount(Late),
		OverCap:  getCount(OverCap),
		OverSize: getCount(OverSize),
	}
}
