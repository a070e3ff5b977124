package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/reading/render"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/safetext"
)

// output prints results in the format that the flags and the type of stdout select.
type output struct {
	cmd       *cobra.Command
	json, csv bool
}

func newOutput(cmd *cobra.Command) *output {
	out := &output{cmd: cmd}
	cmd.Flags().BoolVar(&out.json, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&out.csv, "csv", false, "print CSV with a header, safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return out
}

func (o *output) isTable() bool { return !o.json && !o.csv && cli.IsTerminal(o.cmd.OutOrStdout()) }

// getTerminal measures the terminal on each call, because a window may be resized during a
// watch. The sizes are 0 if the terminal does not report them.
func (o *output) getTerminal() (terminal render.Terminal, height int) {
	terminal.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if file, ok := o.cmd.OutOrStdout().(*os.File); ok {
		terminal.Width, height, _ = term.GetSize(int(file.Fd()))
	}
	return terminal, height
}

// printResult writes the result to stdout and its notes to stderr.
func (o *output) printResult(result verbs.Result, table *render.Table) error {
	err := o.writeResult(o.cmd.OutOrStdout(), result, table)
	for _, note := range getNotes(result, table) {
		o.printNote(note)
	}
	return err
}

// printStream writes a streamed result. A terminal gets rows too, because a table's widths need all of them.
func (o *output) printStream(ctx context.Context, reader *aggregates.Reader, request verbs.Request) error {
	format := verbs.TSV
	if o.json {
		format = verbs.JSON
	} else if o.csv {
		format = verbs.CSV
	}
	notes, err := request.Stream(ctx, reader, o.cmd.OutOrStdout(), format)
	for _, note := range notes {
		o.printNote(note)
	}
	return err
}

func (o *output) writeResult(w io.Writer, result verbs.Result, table *render.Table) error {
	switch {
	case o.json:
		return safetext.WriteJSON(w, result)
	case o.csv:
		return table.WriteCSV(w)
	case o.isTable():
		terminal, _ := o.getTerminal()
		return terminal.WriteTable(w, result.GetMeta(), table)
	}
	return table.WriteTSV(w)
}

func (o *output) printNote(text string) { fmt.Fprint(o.cmd.ErrOrStderr(), formatNote(text)) }

func getNotes(result verbs.Result, table *render.Table) []string {
	return slices.Concat(result.GetMeta().Notes, table.Warnings)
}

func formatNote(text string) string { return "note: " + safetext.Line(text) + "\n" }
