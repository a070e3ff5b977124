// Package receipt defines the reply to a submit request, for the worker that sends it and the clients that read it.
package receipt

import "github.com/tallyline/tallyline/schema/event"

// RankHeader is the header of a submit request that names the leaderboards whose ranks the receipt must have.
const RankHeader = "Tally-Rank"

// Receipt is the reply to a submit request.
type Receipt struct {
	Outcome string                    `json:"outcome,omitempty"`
	Detail  string                    `json:"detail,omitempty"`
	Views   map[string]*LimitDecision `json:"views"`          // those that have max_total, or rejected the event
	Ranks   []Rank                    `json:"ranks,omitzero"` // nil unless the request named a leaderboard
	// Error means that the request failed. The event may be stored: send it again with the same id.
	Error string `json:"error,omitempty"`
}

// LimitDecision is a view's answer to a submitted event.
type LimitDecision struct {
	Applied   bool           `json:"applied"`
	Reason    string         `json:"reason,omitempty"`
	Limit     string         `json:"limit,omitempty"` // for over_size: max_members or max_groups
	Total     *event.Decimal `json:"total,omitempty"`
	Remaining *event.Decimal `json:"remaining,omitempty"`
}

// Rank is the position of an event's member on one board, read after the event was committed.
type Rank struct {
	View   string        `json:"view"`
	Period string        `json:"period"`
	Label  string        `json:"label,omitempty"` // of the period, such as 2026-03-09
	Group  string        `json:"group"`           // empty on a board that has none
	Member string        `json:"member"`
	Rank   int64         `json:"rank"`
	Score  event.Decimal `json:"score"`
	Total  int64         `json:"total"` // the number of members on the board
}
