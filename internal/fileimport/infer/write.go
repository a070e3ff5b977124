package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/schema"
)

const maxNameBytes = 16 // of each field's part in a view's name

var (
	identifierPattern  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
	plainScalarPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.]*$`)
)

// configWriter builds the commented YAML.
type configWriter struct {
	yaml  strings.Builder
	views []string
}

func (p *plan) buildGuess() *Guess {
	w := &configWriter{}
	w.writeLinef("# Guessed by `worker init` from %d events:", p.sample.eventCount)
	for _, finding := range p.findings {
		w.writeLinef("#   %s", finding)
	}
	w.writeLinef("# Edit it freely. `worker check SAMPLE` shows what each view would make of a file.\n")
	w.writeLinef("namespace: %s", formatScalar(p.options.Namespace))
	w.writeLinef("timezone: UTC  # where days begin, and the zone of times that name none\n")
	p.writeEvents(w)
	w.writeLinef("views:")
	verb := "top"
	switch {
	case p.sample.format == records.FormatAccessLog:
		p.writeAccessLogViews(w)
	case p.member == nil:
		verb = "count"
		p.writeCounts(w)
	default:
		p.writeBoards(w)
		p.writeCounts(w)
	}
	return &Guess{
		YAML:      []byte(w.yaml.String()),
		Findings:  slices.Concat(p.findings, p.sample.notes),
		Namespace: p.options.Namespace,
		Example:   "query " + verb + " " + w.views[0],
	}
}

func (p *plan) writeEvents(w *configWriter) {
	derived := len(p.values) > 0 && p.values[0].formula != ""
	if p.time.path == "" && p.id == nil && !derived {
		w.writeLinef("# events:")
	} else {
		w.writeLinef("events:")
	}
	if p.time.path == "" {
		w.writeLinef("  # time: time  # the field with each event's own time")
	} else {
		w.writeLinef("  time: %s  # each event counts in the period of its own time", formatScalar(p.time.path))
	}
	if p.time.format != "" {
		w.writeLinef("  time_format: %q  # strftime", p.time.format)
	}
	if p.id == nil {
		w.writeLinef("  # id: event_id  # a field that is unique to an event makes a retry count once")
	} else {
		w.writeLinef("  id: %s  # an event that is sent again counts once", formatScalar(p.id.path))
	}
	if derived {
		w.writeLinef("  derive:\n    %s: %s", p.values[0].field.path, p.values[0].formula)
	}
	w.writeLinef("")
}

func (p *plan) writeBoards(w *configWriter) {
	boardValues := append(slices.Clone(p.values), valueField{}) // the last counts events
	for _, v := range boardValues {
		name := w.startView(v.getName()+"_by_"+buildSlug(p.member, "member"), schema.KindLeaderboard)
		p.writeBoard(w, p.member, v)
		w.writeLinef("    # query top %s\n", name)
	}
	if p.group == nil {
		return
	}
	group := buildSlug(p.group, "group")
	name := w.startView(boardValues[0].getName()+"_by_"+group, schema.KindLeaderboard)
	p.writeBoard(w, p.group, boardValues[0])
	w.writeLinef("    # query top %s\n", name)

	name = w.startView(w.views[0]+"_per_"+group, schema.KindLeaderboard)
	p.writeBoard(w, p.member, boardValues[0])
	w.writeLinef("    by: %s  # one board for each value", formatScalar(p.group.path))
	w.writeLinef("    # query groups %s; query top %[1]s --group GROUP\n", name)
}

func (p *plan) writeBoard(w *configWriter, member *field, v valueField) {
	w.writeLinef("    member: %s", formatScalar(member.path))
	w.writeValue(v)
	w.writeLinef("    periods: %s", p.time.choosePeriods())
}

func (p *plan) writeCounts(w *configWriter) {
	name := w.startView("events", schema.KindCounter)
	w.writeLinef("    periods: %s\n    # query count %s\n", p.time.choosePeriods(), name)
	if p.member == nil {
		for _, v := range p.values {
			name = w.startView("total_"+v.getName(), schema.KindCounter)
			w.writeValue(v)
			w.writeLinef("    periods: %s\n    # query count %s\n", p.time.choosePeriods(), name)
		}
		return
	}
	name = w.startView("distinct_"+buildSlug(p.member, "member"), schema.KindDistinct)
	w.writeLinef("    member: %s\n    tolerance: 2%%  # an estimate, in little memory", formatScalar(p.member.path))
	w.writeLinef("    # query distinct %s --period all\n", name)
	p.writePresence(w, formatScalar(p.member.path))
}

// writePresence writes a presence view, as a comment if the sample is too old for anyone to be online.
func (p *plan) writePresence(w *configWriter, member string) {
	online := fmt.Sprintf("online: {kind: presence, member: %s, ttl: 5m}", member)
	if p.time.path != "" && p.options.Now.Sub(p.time.to) > 24*time.Hour {
		w.writeLinef("  # Once events arrive live, `query online online` can tell who is there:\n  # %s", online)
	} else {
		w.writeLinef("  %s  # query online online", online)
	}
}

func (w *configWriter) writeLinef(format string, args ...any) {
	fmt.Fprintf(&w.yaml, format+"\n", args...)
}

// startView writes the start of a view under a unique name, and returns that name.
func (w *configWriter) startView(base, kind string) string {
	name := base
	for n := 2; slices.Contains(w.views, name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	w.views = append(w.views, name)
	w.writeLinef("  %s:\n    kind: %s", name, kind)
	return name
}

func (w *configWriter) writeValue(v valueField) {
	if v.field != nil {
		w.writeLinef("    value: %s", formatScalar(v.field.path))
		w.writeLinef("    decimals: %d  # the precision at which scores are ranked and shown", v.decimals)
	}
}

func (v valueField) getName() string {
	if v.field == nil {
		return "events"
	}
	return buildSlug(v.field, "value")
}

// buildSlug turns CustomerID into customer, for a view's name.
func buildSlug(f *field, fallback string) string {
	words := f.words
	if len(words) > 1 && words[len(words)-1] == "id" {
		words = words[:len(words)-1]
	}
	name := strings.Join(words, "_")
	if !identifierPattern.MatchString(name) {
		return fallback
	}
	return strings.TrimRight(name[:min(len(name), maxNameBytes)], "_")
}

// formatScalar quotes a name unless YAML is sure to read it as text.
func formatScalar(name string) string {
	isKeyword := slices.Contains([]string{"true", "false", "null"}, strings.ToLower(name))
	if plainScalarPattern.MatchString(name) && !isKeyword {
		return name
	}
	return strconv.Quote(name)
}
