package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

// waitNoticeDelay is how long `status --wait` waits before it prints a note.
const waitNoticeDelay = 5 * time.Second

// newReadCommand builds the command for verb. Its flags are collected as a
// query string, and parsed by the code that parses an HTTP request.
func newReadCommand(verb *verbs.Verb, location *cli.Location) *cobra.Command {
	cmd := &cobra.Command{
		Use:               verb.Name + formatArguments(verb),
		Short:             verb.Summary,
		Long:              strings.TrimSpace(verb.Summary + ".\n\n" + strings.ReplaceAll(verb.Details, ". ", ".\n")),
		Example:           formatExamples(verb),
		GroupID:           namespaceGroup,
		Args:              newArgumentValidator(verb),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	if verb.TakesView() {
		cmd.GroupID = viewGroup
		cmd.ValidArgsFunction = completeViewArgument(location, verb)
	}

	values := url.Values{}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, param := range verb.Params {
		add := flags.Func
		if param.IsBool {
			add = flags.BoolFunc
		}
		add(param.Name, param.Help, func(value string) error {
			values.Add(param.Name, value)
			return nil
		})
		_ = cmd.RegisterFlagCompletionFunc(param.Name, completeFlag(location, param)) // fails only for an unknown flag
	}
	out := newOutput(cmd)
	var isWatch bool
	if !verb.IsStreamed {
		flags.BoolVarP(&isWatch, "watch", "w", false, "keep printing the result as it changes")
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		view := ""
		if verb.TakesView() {
			view, args = args[0], args[1:]
		}
		if len(args) > 0 {
			values.Set(verbs.MemberParam.Name, args[0])
		}
		request, err := verb.Parse(view, values)
		if err != nil {
			return err
		}
		return withConnection(cmd.Context(), location, cmd.ErrOrStderr(), func(conn connection) error {
			if verb.IsStreamed {
				return out.printStream(cmd.Context(), conn.reader, request)
			}
			if isWatch {
				return watchResult(cmd.Context(), conn, request, out)
			}
			return readOnce(cmd.Context(), conn, request, out)
		})
	}
	return cmd
}

func readOnce(ctx context.Context, conn connection, request verbs.Request, out *output) error {
	if request.Wait && conn.isIdle() {
		// Only a worker that was stopped while behind leaves something to wait for.
		status, err := conn.reader.Status(ctx, request.Query)
		if err != nil {
			return err
		}
		request.Wait = status.AsOf == nil || status.MinLagMessages > 0
	}
	if request.Wait {
		notice := time.AfterFunc(waitNoticeDelay, func() {
			out.printNote("still waiting for a worker to bring the views up to date")
		})
		defer notice.Stop()
	}
	result, readErr := request.Execute(ctx, conn.reader)
	if result == nil {
		return readErr
	}
	table := request.Render(result)
	if err := out.printResult(result, table); err != nil {
		return err
	}
	isDefaultPage := request.Limit == 0 && request.Offset == 0 && request.Member == ""
	if isDefaultPage && table.OmittedRows > 0 {
		out.printNote(fmt.Sprintf("%d more are not listed; --limit and --offset reach them", table.OmittedRows))
	}
	return readErr
}

var memberArguments = map[verbs.MemberMode]string{verbs.OptionalMember: " [MEMBER]", verbs.RequiredMember: " MEMBER"}

func formatArguments(verb *verbs.Verb) string {
	if !verb.TakesView() {
		return memberArguments[verb.Member]
	}
	return " VIEW" + memberArguments[verb.Member]
}

func newArgumentValidator(verb *verbs.Verb) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		maxCount := len(strings.Fields(formatArguments(verb)))
		minCount := maxCount
		if verb.Member == verbs.OptionalMember {
			minCount--
		}
		switch {
		case len(args) > maxCount:
			return fmt.Errorf("unexpected argument %q: the usage is `query %s%s`",
				args[maxCount], verb.Name, formatArguments(verb))
		case len(args) < minCount:
			return fmt.Errorf("an argument is missing: the usage is `query %s%s`, and `query views` lists the views",
				verb.Name, formatArguments(verb))
		}
		return nil
	}
}

func formatExamples(verb *verbs.Verb) string {
	prefix := "  query " + verb.Name + " "
	return prefix + strings.Join(verb.Examples, "\n"+prefix)
}
