package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

// completionTimeout keeps the shell from hanging when Redis is unreachable.
const completionTimeout = 2 * time.Second

// lister finds the candidates for a completion, given the arguments so far.
type lister func(ctx context.Context, reader *aggregates.Reader, args []string) ([]string, error)

func completeViewArgument(location *cli.Location, verb *verbs.Verb) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeFrom(location, newViewLister(verb.Kind, verb.GroupedKinds...))(cmd, args, prefix)
	}
}

func completeFlag(location *cli.Location, param verbs.Param) cobra.CompletionFunc {
	switch {
	case param.ViewKind != "":
		return completeFrom(location, newViewLister(param.ViewKind))
	case param.Name == "group":
		return completeFrom(location, listGroups)
	}
	return cobra.FixedCompletions(param.Choices, cobra.ShellCompDirectiveNoFileComp)
}

func completeFrom(location *cli.Location, list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		err := withConnection(ctx, location, io.Discard, func(conn connection) (err error) {
			names, err = list(ctx, conn.reader, args)
			return err
		})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func newViewLister(kind string, groupedKinds ...string) lister {
	return func(ctx context.Context, reader *aggregates.Reader, _ []string) (names []string, err error) {
		list, err := reader.Views(ctx, aggregates.Query{})
		if err != nil {
			return nil, err
		}
		for _, view := range list.Views {
			if kind == view.Kind || kind == verbs.AnyKind || len(view.By) > 0 && slices.Contains(groupedKinds, view.Kind) {
				names = append(names, view.Name)
			}
		}
		return names, nil
	}
}

func listGroups(ctx context.Context, reader *aggregates.Reader, args []string) (names []string, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	list, err := reader.Groups(ctx, aggregates.Query{View: args[0], Limit: aggregates.MaxLimit})
	if err != nil {
		return nil, err
	}
	for _, group := range list.Groups {
		if isShellSafe(group) {
			names = append(names, group)
		}
	}
	return names, nil
}

// isShellSafe filters group names, which come from events, because bash expands completion candidates.
func isShellSafe(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./@", r)
	})
}
