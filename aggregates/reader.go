// Package aggregates reads Tallyline's views from Redis. Reader is what the `query` program and the HTTP API use.
package aggregates

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/aggregates/internal/counter"
	"github.com/tallyline/tallyline/aggregates/internal/distinct"
	"github.com/tallyline/tallyline/aggregates/internal/due"
	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/namespace"
	"github.com/tallyline/tallyline/aggregates/internal/presence"
	"github.com/tallyline/tallyline/aggregates/internal/profile"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/recent"
	"github.com/tallyline/tallyline/aggregates/internal/seen"
	"github.com/tallyline/tallyline/aggregates/internal/set"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

const maxWaitDelay = 25 * time.Millisecond

// Reader answers queries from Redis alone: the views' definitions are stored there too. It is safe for concurrent use.
type Reader struct{ source query.Source }

// NewReader returns a reader of one namespace. It makes no call to Redis.
func NewReader(client redis.UniversalClient, namespace string) *Reader {
	return &Reader{source: kinds.NewSource(store.New(client, namespace))}
}

// Top returns a page of a leaderboard, or the ranking among some of its members.
// For a counter, distinct, presence or set view that has groups, it ranks the groups by size.
func (r *Reader) Top(ctx context.Context, q Query) (*Ranking, error) {
	return r.readRanking(ctx, q, readTop)
}

// Around returns the rows of a leaderboard around a member.
func (r *Reader) Around(ctx context.Context, q Query) (*Ranking, error) {
	return r.readRanking(ctx, q, leaderboard.ReadAround)
}

// Range returns the members of a leaderboard with scores from Min to Max.
func (r *Reader) Range(ctx context.Context, q Query) (*Ranking, error) {
	return r.readRanking(ctx, q, leaderboard.ReadRange)
}

// Rank returns one member's rank, score and percentile.
func (r *Reader) Rank(ctx context.Context, q Query) (*MemberRank, error) {
	rank, err := leaderboard.ReadRank(ctx, r.source, q)
	if err != nil {
		return nil, err
	}
	entries := []Entry{rank.Entry}
	if err := r.joinProfiles(ctx, q, entries); err != nil {
		return nil, err
	}
	rank.Entry = entries[0]
	return rank, nil
}

// Ranks returns one member's rank on each board of the query's Views, or else of all leaderboards.
func (r *Reader) Ranks(ctx context.Context, q Query) (*RankList, error) {
	return leaderboard.ReadRanks(ctx, r.source, q)
}

// Online returns who is online, most recently seen first. With a range, it adds the peak and the series of that range.
func (r *Reader) Online(ctx context.Context, q Query) (*OnlineList, error) {
	return presence.ReadOnline(ctx, r.source, q)
}

// IsOnline says whether one member is online.
func (r *Reader) IsOnline(ctx context.Context, q Query) (*Presence, error) {
	return presence.ReadPresence(ctx, r.source, q)
}

// Distinct estimates how many members were seen in a period or a range, in the given groups together, or in all.
func (r *Reader) Distinct(ctx context.Context, q Query) (*Estimate, error) {
	return distinct.ReadEstimate(ctx, r.source, q)
}

// Count returns a counter's total for a period, or for each period in a range.
func (r *Reader) Count(ctx context.Context, q Query) (*Count, error) {
	return counter.ReadCount(ctx, r.source, q)
}

// Recent returns the newest events, newest first.
func (r *Reader) Recent(ctx context.Context, q Query) (*RecentEventList, error) {
	return recent.ReadEvents(ctx, r.source, q)
}

// Members lists a set in order of name. With a member, it lists only that one, or returns ErrNoMember.
func (r *Reader) Members(ctx context.Context, q Query) (*MemberList, error) {
	return set.ReadMembers(ctx, r.source, q)
}

// Overlap returns the members who are in a set at both of two times, or in both of two groups.
func (r *Reader) Overlap(ctx context.Context, q Query) (*MemberList, error) {
	return set.ReadOverlap(ctx, r.source, q)
}

// Retention groups a set's members by the period in which they are first seen
// within a range, and counts how many of each cohort come back in each later period.
func (r *Reader) Retention(ctx context.Context, q Query) (*Retention, error) {
	return set.ReadRetention(ctx, r.source, q)
}

// Seen says whether a member was ever added: "no", or "probably".
// With Confirm, an exact set turns "probably" into "yes" or "no" where it can.
func (r *Reader) Seen(ctx context.Context, q Query) (*MembershipResult, error) {
	return seen.ReadMembership(ctx, r.source, q, func(filter *schema.View, result *MembershipResult) error {
		return r.confirmMembership(ctx, q, filter, result)
	})
}

// Profile returns a member's latest value of each field.
func (r *Reader) Profile(ctx context.Context, q Query) (*Profile, error) {
	return profile.ReadProfile(ctx, r.source, q)
}

// Due lists members by due time, soonest first: all, or those due before a time.
func (r *Reader) Due(ctx context.Context, q Query) (*DueList, error) {
	return due.ReadDue(ctx, r.source, q)
}

// Groups lists a view's groups that have data, or those of them that contain Search.
func (r *Reader) Groups(ctx context.Context, q Query) (*GroupList, error) {
	return query.ReadGroups(ctx, r.source, q)
}

// Views lists the views that can be read.
func (r *Reader) Views(ctx context.Context, q Query) (*ViewList, error) {
	return namespace.ReadViews(ctx, r.source, q)
}

// Bans lists the hidden members, of one view or of all.
func (r *Reader) Bans(ctx context.Context, q Query) (*BanList, error) {
	return namespace.ReadBans(ctx, r.source, q)
}

// Status reports the lag, and what became of the events.
func (r *Reader) Status(ctx context.Context, q Query) (*Status, error) {
	return namespace.ReadStatus(ctx, r.source, q)
}

// Rejected lists the newest events that were not accepted, or that a view rejected. With a view, it lists only its own.
func (r *Reader) Rejected(ctx context.Context, q Query) (*RejectionList, error) {
	return namespace.ReadRejected(ctx, r.source, q)
}

// Now returns the time by the clock that AsOf follows, in microseconds.
func (r *Reader) Now(ctx context.Context) (int64, error) {
	snapshot, err := r.source.Store.ReadCatalog(ctx)
	return snapshot.Now, err
}

// IsCaughtUp reports whether every view has all that was published before since, a time from Now.
func (r *Reader) IsCaughtUp(ctx context.Context, since int64) (bool, error) {
	return namespace.IsCaughtUp(ctx, r.source, since)
}

// Wait returns once all that was published before the call is visible
// in every view. If no worker is running, it waits for one.
func (r *Reader) Wait(ctx context.Context) error {
	start, err := r.Now(ctx)
	if err != nil {
		return err
	}
	r.source.Store.NotifyWorkers(ctx)
	for delay := time.Millisecond; ; delay = min(delay+delay/2, maxWaitDelay) {
		if isCaughtUp, err := r.IsCaughtUp(ctx, start); isCaughtUp || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
	}
}
