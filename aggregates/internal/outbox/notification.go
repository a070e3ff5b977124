// Package outbox holds notifications in Redis, from the commit that decides on them until the relay has stored them.
//
// Each notification has a Position that depends only on the streams. A rule's outbox is sorted by it, and the rule's
// progress says up to which Position no entry will be added or removed. So one Position, kept outside Redis, separates
// what is stored from what is not, whatever batches a replay uses.
package outbox

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Notification is the JSON of one message. docs/notifications.md describes the fields.
type Notification struct {
	ID      string    `json:"id"`
	Rule    string    `json:"rule"`
	Trigger string    `json:"trigger"`
	View    string    `json:"view"`
	Time    time.Time `json:"time"`
	Group   string    `json:"group,omitempty"`

	Period string    `json:"period,omitempty"`
	Label  string    `json:"label,omitempty"`
	Start  time.Time `json:"start,omitzero"`
	End    time.Time `json:"end,omitzero"`

	Member    string         `json:"member,omitempty"`
	Threshold *event.Decimal `json:"threshold,omitempty"`
	Score     *event.Decimal `json:"score,omitempty"`
	At        time.Time      `json:"at,omitzero"`

	Summary
	Entered []string `json:"entered,omitzero"`
	Left    []string `json:"left,omitzero"`
}

// Summary is the content of one board. A board with no data has the zero value.
type Summary struct {
	Total       *event.Decimal    `json:"total,omitempty"`
	Entries     []json.RawMessage `json:"entries,omitzero"`
	IsTruncated bool              `json:"truncated,omitempty"`

	IsApproximate bool    `json:"approximate,omitempty"`
	Estimate      *uint64 `json:"estimate,omitempty"`
	Low           *uint64 `json:"low,omitempty"`
	High          *uint64 `json:"high,omitempty"`
}

// HasData reports whether the board has any.
func (s *Summary) HasData() bool { return s.Total != nil || s.Estimate != nil }

// Rule is a notification rule with its view.
type Rule struct {
	View       *engine.View
	Definition schema.Rule
}

// NewNotification returns a notification of the rule at timestamp, about one group.
// Its ID is a hash of the rule's identity, the group and idParts.
func (r Rule) NewNotification(timestamp int64, group string, idParts ...any) *Notification {
	identity := fmt.Appendf(nil, "%q%q", r.View.Definition.IdentifyRule(r.Definition), group)
	for _, part := range idParts {
		identity = fmt.Appendf(identity, "%#v,", part)
	}
	return &Notification{
		ID:      fmt.Sprintf("%x", xxh3.Hash128(identity).Bytes()),
		Rule:    r.Definition.Name,
		Trigger: r.Definition.Trigger,
		View:    r.View.Definition.Name,
		Time:    r.View.Calendar.ToTime(timestamp),
		Group:   group,
	}
}

// SetWindow sets the fields of n that describe window.
func (r Rule) SetWindow(n *Notification, window calendar.Window) {
	n.Period = window.Period.String()
	n.Label = r.View.Calendar.FormatLabel(window)
	if window.Period != schema.All {
		n.Start = r.View.Calendar.ToTime(window.Start)
		n.End = r.View.Calendar.ToTime(window.End)
	}
}
