package schema

import (
	"time"

	"github.com/tallyline/tallyline/schema/event"
)

// The kinds of view.
const (
	KindLeaderboard = "leaderboard"
	KindPresence    = "presence"
	KindDistinct    = "distinct"
	KindCounter     = "counter"
	KindRecent      = "recent"
	KindSet         = "set"
	KindSeen        = "seen"
	KindProfile     = "profile"
	KindDue         = "due"
)

// The values of a leaderboard's combine, order and ties, and of any view's clock.
const (
	CombineSum    = "sum"
	CombineMax    = "max"
	CombineMin    = "min"
	CombineLatest = "latest"
	CombineMean   = "mean"

	OrderDesc = "desc"
	OrderAsc  = "asc"

	TiesShared = "shared"
	TiesDense  = "dense"
	TiesFirst  = "first"

	ClockEvent    = "event"
	ClockReceived = "received"
)

// View is one view's definition. Its JSON is stored in Redis, where readers
// and other workers find it.
type View struct {
	Name      string        `json:"name"`
	Kind      string        `json:"kind"`
	Where     event.Filters `json:"where,omitempty"`
	ForEach   string        `json:"for_each,omitempty"`
	By        []string      `json:"by,omitempty"`
	MaxGroups int64         `json:"max_groups,omitempty"`
	Timezone  string        `json:"timezone"`
	Clock     string        `json:"clock"`

	Periods    []Period                 `json:"periods,omitempty"` // empty in kinds without periods
	Keep       map[Period]time.Duration `json:"keep,omitempty"`
	CloseAfter *time.Duration           `json:"close_after,omitempty"`
	// CustomPeriods is all those of the file, for reads to name. Only the ones in Periods affect what is stored.
	CustomPeriods []Period `json:"custom_periods,omitempty"`

	// At most one of Member and MemberParts is set; MemberFields returns either.
	Member      string   `json:"member,omitempty"`       // the only member field
	MemberParts []string `json:"member_parts,omitempty"` // the two or more fields of a composite member
	MaxMembers  int64    `json:"max_members,omitempty"`

	// leaderboard and counter
	Value    string `json:"value,omitempty"`
	Decimals int    `json:"decimals,omitempty"`
	Combine  string `json:"combine,omitempty"`
	Order    string `json:"order,omitempty"`
	Ties     string `json:"ties,omitempty"`
	MaxTotal *int64 `json:"max_total,omitempty"` // in units of the last decimal

	// leaderboard, which also has Fields
	MinEvents int64     `json:"min_events,omitempty"`
	Tiebreak  []SortKey `json:"tiebreak,omitempty"`
	Overall   string    `json:"overall,omitempty"`
	Rolling   []Period  `json:"rolling,omitempty"` // Periods is empty in a view that has only these

	// presence
	TTL        time.Duration `json:"ttl,omitempty"`
	Resolution time.Duration `json:"resolution,omitempty"`
	Leave      event.Filters `json:"leave,omitempty"`
	Device     string        `json:"device,omitempty"`
	History    *History      `json:"history,omitempty"`

	// distinct
	Tolerance float64 `json:"tolerance,omitempty"`

	// recent and profile
	Size   int64         `json:"size,omitempty"`
	Within time.Duration `json:"within,omitempty"`
	Fields []string      `json:"fields,omitempty"`

	// seen
	Capacity          int64   `json:"capacity,omitempty"`
	FalsePositiveRate float64 `json:"false_positive_rate,omitempty"`

	// due
	At     string        `json:"at,omitempty"`
	Cancel event.Filters `json:"cancel,omitempty"`

	// Rules is the entries of notifications that observe the view. They change none of its results.
	Rules []Rule `json:"rules,omitempty"`
}

// HasLimit reports whether max_total, max_members or max_groups is set, so that stored data can reject an event.
func (v View) HasLimit() bool { return v.MaxTotal != nil || v.MaxMembers > 0 || v.MaxGroups > 0 }

// MemberFields returns the fields that identify the member, in configured
// order. It returns nil for a kind that has no member.
func (v View) MemberFields() []string {
	if v.Member != "" {
		return []string{v.Member}
	}
	return v.MemberParts
}
