package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/outcomes"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// getCaughtUpStatus returns the counts that the summary starts from. It first waits for any backlog or rebuild,
// which the summary must not include.
func (p *publishRun) getCaughtUpStatus(ctx context.Context) (*aggregates.Status, error) {
	if err := p.session.catchUpIfPossible(ctx); err != nil && !errors.Is(err, errNoWorker) {
		return nil, err
	}
	status, err := p.session.newReader().Status(ctx, aggregates.Query{})
	if errors.Is(err, aggregates.ErrNoView) {
		return &aggregates.Status{}, nil
	}
	return status, err
}

// warnOfConfigMismatch names the views in which the running worker's configuration differs from this command's.
func (p *publishRun) warnOfConfigMismatch(ctx context.Context) error {
	changes, err := newAdminClient(p.session).Plan(ctx)
	if err != nil {
		return err
	}
	status, err := p.session.newReader().Status(ctx, aggregates.Query{})
	if err != nil {
		return err
	}
	var differences []string
	for _, change := range changes {
		switch {
		case change.Action == admin.ActionKeep:
		case change.Action == admin.ActionAdd || change.Action == admin.ActionResume:
			differences = append(differences, "it does not count "+change.View)
		case change.Action != admin.ActionPark:
			differences = append(differences, "it defines "+change.View+" differently")
		case status.Views[change.View].State != aggregates.StateParked:
			differences = append(differences, "it also counts "+change.View)
		}
	}
	if len(differences) > 0 {
		fmt.Fprintf(p.stderr, "The running worker's configuration differs from this one: %s. "+
			"Restart `worker run` to apply this one.\n", strings.Join(differences, "; "))
	}
	return nil
}

func (p *publishRun) printSummary(before, after *aggregates.Status) error {
	rejected := outcomes.Between(before.Events, after.Events).Except("accepted", outcomes.WithoutID)
	hasListedRejections := rejected.Except("replay").Any() // replays and missing fields are only counted
	fmt.Fprintf(p.stdout, "events: %d accepted", after.Events.Accepted-before.Events.Accepted)
	if rejected.Any() {
		fmt.Fprint(p.stdout, ", ", rejected)
	}
	table := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nVIEW\tAPPLIED\tPASSED OVER")
	for _, view := range p.session.deployment.Config.Views {
		status, exists := after.Views[view.Name]
		if !exists || status.State == aggregates.StateParked { // the running worker has another configuration
			continue
		}
		previous := before.Views[view.Name].ViewCounts
		current := status.ViewCounts
		skipped := outcomes.Between(previous, current).Except("applied")
		hasListedRejections = hasListedRejections || skipped.Except("missing").Any()
		fmt.Fprintf(table, "%s\t%d\t%s\n",
			view.Name, current.Applied-previous.Applied, cmp.Or(skipped.String(), "none"))
	}
	if err := table.Flush(); err != nil || !hasListedRejections {
		return err
	}
	fmt.Fprintln(p.stderr, "`query rejected` lists the events that were not counted, and why.")
	return nil
}
