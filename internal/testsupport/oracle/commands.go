package oracle

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

// memberField is the field in which Forget looks for a member in recent events and in group names.
const memberField = "user"

// Action is the type of a Command.
type Action string

// The actions.
const (
	Ban     Action = "ban"
	Unban   Action = "unban"
	Forget  Action = "forget"
	Set     Action = "set"
	Retract Action = "retract"
)

// Command is an administrative command. It is applied between two messages.
type Command struct {
	Action Action
	Member string
	View   string   // empty means every view; Set requires one
	IDs    []uint64 // the events of a Retract

	// The board and the score of a Set.
	Group  string
	Period schema.Period
	At     int64 // microseconds
	Score  string
}

// Send executes the command in the product.
func (c Command) Send(ctx context.Context, client *admin.Client) (err error) {
	switch c.Action {
	case Ban:
		_, err = client.Ban(ctx, c.Member, c.View)
	case Unban:
		_, err = client.Unban(ctx, c.Member, c.View)
	case Forget:
		_, err = client.Forget(ctx, c.Member, c.View, memberField)
	case Retract:
		_, err = client.Retract(ctx, mapSlice(c.IDs, testevent.FormatID)...)
	default:
		query := aggregates.Query{View: c.View, Member: c.Member, Period: c.Period.String()}
		if c.Period != schema.All {
			query.At = []string{formatTime(c.At)}
		}
		if c.Group != "" {
			query.Groups = []string{c.Group}
		}
		_, err = client.Set(ctx, query, c.Score)
	}
	return err
}

// ApplyCommand applies the command to the model. received is when the stream stored the command, which matters only
// for a Set on a board that orders by time.
func (o *Oracle) ApplyCommand(command Command, received time.Time) {
	if command.Action == Retract {
		o.retractEvents(command.IDs)
		return
	}
	if o.KeepsHistory {
		o.history = append(o.history, historyEntry{command: &command, event: acceptedEvent{received: received.UnixMicro()}})
	}
	o.applyToViews(command, received)
}

func (o *Oracle) applyToViews(command Command, received time.Time) {
	for _, v := range o.views {
		if command.View != "" && command.View != v.config.Name {
			continue
		}
		for _, r := range v.rules {
			r.observeCommand(command)
		}
		l, isLeaderboard := v.model.(leaderboard)
		switch {
		case command.Action == Forget:
			v.forgetMember(command.Member)
		case isLeaderboard && command.Action == Ban:
			l.banned[command.Member] = true
		case isLeaderboard && command.Action == Unban:
			delete(l.banned, command.Member)
		case isLeaderboard && command.Action == Set:
			l.setScore(command, received.UnixMicro())
		}
	}
}

// setScore replaces a member's score, unless that would exceed max_groups or max_members.
func (l leaderboard) setScore(command Command, received int64) {
	if command.Period.IsRolling() {
		l.setRollingScore(command, received)
		return
	}
	key := boardKey{command.Group, findWindow(command.Period, command.At, l.view.zone)}
	value := l.scores.parseValue(command.Score)
	e := acceptedEvent{group: key.group, received: received}
	l.view.writeToGroup(e, l.view.getExpiry(key.window), func() rejectReason {
		members := l.scores.boards.getOrCreate(key)
		if !fitsMaxMembers(l.view, members, command.Member) {
			return overSize
		}
		members[command.Member] = correctScore(l.view.config, members[command.Member], value, received)
		return notRejected
	})
}

// forgetMember deletes the member, and the composite members and groups that have it as a part.
func (v *view) forgetMember(member string) {
	v.erasedOverflowCount += v.overflowCounts[member]
	delete(v.overflowCounts, member)
	if len(v.memberFields) > 0 || v.config.Kind == schema.KindRecent {
		v.model.deleteMember(member)
	}
	for composite := range v.compositesByUser[member] {
		v.model.deleteMember(composite)
	}
	if i := slices.Index(v.config.By, memberField); i >= 0 {
		namesMember := func(group string) bool { return strings.Split(group, "/")[i] == member }
		v.model.clearGroups(namesMember)
		maps.DeleteFunc(v.groupExpiries, func(group string, _ int64) bool { return namesMember(group) })
	}
}

// getExpectedCounts returns the view's counters, given the product's. A rebuild does not add up the
// events of a forgotten member, so it may count those that had overflowed as applied.
func (v *view) getExpectedCounts(actual aggregates.ViewCounts) aggregates.ViewCounts {
	expected := v.counts
	missedCount, surplusCount := expected.Overflow-actual.Overflow, actual.Applied-expected.Applied
	if 0 <= surplusCount && surplusCount <= missedCount && missedCount <= v.erasedOverflowCount {
		expected.Overflow = actual.Overflow
		expected.Applied = actual.Applied
	}
	return expected
}
