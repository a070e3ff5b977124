package leaderboard

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema/event"
)

// PlanCorrection returns the command that sets the score of the query's member on the board that the query selects.
// It returns a usage error if the workers would not apply that command.
func PlanCorrection(ctx context.Context, source query.Source, q query.Query, score string) (*engine.Command, error) {
	command := &engine.Command{Op: engine.OpSet, View: q.View, Member: q.Member, Score: score}
	_, err := query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, _ *query.Meta) error {
		window, err := qc.SelectWindow(q.At)
		if err != nil {
			return err
		}
		if err := validateScore(qc.View, score); err != nil {
			return err
		}
		if qc.IsExpired(window) {
			return usage.Errorf("%s is past keep in %s", qc.View.Calendar.FormatLabel(window), q.View)
		}
		command.Period = window.Period
		command.At = max(window.Start, min(qc.Now, window.End-1))
		command.Group, err = qc.SelectGroup(q.Groups)
		if err != nil {
			return err
		}
		if command.Group == "" && qc.Definition.Overall != "" {
			return usage.Errorf("the overall board of %s is computed from its groups: name the group to correct with --group",
				q.View)
		}
		return checkLimits(qc, engine.IdentifyBoard(window, command.Group))
	})
	return command, err
}

func validateScore(view *engine.View, score string) error {
	value, err := scoreset.ParseQuantity(view.Definition, event.Value{Kind: event.Text, Text: score})
	if err != nil {
		return usage.Errorf("the score %q %w", score, err)
	}
	if maxTotal := view.Definition.MaxTotal; maxTotal != nil && (value.Units < 0 || value.Units > *maxTotal) {
		return usage.Errorf("%s keeps scores from 0 to its max_total, %s", view.Definition.Name, view.ToDecimal(*maxTotal))
	}
	return nil
}

// checkLimits returns a usage error if adding the query's member to board would pass max_members or max_groups.
func checkLimits(qc *query.Context, board store.Board) error {
	definition, member := qc.Definition, qc.Query.Member
	var memberCount int64
	var hasMember, hasGroup bool
	scoreset.ReadMemberCount(qc.Reads, qc.View, board, scoreset.Options{Combine: definition.Combine}, &memberCount)
	qc.Reads.Score(qc.GetKey(board, store.Ranks), member, func(int64) { hasMember = true })
	qc.Reads.Field(qc.GetKey(board, store.Cells), member, func(string) error {
		hasMember = true
		return nil
	})
	qc.Reads.Score(qc.View.Keyspace.Groups(), board.Group, func(score int64) {
		hasGroup = qc.View.GetGroupExpiry(score) > qc.Now
	})
	groupCount, _ := qc.FetchGroups(0, 0)
	switch err := qc.Reads.Fetch(); {
	case err != nil:
		return err
	case definition.MaxMembers > 0 && !hasMember && memberCount >= definition.MaxMembers:
		return usage.Errorf("%q is not on this board of %s, which has max_members already: forget someone first",
			member, definition.Name)
	case definition.MaxGroups > 0 && !hasGroup && groupCount >= definition.MaxGroups:
		return usage.Errorf("%q is not a group of %s, which has max_groups already", board.Group, definition.Name)
	}
	return nil
}
