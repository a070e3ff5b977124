package aggregates

import (
	"context"
	"maps"

	"github.com/tallyline/tallyline/aggregates/internal/profile"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/seen"
	"github.com/tallyline/tallyline/aggregates/internal/set"
	"github.com/tallyline/tallyline/schema"
)

// This file holds the reads that combine views of two kinds, because no kind imports another.

func (r *Reader) readRanking(
	ctx context.Context, q Query, read func(context.Context, query.Source, Query) (*Ranking, error),
) (*Ranking, error) {
	ranking, err := read(ctx, r.source, q)
	if err != nil {
		return nil, err
	}
	if err := r.joinProfiles(ctx, q, ranking.Entries); err != nil {
		return nil, err
	}
	return ranking, nil
}

// joinProfiles adds to the entries' Fields those of the query's With view, if it has one.
func (r *Reader) joinProfiles(ctx context.Context, q Query, entries []Entry) error {
	if q.With == "" {
		return nil
	}
	members := make([]string, len(entries))
	for i, entry := range entries {
		members[i] = entry.Member
	}
	fields, err := profile.ReadFields(ctx, r.source, q.With, q.Groups, members)
	for i := range fields {
		if fields[i] != nil {
			maps.Copy(fields[i], entries[i].Fields) // the leaderboard's own fields take precedence
			entries[i].Fields = fields[i]
		}
	}
	return err
}

// confirmMembership makes a filter's "probably" exact where the query's Confirm view, if it has one, can.
func (r *Reader) confirmMembership(ctx context.Context, q Query, filter *schema.View, result *MembershipResult) error {
	if q.Confirm == "" {
		return nil
	}
	exact, err := set.FindMember(ctx, r.source, Query{View: q.Confirm, Member: q.Member, Groups: q.Groups}, filter)
	if err != nil || result.Answer == seen.AnswerNo {
		return err
	}
	switch {
	case exact.Found:
		result.Answer = seen.AnswerYes
		result.Approximate = false
	case exact.IsExhaustive:
		result.Answer = seen.AnswerNo
		result.Approximate = false
		if result.AsOf != nil && exact.AsOf.Before(*result.AsOf) {
			query.SetAsOf(&result.Meta, exact.AsOf.UnixMicro(), exact.Now)
		}
	default:
		query.AddNote(&result.Meta, "%s does not hold every member, so it cannot rule this one out", q.Confirm)
	}
	return nil
}
