package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/internal/reading/verbs"
)

const (
	clearScreen = "\x1b[2J"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[K"
	eraseBelow  = "\x1b[J"
)

// watchResult prints the result as it changes, until ctx is done. It fails only if the first read shows that the
// request is invalid.
func watchResult(ctx context.Context, conn connection, request verbs.Request, out *output) error {
	printUpdate := (&appendPrinter{out: out, request: request}).printUpdate
	if out.isTable() {
		printUpdate = (&redrawPrinter{out: out, request: request}).printUpdate
	}
	poller := verbs.NewPoller(request.Verb, func(ctx context.Context) (verbs.Result, error) {
		return request.Execute(ctx, conn.reader)
	})
	update := poller.Poll(ctx)
	if verbs.IsPermanentError(update.Err) {
		return update.Err
	}
	for ctx.Err() == nil {
		if err := printUpdate(update); err != nil {
			return err
		}
		poller.Wait(ctx)
		update = poller.Poll(ctx)
	}
	return nil
}

// appendPrinter prints each changed result after the last: JSON one to a line, and the other formats separated by
// an empty line.
type appendPrinter struct {
	out        *output
	request    verbs.Request
	hasPrinted bool
}

func (p *appendPrinter) printUpdate(update verbs.Update) error {
	if !update.Changed {
		return nil
	}
	if update.Err != nil {
		p.out.printNote(update.Err.Error())
	}
	if update.Result == nil {
		return nil
	}
	if p.hasPrinted && !p.out.json {
		fmt.Fprintln(p.out.cmd.OutOrStdout())
	}
	p.hasPrinted = true
	return p.out.printResult(update.Result, p.request.Render(update.Result))
}

// redrawPrinter overwrites the previous table without clearing the screen, which would flicker. Notes are part of
// the frame, because it would overwrite them on stderr.
type redrawPrinter struct {
	out       *output
	request   verbs.Request
	lastFrame string
}

func (p *redrawPrinter) printUpdate(update verbs.Update) error {
	var body strings.Builder
	var notes []string
	if update.Result != nil {
		table := p.request.Render(update.Result)
		if err := p.out.writeResult(&body, update.Result, table); err != nil {
			return err
		}
		notes = getNotes(update.Result, table)
	}
	if update.Err != nil {
		notes = append(notes, update.Err.Error())
	}
	lines := slices.Collect(strings.Lines(body.String()))
	_, height := p.out.getTerminal()
	if maxLines := height - len(notes) - 1; maxLines > 1 && len(lines) > maxLines { // the cursor takes a line
		lines = append(lines[:maxLines-1], "… more rows than fit\n")
	}
	for _, note := range notes {
		lines = append(lines, formatNote(note))
	}

	frame := cursorHome + strings.ReplaceAll(strings.Join(lines, ""), "\n", eraseLine+"\n") + eraseBelow
	if frame == p.lastFrame {
		return nil
	}
	prefix := ""
	if p.lastFrame == "" {
		prefix = clearScreen
	}
	p.lastFrame = frame
	_, err := io.WriteString(p.out.cmd.OutOrStdout(), prefix+frame)
	return err
}
