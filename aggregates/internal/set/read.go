package set

import (
	"context"
	"reflect"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const defaultMemberLimit = 100

// MemberList is the result of Members and Overlap.
type MemberList struct {
	query.Meta
	Count    int64    `json:"count"`
	Members  []string `json:"members"`
	Complete bool     `json:"complete"` // false once max_members has rejected a member
}

// openBoard returns the key of a board's members, and queues a read that clears isComplete if the board is partial.
func openBoard(qc *query.Context, board store.Board, isComplete *bool) string {
	qc.Reads.Bytes(qc.GetKey(board, store.Partial), 0, func([]byte) error {
		*isComplete = false
		qc.AddNote("%s has refused members at max_members, so this may be short", qc.Definition.Name)
		return nil
	})
	return qc.GetKey(board, store.Ranks)
}

// ReadMembers lists a set in order of name. With a member, it lists only that one, or returns ErrNoMember.
func ReadMembers(ctx context.Context, source query.Source, q query.Query) (*MemberList, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *MemberList) error {
		board, err := qc.SelectBoard()
		if err != nil {
			return err
		}
		list.Members = []string{}
		list.Complete = true
		key := openBoard(qc, board, &list.Complete)
		if q.Member != "" {
			qc.Reads.Score(key, q.Member, func(int64) { list.Members = []string{q.Member} })
		} else {
			qc.Reads.Range(key, q.Offset, qc.GetLimit(defaultMemberLimit), false, func(row store.Scored) {
				list.Members = append(list.Members, row.Member)
			})
		}
		list.Count = qc.Reads.FetchMemberCount(key)
		if list.Count == 0 {
			qc.NoteLatestPeriod(board.Period, board.Group)
		}
		if q.Member != "" && len(list.Members) == 0 {
			return qc.NewNoMemberError()
		}
		return nil
	})
}

// ReadOverlap returns the members who are in a set at both of two times, or in both of two groups.
func ReadOverlap(ctx context.Context, source query.Source, q query.Query) (*MemberList, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *MemberList) error {
		if max(len(q.At), len(q.Groups)) != 2 {
			return usage.Errorf("an overlap needs two times or two groups")
		}
		list.Complete = true
		var keys [2]string
		var sizes [2]int64
		for side := range keys {
			window, err := qc.SelectWindow(selectSide(q.At, side))
			if err != nil {
				return err
			}
			group, err := qc.SelectGroup(selectSide(q.Groups, side))
			if err != nil {
				return err
			}
			list.Period = window.Period.String()
			keys[side] = openBoard(qc, qc.GetVisibleBoard(window, group), &list.Complete)
			qc.Reads.MemberCount(keys[side], func(count int64) { sizes[side] = count })
		}
		if err := qc.Reads.Fetch(); err != nil {
			return err
		}
		if sizes[1] < sizes[0] { // the cost follows the first set's size
			slices.Reverse(keys[:])
		}
		count, members, err := qc.View.Keyspace.Intersect(ctx, keys[0], keys[1], q.Offset+qc.GetLimit(defaultMemberLimit))
		list.Count = count
		list.Members = query.GetPage(members, q.Offset, query.MaxLimit)
		return err
	})
}

// selectSide returns one of two values, or else the values that both sides share.
func selectSide(values []string, side int) []string {
	if len(values) == 2 {
		return values[side : side+1]
	}
	return values
}

// Membership is whether any board of a set has a member.
type Membership struct {
	query.Meta
	Found bool
	// IsExhaustive means that the set has every member of the events that another view accepts.
	IsExhaustive bool
	Now          int64
}

// FindMember looks for the query's member in every board that a set still has for the query's group.
// other is the view whose events IsExhaustive refers to.
func FindMember(ctx context.Context, source query.Source, q query.Query, other *schema.View) (*Membership, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, membership *Membership) error {
		group, err := qc.SelectJoinedGroup(q.Groups)
		if err != nil {
			return err
		}
		longest := slices.MaxFunc(qc.View.Periods, schema.Period.Compare)
		allTime := calendar.Window{Period: longest, Start: calendar.MinTimestamp, End: calendar.MaxTimestamp}
		windows := qc.FetchWindows(allTime, group, query.MaxSteps)
		_, expires := qc.Definition.Keep[longest]
		keepsAll := !expires && qc.Definition.CloseAfter == nil && qc.Definition.MaxGroups == 0
		hasAll := len(windows) <= query.MaxSteps && qc.Meta.CompleteFrom == nil && qc.Meta.AsOf != nil
		membership.IsExhaustive = keepsAll && hasAll && acceptsEventsOf(qc.Definition, other)
		membership.Now = qc.Now
		for _, window := range windows {
			key := openBoard(qc, engine.IdentifyBoard(window, group), &membership.IsExhaustive)
			qc.Reads.Score(key, q.Member, func(int64) { membership.Found = true })
		}
		return nil
	})
}

// acceptsEventsOf reports whether definition gives every event of other the same member and group.
func acceptsEventsOf(definition, other *schema.View) bool {
	return slices.Equal(definition.MemberFields(), other.MemberFields()) && slices.Equal(definition.By, other.By) &&
		definition.ForEach == other.ForEach &&
		(definition.Where == nil || reflect.DeepEqual(definition.Where, other.Where))
}
