package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

const (
	maxListedSubjects  = 100_000 // the subjects of a stream that has more are not fetched
	maxSampledSubjects = 200
	sampleSize         = 16 // messages of one subject, beside its latest
	maxNamedSubjects   = 10
)

// StreamReport describes one of the streams in source.streams.
type StreamReport struct {
	Name         string
	MessageCount uint64
	Warnings     []string
}

// InspectStreams reports what is unsafe about each stream in source.streams. It changes nothing.
// If a worker would refuse a stream, it returns the reports so far and that error.
func (c *Client) InspectStreams(ctx context.Context) ([]StreamReport, error) {
	var reports []StreamReport
	for _, name := range c.config.Source.Streams {
		stream, err := natspublish.OpenStream(ctx, c.js, name)
		if err != nil {
			return reports, fmt.Errorf("the stream %s: %w", name, err)
		}
		info := stream.CachedInfo()
		subjectWarnings, err := c.inspectSubjects(ctx, stream)
		warnings := append(setup.ListStreamRisks(&info.Config), subjectWarnings...)
		reports = append(reports, StreamReport{Name: name, MessageCount: info.State.Msgs, Warnings: warnings})
		if err := errors.Join(err, setup.CheckStreamConfig(&info.Config, c.config)); err != nil {
			return reports, err
		}
	}
	return reports, nil
}

// ListSubjectWarnings names the subjects in source.streams that no view takes, unless source.subjects is set.
func (c *Client) ListSubjectWarnings(ctx context.Context) ([]string, error) {
	if len(c.config.Events.Subjects) > 0 {
		return nil, nil
	}
	var warnings []string
	for _, name := range c.config.Source.Streams {
		stream, err := natspublish.OpenStream(ctx, c.js, name)
		if err != nil {
			return nil, err
		}
		if subjectCount := stream.CachedInfo().State.NumSubjects; subjectCount < 2 || subjectCount > maxListedSubjects {
			continue
		}
		streamWarnings, err := c.inspectSubjects(ctx, stream)
		if err != nil {
			return nil, err
		}
		for _, warning := range streamWarnings {
			warnings = append(warnings, fmt.Sprintf("in the stream %s, %s", name, warning))
		}
	}
	return warnings, nil
}

// inspectSubjects compares the subjects of the stream's messages with source.subjects, or else with the views.
func (c *Client) inspectSubjects(ctx context.Context, stream jetstream.Stream) ([]string, error) {
	if subjectCount := stream.CachedInfo().State.NumSubjects; subjectCount > maxListedSubjects {
		return []string{fmt.Sprintf("its %d subjects are too many to inspect", subjectCount)}, nil
	}
	// Info replaces a handle's cached settings, after which stream would read messages from replicas.
	listing, err := c.js.Stream(ctx, stream.CachedInfo().Config.Name)
	if err != nil {
		return nil, err
	}
	info, err := listing.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil || len(info.State.Subjects) == 0 {
		return nil, err
	}
	subjects := slices.Sorted(maps.Keys(info.State.Subjects))
	if len(c.config.Events.Subjects) > 0 {
		return listUnmatchedFilters(c.config.Events.Subjects, subjects), nil
	}
	return c.sampleSubjects(ctx, stream, groupSubjects(subjects))
}

// groupSubjects replaces the last tokens of the longest subjects with ">" until at most maxSampledSubjects are left,
// so that subjects which differ only in a user's name or an id are sampled as one.
func groupSubjects(subjects []string) []string {
	maxTokenCount := 0
	for _, subject := range subjects {
		maxTokenCount = max(maxTokenCount, 1+strings.Count(subject, "."))
	}
	for keptCount := maxTokenCount - 1; keptCount > 0 && len(subjects) > maxSampledSubjects; keptCount-- {
		for i, subject := range subjects {
			if tokens := strings.Split(subject, "."); len(tokens) > keptCount {
				subjects[i] = strings.Join(tokens[:keptCount], ".") + ".>"
			}
		}
		slices.Sort(subjects)
		subjects = slices.Compact(subjects)
	}
	return subjects[:min(len(subjects), maxSampledSubjects)]
}

func listUnmatchedFilters(filters, subjects []string) []string {
	var warnings []string
	for i, filter := range filters {
		matches := func(subject string) bool { return source.MatchSubject(filters[i:i+1], subject) }
		if !slices.ContainsFunc(subjects, matches) {
			warnings = append(warnings, fmt.Sprintf("%q in source.subjects matches none of its messages", filter))
		}
	}
	return warnings
}

// sampleSubjects warns of the subjects from which no view takes a sampled message. They may have wildcards.
func (c *Client) sampleSubjects(ctx context.Context, stream jetstream.Stream, subjects []string) ([]string, error) {
	var unused []string
	for _, subject := range subjects {
		isTaken, err := c.isSubjectTaken(ctx, stream, subject)
		if err != nil {
			return nil, err
		}
		if !isTaken {
			unused = append(unused, subject)
		}
	}
	if unused == nil {
		return nil, nil
	}
	if len(unused) > maxNamedSubjects {
		unused = append(unused[:maxNamedSubjects], "and others")
	}
	return []string{fmt.Sprintf("no view takes the latest message on %s: list the subjects of events in "+
		"source.subjects, or the ids in other messages can conflict with theirs", strings.Join(unused, ", "))}, nil
}

// isSubjectTaken tries the latest message on subject, and then earlier ones that are spread over the stream.
func (c *Client) isSubjectTaken(ctx context.Context, stream jetstream.Stream, subject string) (bool, error) {
	dryRun, err := NewDryRun(c.config)
	if err != nil {
		return false, err
	}
	message, err := source.IgnoreNotFound(stream.GetLastMsgForSubject(ctx, subject))
	if message == nil { // it has just been deleted
		return true, err
	}
	isTaken := func(view writer.ViewReport) bool { return view.Applied+view.Late+view.OverCap > 0 }
	lastSequence, sequence := message.Sequence, stream.CachedInfo().State.FirstSeq
	step := 1 + (lastSequence-sequence)/sampleSize
	for {
		dryRun.SetSubject(message.Subject)
		dryRun.header = message.Header
		dryRun.Add(message.Data)
		if slices.ContainsFunc(dryRun.Report().Views, isTaken) {
			return true, nil
		}
		message, err = source.IgnoreNotFound(stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(subject)))
		if message == nil || message.Sequence >= lastSequence {
			return false, err
		}
		sequence = message.Sequence + step
	}
}

// SetSubject sets the subject of the events that are added from now on.
func (r *DryRun) SetSubject(subject string) { r.subject = subject }

// IsEventSubject reports whether a worker reads the messages on subject, according to source.subjects.
func IsEventSubject(config *schema.Config, subject string) bool {
	return source.MatchSubject(config.Events.Subjects, subject)
}
