// Package infer generates a first configuration from a sample of events. It assigns roles to fields by their names
// and values, and reports each guess.
package infer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/schema"
)

// Options adjust a guess.
type Options struct {
	Namespace string
	Reading   records.Options // its Fields are ignored
	Now       time.Time
}

// Guess is a configuration, and the reasons for it.
type Guess struct {
	YAML      []byte
	Findings  []string // one line each
	Namespace string
	Example   string // a query that has a result once the sample is published
}

// plan is the role of each field.
type plan struct {
	options       Options
	sample        *sample
	time          timeField
	id            *field
	member, group *field
	values        []valueField
	findings      []string
}

// FromFile guesses a configuration that works on the file as it is.
func FromFile(path string, options Options) (*Guess, error) {
	options.Namespace = cmp.Or(options.Namespace, schema.DefaultNamespace)
	options.Reading.Fields = nil
	file, err := records.Open(path, options.Reading)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := readSample(file)
	if err != nil {
		return nil, err
	}
	if raw.eventCount == 0 {
		return nil, fmt.Errorf("%s holds no events: give JSON objects, an access log, "+
			"or a table with a header and some rows", file.Name)
	}
	p := &plan{options: options, sample: raw}
	if err := p.assignRoles(file); err != nil {
		return nil, err
	}
	guess := p.buildGuess()
	if _, err := schema.ParseConfig("the guessed configuration", guess.YAML); err != nil {
		return nil, fmt.Errorf("no configuration could be guessed from %s; write one by hand: %s",
			file.Name, err.Error())
	}
	return guess, nil
}

func (p *plan) assignRoles(file *records.File) (err error) {
	raw := p.sample
	times, numbers := p.listTimeCandidates(), p.listValueCandidates()
	if raw.format == records.FormatTable { // read it again as publish will, with its dates and numbers normalized
		if err := file.Use(buildFieldUses(times, numbers)); err != nil {
			return err
		}
		p.sample, err = readSample(file)
		if err != nil {
			return err
		}
	}
	if err := p.chooseTime(times); err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	if raw.format == records.FormatAccessLog {
		p.describeAccessLog()
		return nil
	}
	p.chooseValues(numbers)
	labels := p.listLabels(raw)
	p.chooseMember(labels)
	p.chooseGroup(raw, labels)
	p.chooseID()
	return nil
}

func buildFieldUses(times, numbers []*field) map[string]schema.FieldUse {
	uses := map[string]schema.FieldUse{}
	for _, f := range numbers {
		uses[f.path] = schema.UsedAsNumber
	}
	if len(times) > 0 {
		uses[times[0].path] = schema.UsedAsTime
	}
	return uses
}

// rankFields returns the fields that match, sorted by the priority of their names in keywords. Ties keep their order.
func rankFields(fields []*field, keywords keywordList, matches func(*field) bool) []*field {
	ranked := slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return f.presentCount == 0 || !matches(f) })
	slices.SortStableFunc(ranked, func(a, b *field) int {
		return cmp.Compare(b.getPriority(keywords), a.getPriority(keywords))
	})
	return ranked
}

// moveToEnd moves the fields that match behind the others, and keeps the order within both parts.
func moveToEnd(fields []*field, matches func(*field) bool) []*field {
	var front, back []*field
	for _, f := range fields {
		if matches(f) {
			back = append(back, f)
		} else {
			front = append(front, f)
		}
	}
	return append(front, back...)
}

func (p *plan) addFindingf(role, format string, args ...any) {
	p.findings = append(p.findings, fmt.Sprintf("%-7s ", role+":")+fmt.Sprintf(format, args...))
}
