package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/fileimport/importer"
	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/safetext"
)

// publishFlags are the flags of `worker publish`.
type publishFlags struct {
	again, wait, follow bool
	subject             string
	spelling            records.Spelling
}

// publishRun is one run of `worker publish`.
type publishRun struct {
	flags          publishFlags
	session        *session
	target         *natspublish.Target
	importer       *importer.Importer
	stdout, stderr io.Writer
	progress       *progressBar
}

func newPublishCommand(a *app) *cobra.Command {
	var flags publishFlags
	cmd := &cobra.Command{
		Use:   "publish FILE...",
		Short: "Send the events in files",
		Long: `Send the events in JSON Lines, JSON, CSV, TSV or access log files, gzipped or not. - is standard input.

Every file is checked before any is sent. A file is known by its content: an interrupted one
resumes, one that has grown sends only the rest, and a finished one is sent only with --again.
A pipe is always sent: JSON as it arrives, and a table when the pipe ends.`,
		Example: `  worker publish --wait sales.csv
  worker publish logs/*.jsonl.gz
  worker publish --decimal comma --date-order dmy export.csv
  worker publish --follow events.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if flags.follow && (len(paths) > 1 || paths[0] == records.Stdin || flags.again || flags.wait) {
				return cli.Usagef("--follow takes one file, and cannot be combined with -, --again or --wait")
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			s, err := a.openSession(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer s.Close()
			p := &publishRun{flags: flags, session: s, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
			p.progress = newProgressBar(p.stderr)
			defer p.progress.clear()
			options := withInput(cmd, flags.spelling, records.OptionsFor(config))
			return unwrapCancellation(p.run(cmd.Context(), paths, options))
		},
	}
	cmd.Flags().BoolVar(&flags.again, "again", false,
		"send a file that has been published before; its events count again, unless they have ids")
	cmd.Flags().BoolVar(&flags.wait, "wait", false,
		"return once the views show the events, and print what each made of them")
	cmd.Flags().BoolVar(&flags.follow, "follow", false,
		"keep sending the lines that are appended to the file, through rotation and truncation, until stopped")
	cmd.Flags().StringVar(&flags.subject, "subject", "",
		"NATS `SUBJECT` to send to (default: source.subject, or else NAMESPACE.events)")
	addSpellingFlags(cmd, &flags.spelling)
	return cmd
}

func (p *publishRun) run(ctx context.Context, paths []string, options records.Options) error {
	if err := p.session.retryAfterReconnect(ctx, func() error { return p.openTarget(ctx) }); err != nil {
		return err
	}
	options.MaxBytes = p.target.MaxEventBytes
	if p.flags.follow {
		return p.followFile(ctx, paths[0], options)
	}
	options.Progress = func(read, size int64) error {
		p.progress.show(read, size)
		return ctx.Err()
	}
	var files []*importer.File
	for _, path := range paths {
		file, err := p.openFile(path, options)
		if err != nil {
			return fmt.Errorf("%w; nothing was sent", err)
		}
		defer file.Close()
		files = append(files, file)
	}
	sendAll := func() error {
		for _, file := range files {
			if err := p.sendInput(ctx, file); err != nil {
				return err
			}
		}
		return nil
	}

	if !p.flags.wait && !p.session.needsLocalWorker() {
		err := sendAll()
		if p.session.needsLocalWorker() && ctx.Err() == nil { // the worker has stopped in the meantime
			return errors.Join(err, p.session.catchUp(ctx))
		}
		return err
	}
	return p.sendAndSummarize(ctx, sendAll, slices.ContainsFunc(files, (*importer.File).IsPipe))
}

// sendAndSummarize calls send, waits for the views, and prints how their counts have changed.
func (p *publishRun) sendAndSummarize(ctx context.Context, send func() error, hasPipe bool) error {
	before, err := p.getCaughtUpStatus(ctx)
	if err != nil {
		return err
	}
	switch {
	case !p.session.needsLocalWorker():
		err = p.sendToWorkers(ctx, send)
	case hasPipe: // it may never end
		err = p.session.countDuring(ctx, send)
	default:
		err = p.session.countAfter(ctx, send)
	}
	if err != nil {
		return err
	}
	after, err := p.session.newReader().Status(ctx, aggregates.Query{})
	if err != nil || after.Events == before.Events {
		return err
	}
	return p.printSummary(before, after)
}

// sendToWorkers calls send, and waits for a `worker run` to count the events.
func (p *publishRun) sendToWorkers(ctx context.Context, send func() error) error {
	if err := send(); err != nil {
		return err
	}
	err := p.session.catchUpIfPossible(ctx)
	if errors.Is(err, errNoWorker) {
		fmt.Fprintln(p.stderr,
			"The events are stored. Waiting for a worker to count them: start one with `worker run`.")
		err = p.session.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	return p.warnOfConfigMismatch(ctx)
}

func (p *publishRun) openFile(path string, options records.Options) (*importer.File, error) {
	p.progress.start("checking " + path)
	if path == records.Stdin { // `tail -f` of a table would otherwise wait silently for ever
		defer time.AfterFunc(slowWaitThreshold, func() {
			p.printLine("standard input",
				"still reading; JSON is sent as it arrives, but CSV or TSV only when the pipe ends")
		}).Stop()
	}
	return importer.Open(path, options)
}

// openTarget sets p.target and p.importer.
func (p *publishRun) openTarget(ctx context.Context) (err error) {
	subject := p.flags.subject
	if subject == "" {
		subject, err = p.session.deployment.PublishSubject(ctx)
		if err != nil {
			return err
		}
	}
	js := natspublish.NewJetStream(p.session.deployment.NATS, p.session.deployment.Config.Source.Domain)
	p.target, err = importer.FindTarget(ctx, js, p.session.deployment.Config, subject)
	if err != nil {
		return err
	}
	p.importer, err = importer.New(ctx, p.target, p.session.deployment.Config.Namespace)
	return err
}

func (p *publishRun) sendInput(ctx context.Context, file *importer.File) error {
	name := file.Records.Name
	p.progress.start("sending " + name)
	var messages []string
	var err error
	if file.IsPipe() {
		messages, err = p.sendPipe(ctx, file.Records)
	} else {
		messages, err = p.sendFile(ctx, file)
	}
	p.progress.clear()
	if file.Records != nil { // nil if the file had to be opened again, and that failed
		messages = slices.Concat(file.Records.Notes, messages)
	}
	for _, message := range messages {
		p.printLine(name, message)
	}
	return err
}

// sendFile imports a regular file, and returns messages that say what it did.
func (p *publishRun) sendFile(ctx context.Context, file *importer.File) ([]string, error) {
	name := file.Records.Name
	eventCount := file.Records.Count
	if eventCount == 0 {
		return []string{"holds no events"}, nil
	}
	result, err := p.importer.Import(ctx, file, p.flags.again)
	sentCount := humanize.Comma(result.Stored - result.Before)
	var outcome string
	switch {
	case errors.Is(err, importer.ErrCannotResume):
		return nil, fmt.Errorf("%s: %w; --again sends all of it, which may count some events twice", name, err)
	case err != nil:
		outcome = fmt.Sprintf("stopped after %s of %s; the same command resumes it",
			humanize.Comma(result.Stored), formatEventCount(eventCount))
	case result.Resumed:
		outcome = fmt.Sprintf("resumed after %s, and published the other %s",
			formatEventCount(result.Before), sentCount)
	case result.AlreadyPublished:
		outcome = "already published, so nothing was sent; --again sends it once more"
	case result.Grown:
		outcome = fmt.Sprintf("has grown: skipped %s already published, and published the other %s",
			formatEventCount(result.Before), sentCount)
	default:
		outcome = "published " + formatEventCount(result.Stored)
	}
	return append(describeIncompleteLines(result), outcome), err
}

func describeIncompleteLines(result importer.Result) (messages []string) {
	if result.Truncated != nil {
		messages = append(messages, fmt.Sprintf("an incomplete last line was published earlier as %.200s; it is now "+
			"%.200s, which was not sent, as it would count twice", result.Truncated, result.Completed))
	}
	if result.Withheld {
		messages = append(messages, "the last row lacks a value and has no line break, so it was not sent; "+
			"publish the file again once the row is complete, or ends with a line break")
	}
	return messages
}

func (p *publishRun) printLine(name, message string) {
	fmt.Fprintln(p.stderr, safetext.Line(name+": "+message))
}

func formatEventCount(count int64) string {
	if count == 1 {
		return "1 event"
	}
	return humanize.Comma(count) + " events"
}
