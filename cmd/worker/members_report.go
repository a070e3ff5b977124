package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

// listChanges returns a line for each view of report. describe gets the views whose effect is known.
func listChanges(report *admin.CommandReport, describe func(*admin.Effect) string) (lines []string) {
	for _, change := range report.Views {
		text := "applied"
		if change.IsPending {
			text = "not applied yet; `query status` says why the view is not running"
		} else if change.Effect != nil {
			text = describe(change.Effect)
		}
		lines = append(lines, fmt.Sprintf("  %s: %s", change.View, text))
	}
	return lines
}

func describeBan(_ context.Context, _ *session, member string, report *admin.CommandReport) ([]string, error) {
	return addHeading("Banned", member, listChanges(report, func(effect *admin.Effect) string {
		switch {
		case effect.WasBanned:
			return "was banned already"
		case effect.Boards == 0:
			return "hidden on 0 boards: no such member yet"
		default:
			return "hidden on " + english.Plural(effect.Boards, "board", "")
		}
	})), nil
}

func describeUnban(_ context.Context, _ *session, member string, report *admin.CommandReport) ([]string, error) {
	return addHeading("Unbanned", member, listChanges(report, func(effect *admin.Effect) string {
		if !effect.WasBanned {
			return "was not banned"
		}
		return "shown on " + english.Plural(effect.Boards, "board", "")
	})), nil
}

func addHeading(pastTense, member string, lines []string) []string {
	heading := fmt.Sprintf("%s %s in %s.", pastTense, member, english.Plural(len(lines), "leaderboard", ""))
	return append([]string{heading}, lines...)
}

func describeSet(_ context.Context, _ *session, member string, report *admin.CommandReport) ([]string, error) {
	if len(report.Views) == 0 || report.Views[0].Effect == nil {
		return append([]string{"Stored the command for " + member + "."}, listChanges(report, nil)...), nil
	}
	change := report.Views[0]
	board := change.View + ", " + change.Period + " " + change.Label
	switch change.Period {
	case schema.All.String():
		board = change.View + ", all time"
	case schema.RollingPeriodName:
		board = change.View + ", " + change.Label
	}
	if change.Group != "" {
		board += ", group " + change.Group
	}
	if change.Effect.NewScore == "" {
		return nil, fmt.Errorf("%s did not take the score of %q: it has reached a limit, or its definition has changed",
			board, member)
	}
	line := fmt.Sprintf("Set %s from %s to %s in %s.",
		member, cmp.Or(change.Effect.OldScore, "no score"), change.Effect.NewScore, board)
	if change.Effect.WasBanned {
		line += " The member is banned, so the score is hidden."
	}
	return []string{line}, nil
}

// reportForget also removes the erased data from the embedded Redis's files.
func reportForget(ctx context.Context, s *session, member string, report *admin.CommandReport) ([]string, error) {
	heading := fmt.Sprintf("Found nothing of %s to erase: check the spelling.", member)
	describe := func(effect *admin.Effect) string {
		erased := listErased(effect)
		if erased == nil {
			return "erased 0"
		}
		heading = fmt.Sprintf("Forgot %s.", member)
		return "erased " + strings.Join(erased, ", ")
	}
	changes := listChanges(report, describe)
	if report.Ingest.Rejections > 0 {
		changes = append(changes, "  before any view: "+describe(&report.Ingest))
	}
	lines := append([]string{heading}, changes...)
	lines = append(lines, "What may remain:")
	for _, remainder := range report.ListRemains() {
		lines = append(lines, "  "+remainder)
	}
	isRewritten, err := s.rewriteRedisFiles(ctx)
	switch {
	case err != nil:
		return lines, fmt.Errorf("the embedded Redis's files may still hold the member; run forget again: %w", err)
	case isRewritten:
		return append(lines, "Rewrote the embedded Redis's files."), nil
	default:
		return append(lines, "  Redis's files, until it next rewrites them (BGREWRITEAOF and BGSAVE)"), nil
	}
}

func listErased(effect *admin.Effect) (erased []string) {
	add := func(count int, prefix, noun string) {
		if count > 0 {
			erased = append(erased, prefix+english.Plural(count, noun, ""))
		}
	}
	add(effect.Boards, "from ", "board")
	add(effect.Events, "", "event")
	add(effect.Groups, "", "group")
	add(effect.Rejections, "", "rejected event")
	return erased
}

func describeRetraction(_ context.Context, _ *session, idCount string, report *admin.CommandReport) ([]string, error) {
	heading := "Found no event to retract: each id is misspelt, was retracted before, or is in no view."
	lines := listChanges(report, func(effect *admin.Effect) string {
		if effect.Events > 0 {
			heading = fmt.Sprintf("Retracted %s.", idCount)
		}
		return "removed " + english.Plural(effect.Events, "event", "")
	})
	if slices.ContainsFunc(report.Views, func(change admin.ViewChange) bool { return change.IsPending }) {
		heading = fmt.Sprintf("Stored the retraction of %s.", idCount)
	}
	return append([]string{heading}, lines...), nil
}
