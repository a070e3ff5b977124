package presence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

const defaultOnlineLimit = 100

// OnlineMember is a member who is online.
type OnlineMember struct {
	Member   string    `json:"member"`
	LastSeen time.Time `json:"last_seen"`
}

// OnlineList is the result of Online. The most recently seen come first.
type OnlineList struct {
	query.Meta
	Count   int64          `json:"count"`
	Members []OnlineMember `json:"members"`

	// The history of the query's range, if it has one.
	Peak   *int64     `json:"peak,omitempty"`    // the most members online at once
	PeakAt *time.Time `json:"peak_at,omitempty"` // the first time at which so many were
	Mean   *float64   `json:"mean,omitempty"`    // weighted by time
	Series []Step     `json:"series,omitempty"`
}

// Presence is the result of IsOnline. LastSeen is known until the member's expired record is deleted.
type Presence struct {
	query.Meta
	Member   string     `json:"member"`
	Online   bool       `json:"online"`
	LastSeen *time.Time `json:"last_seen"`
}

// ReadOnline returns who is online, most recently seen first, and the history of the query's range if it has one.
func ReadOnline(ctx context.Context, source query.Source, q query.Query) (*OnlineList, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, list *OnlineList) error {
		board, err := qc.SelectBoard()
		if err != nil {
			return err
		}
		if qc.HasRange() || q.Step != "" {
			if err := addHistory(qc, list, board.Group); err != nil {
				return err
			}
		}
		key, maxOfflineScore := qc.GetKey(board, store.Ranks), newTiming(qc.Definition).getMaxOfflineScore(qc.Now)
		list.Members = []OnlineMember{}
		addIfOnline := func(member string, lastSeen int64) {
			if lastSeen > maxOfflineScore {
				list.Members = append(list.Members, OnlineMember{Member: member, LastSeen: qc.View.Calendar.ToTime(lastSeen)})
			}
		}
		among := query.SortUnique(q.Among)
		if len(among) > 0 {
			getMember := func(i int) string { return among[i] }
			qc.Reads.Scores(key, len(among), getMember, func(i int, lastSeen int64) { addIfOnline(among[i], lastSeen) })
		} else {
			qc.Reads.Count(key, maxOfflineScore+1, store.Highest, func(count int64) { list.Count = count })
			qc.Reads.Range(key, q.Offset, qc.GetLimit(defaultOnlineLimit), true, func(row store.Scored) {
				addIfOnline(row.Member, row.Score)
			})
		}
		if err := qc.Reads.Fetch(); err != nil {
			return err
		}
		slices.SortFunc(list.Members, func(a, b OnlineMember) int {
			return cmp.Or(b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.Member, b.Member))
		})
		if len(among) > 0 {
			list.Count = int64(len(list.Members))
			list.Members = query.GetPage(list.Members, q.Offset, qc.GetLimit(query.MaxLimit))
		}
		return nil
	})
}

// ReadPresence says whether one member is online.
func ReadPresence(ctx context.Context, source query.Source, q query.Query) (*Presence, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, presence *Presence) error {
		board, err := qc.SelectMemberBoard()
		if err != nil {
			return err
		}
		if qc.HasRange() || q.Step != "" {
			return usage.Errorf("a history counts all members, so a range cannot be combined with a member")
		}
		presence.Member = q.Member
		qc.Reads.Score(qc.GetKey(board, store.Ranks), q.Member, func(lastSeen int64) {
			presence.Online = lastSeen > newTiming(qc.Definition).getMaxOfflineScore(qc.Now)
			presence.LastSeen = new(qc.View.Calendar.ToTime(lastSeen))
		})
		return nil
	})
}
