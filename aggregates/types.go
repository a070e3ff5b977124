package aggregates

import (
	"github.com/tallyline/tallyline/aggregates/internal/counter"
	"github.com/tallyline/tallyline/aggregates/internal/distinct"
	"github.com/tallyline/tallyline/aggregates/internal/due"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/namespace"
	"github.com/tallyline/tallyline/aggregates/internal/presence"
	"github.com/tallyline/tallyline/aggregates/internal/profile"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/recent"
	"github.com/tallyline/tallyline/aggregates/internal/seen"
	"github.com/tallyline/tallyline/aggregates/internal/set"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema/event"
)

// Limits on one read.
const (
	MaxLimit = query.MaxLimit // rows in a page, and members in Among
	MaxSteps = query.MaxSteps // points in a series
)

// The states of a view.
const (
	StateLive       = namespace.StateLive
	StateFilling    = namespace.StateFilling    // new, and still reading the stream's history
	StateRebuilding = namespace.StateRebuilding // answering from the old generation while a new one fills
	StateBlocked    = namespace.StateBlocked    // the new generation needs `worker rebuild --accept-gap`
	StateParked     = namespace.StateParked     // left out of the configuration: kept, and not updated
)

// Errors that a caller can distinguish with errors.Is.
var (
	ErrUsage    = usage.Err         // the query does not fit the view
	ErrNoView   = query.ErrNoView   // also when no worker has ever run
	ErrNoMember = query.ErrNoMember // the view exists, and the member is not in it
)

// The query, and the parts that results share.
type (
	Query     = query.Query
	Meta      = query.Meta
	Fields    = query.Fields
	TimeRange = query.TimeRange
	Decimal   = event.Decimal
)

// The results of each kind's reads, and their rows.
type (
	Ranking    = leaderboard.Ranking
	MemberRank = leaderboard.MemberRank
	Entry      = leaderboard.Entry
	RankList   = leaderboard.RankList

	Count  = counter.Count
	Bucket = counter.Bucket

	OnlineList   = presence.OnlineList
	OnlineMember = presence.OnlineMember
	OnlineStep   = presence.Step
	Presence     = presence.Presence

	Estimate = distinct.Estimate
	Bounds   = distinct.Bounds
	Step     = distinct.Step

	RecentEventList = recent.EventList
	RecentEvent     = recent.Event

	MemberList = set.MemberList
	Retention  = set.Retention
	Cohort     = set.Cohort

	MembershipResult = seen.MembershipResult

	Profile = profile.Profile

	DueList   = due.DueList
	DueMember = due.DueMember
)

// The results of the reads that apply to any kind, and their rows.
type (
	GroupList = query.GroupList

	ViewList = namespace.ViewList
	ViewInfo = namespace.ViewInfo

	BanList = namespace.BanList
	Ban     = namespace.Ban

	Status      = namespace.Status
	ViewStatus  = namespace.ViewStatus
	EventCounts = namespace.EventCounts
	ViewCounts  = engine.ViewCounts

	RejectionList = namespace.RejectionList
	Rejection     = engine.RejectedEvent
)
