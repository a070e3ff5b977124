package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/outcomes"
	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

const maxRejectionsShown = 10

func newCheckCommand(a *app) *cobra.Command {
	var spelling records.Spelling
	var subject string
	cmd := &cobra.Command{
		Use:   "check [SAMPLE]",
		Short: "Validate the configuration, and show what a worker would do with it",
		Long: `Validate the configuration, list the views that would be added or rebuilt, and estimate their memory.
Say what is unsafe about the streams in source.streams.
Given a sample, in any form that publish takes, say what each view would make of it. Nothing is changed.`,
		Example: `  worker check
  worker check events.csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, samples []string) error {
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			sampleSubject := cmp.Or(subject, config.Source.Subject, config.Namespace+".events")
			if len(samples) > 0 && !admin.IsEventSubject(config, sampleSubject) {
				return fmt.Errorf("%w: source.subjects excludes the sample's subject %q; pass another with --subject",
					usage.Err, sampleSubject)
			}
			options := withInput(cmd, spelling, records.OptionsFor(config))
			report, err := runDryRun(cmd, config, samples, sampleSubject, options)
			if err != nil {
				return unwrapCancellation(err)
			}
			out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
			defer out.Flush()
			fmt.Fprintf(out, "%s is valid.\n", safetext.Line(a.configPath))
			// The rest is of use even if the servers cannot be reached.
			planErr := a.inspectServers(cmd.Context(), config, out)
			printSizing(out, report)
			if len(samples) > 0 {
				printDryRun(out, report)
			}
			return planErr
		},
	}
	addSpellingFlags(cmd, &spelling)
	cmd.Flags().StringVar(&subject, "subject", "", "the `subject` of the sample's events (default: source.subject)")
	return cmd
}

// inspectServers prints the plan and the state of the streams in source.streams. It creates nothing.
func (a *app) inspectServers(ctx context.Context, config *schema.Config, out io.Writer) error {
	selected, err := a.selectServers()
	if err != nil {
		return err
	}
	if selected.redisEmbedded && a.location.GetDataDirectory().Check() != nil {
		var plan []admin.Change
		for _, view := range config.Views {
			plan = append(plan, admin.Change{View: view.Name, Action: admin.ActionAdd})
		}
		printPlan(out, plan)
		if selected.natsEmbedded || len(config.Source.Streams) == 0 {
			return nil
		}
		natsOnly := &session{deployment: pipeline.Deployment{Config: config, Log: a.log}, servers: selected}
		defer natsOnly.Close()
		if err := natsOnly.openNATS(ctx, ""); err != nil {
			return err
		}
		return printStreams(ctx, out, newAdminClient(natsOnly))
	}
	s, err := a.connect(ctx, config, "")
	if err != nil {
		return fmt.Errorf("no plan: %w", err)
	}
	defer s.Close()
	client := newAdminClient(s)
	plan, planErr := client.Plan(ctx)
	printPlan(out, plan)
	streamsErr := printStreams(ctx, out, client)
	return cmp.Or(planErr, streamsErr)
}

func printStreams(ctx context.Context, out io.Writer, client *admin.Client) error {
	reports, err := client.InspectStreams(ctx)
	for _, report := range reports {
		fmt.Fprintf(out, "\nMessages in the stream %s: %d\n", safetext.Line(report.Name), report.MessageCount)
		for _, warning := range report.Warnings {
			fmt.Fprintf(out, "  warning: %s\n", safetext.Line(warning))
		}
	}
	return err
}

func runDryRun(
	cmd *cobra.Command, config *schema.Config, samples []string, subject string, options records.Options,
) (report admin.Report, err error) {
	dryRun, err := admin.NewDryRun(config)
	if err != nil {
		return report, err
	}
	dryRun.SetSubject(subject)
	for _, path := range samples {
		notes, err := records.ForEachEvent(cmd.Context(), path, options, dryRun.Add)
		if err != nil {
			return report, err
		}
		for _, note := range notes {
			fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(note))
		}
	}
	return dryRun.Report(), nil
}

func printPlan(out io.Writer, plan []admin.Change) {
	if len(plan) > 0 {
		fmt.Fprintln(out, "\nPlan:")
	}
	for _, change := range plan {
		fmt.Fprintf(out, "  %s\t%s\t%s\n", change.View, change.Action, safetext.Line(change.Detail))
	}
}

func printSizing(out io.Writer, report admin.Report) {
	fmt.Fprintln(out, "\nMemory in Redis:")
	for _, view := range report.Views {
		fmt.Fprintf(out, "  %s\t%s\t%s\n", view.Name, view.Kind, view.Sizing)
	}
}

func printDryRun(out io.Writer, report admin.Report) {
	fmt.Fprintf(out, "\nThe sample: %s\n", describeCounts(outcomes.Of(report.Events).Except(outcomes.WithoutID)))
	for _, view := range report.Views {
		counts := describeCounts(outcomes.Of(view.ViewCounts))
		fmt.Fprintf(out, "  %s\t%s\tabout %s\n", view.Name, counts, humanize.Bytes(uint64(view.Bytes)))
	}
	if len(report.Rejections) > 0 {
		fmt.Fprintln(out, "\nRefused or passed over, for example:")
	}
	for _, rejection := range report.Rejections[:min(maxRejectionsShown, len(report.Rejections))] {
		fmt.Fprintf(out, "  %s\t%s\t%s\n", rejection.View, rejection.Reason, safetext.Line(rejection.Detail))
	}
}

func describeCounts(counts outcomes.Counts) string { return cmp.Or(counts.String(), "no events") }
