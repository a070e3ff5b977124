package verbs

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// Param is a flag of a command, and a query parameter of the same name.
type Param struct {
	Name string
	// Help names the value in backquotes, as package pflag expects.
	Help     string
	Choices  []string // for shell completion only; the reader validates the value
	ViewKind string   // must be set if the value names a view: the HTTP API checks access to that view
	Repeats  bool
	IsBool   bool // takes no value on the command line
	Min, Max int  // of an integer; Max is 0 for the other types

	set func(*Request, string) error
}

func (p Param) apply(request *Request, values []string) error {
	if len(values) > 1 && !p.Repeats {
		return usage.Errorf("%s is given %d times; %s takes it once", p.Name, len(values), request.Verb.Name)
	}
	for _, value := range values {
		// An empty value is usually an unset shell variable, which must not select a default.
		if value == "" {
			return usage.Errorf("%s is empty; give it a value", p.Name)
		}
		if err := p.set(request, value); err != nil {
			return usage.Errorf("%s: %v", p.Name, err)
		}
	}
	return nil
}

// withRepeats returns a copy of p that may be given several times.
func (p Param) withRepeats(help string) Param {
	p.Repeats = true
	p.Help = help
	return p
}

func (p Param) withHelp(help string) Param {
	p.Help = help
	return p
}

func (p Param) withChoices(choices ...string) Param {
	p.Choices = choices
	return p
}

func (p Param) withViewKind(kind string) Param {
	p.ViewKind = kind
	return p
}

func newStringParam(name, help string, field func(*Request) *string) Param {
	return Param{Name: name, Help: help, set: func(r *Request, value string) error {
		*field(r) = value
		return nil
	}}
}

func newListParam(name, help string, field func(*Request) *[]string) Param {
	return Param{Name: name, Help: help, set: func(r *Request, value string) error {
		*field(r) = append(*field(r), value)
		return nil
	}}
}

func newIntParam(name, help string, minValue, maxValue int, field func(*Request) *int) Param {
	return Param{Name: name, Help: help, Min: minValue, Max: maxValue, set: func(r *Request, value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < minValue || n > maxValue {
			return fmt.Errorf("%q is not a whole number from %d to %d", value, minValue, maxValue)
		}
		*field(r) = n
		return nil
	}}
}

func newDurationParam(name, help string, store func(*Request, time.Duration)) Param {
	return Param{Name: name, Help: help, set: func(r *Request, value string) error {
		d, err := schema.ParseDuration(value)
		store(r, d)
		return err
	}}
}

// MemberParam is the member: an argument of a command, a parameter over HTTP.
var MemberParam = newStringParam("member", "the `MEMBER` to look up",
	func(r *Request) *string { return &r.Member })

var (
	period = newStringParam("period",
		"the `PERIOD`: all, minute, hour, day, week, month, year or a custom one (default: the view's first)",
		func(r *Request) *string { return &r.Period }).
		withChoices("all", "minute", "hour", "day", "week", "month", "year")
	at = newListParam("at",
		"any `TIME` in the period, its name (2026-03, 2026-W10) or \"previous\" (default: now)",
		func(r *Request) *[]string { return &r.At }).withChoices("previous")
	group = newListParam("group", "the `GROUP`, in a view that has \"by\"",
		func(r *Request) *[]string { return &r.Groups })

	limit = newIntParam("limit", "at most `N` rows", 1, aggregates.MaxLimit,
		func(r *Request) *int { return &r.Limit })
	offset = newIntParam("offset", "skip the first `N` rows", 0, math.MaxInt32,
		func(r *Request) *int { return &r.Offset })

	among = Param{Name: "among", Repeats: true, set: addAmong,
		Help: "only these `MEMBERS`, with commas between; put one that holds a comma in double quotes"}
	with = newStringParam("with", "add each member's fields from this profile `VIEW`",
		func(r *Request) *string { return &r.With }).withViewKind(schema.KindProfile)
	minScore = newStringParam("min", "the lowest `SCORE`, inclusive",
		func(r *Request) *string { return &r.Min })
	maxScore = newStringParam("max", "the highest `SCORE`, inclusive",
		func(r *Request) *string { return &r.Max })

	from = newStringParam("from", "the `TIME` at which the range starts",
		func(r *Request) *string { return &r.From })
	to = newStringParam("to", "the `TIME` at which the range ends, exclusive",
		func(r *Request) *string { return &r.To })
	last = newStringParam("last", "the range that ends now and lasts this `DURATION`, such as 5m",
		func(r *Request) *string { return &r.Last })
	rollingLength = last.withHelp("the rolling board of this `DURATION`, such as 24h")
	compare       = newStringParam("compare", "add each member's rank and score in another `PERIOD`: previous",
		func(r *Request) *string { return &r.Compare }).withChoices("previous")
	step = newStringParam("step", "add a series with one point per `PERIOD`: hour, day, week, month, year or a custom one",
		func(r *Request) *string { return &r.Step }).withChoices("hour", "day", "week", "month", "year")

	historyStep = newStringParam("step", "one point per `PERIOD`, such as hour, or per duration, such as 5m",
		func(r *Request) *string { return &r.Step }).withChoices("minute", "hour", "day", "week", "month")
	trailing = newStringParam("trailing", "make each point cover this `DURATION` up to the end of its step, such as 7d",
		func(r *Request) *string { return &r.Trailing })
	search = newStringParam("search", "only the groups that contain this `TEXT`, in any letter case",
		func(r *Request) *string { return &r.Search })

	before = newStringParam("before", "only members due before this `TIME`",
		func(r *Request) *string { return &r.Before })
	confirm = newStringParam("confirm", "check a \"probably\" against this set `VIEW`",
		func(r *Request) *string { return &r.Confirm }).withViewKind(schema.KindSet)

	onlyView = newStringParam("view", "only those of this `VIEW`",
		func(r *Request) *string { return &r.View }).withViewKind(AnyKind)

	onlyBoardViews = newListParam("view", "", func(r *Request) *[]string { return &r.Views }).
			withRepeats("only this leaderboard `VIEW`; can be repeated").withViewKind(schema.KindLeaderboard)

	reason = newStringParam("reason", "only those with this `REASON`",
		func(r *Request) *string { return &r.Reason }).withChoices(aggregates.ListRejectionReasons()...)

	wait = Param{Name: "wait", IsBool: true, set: setWait,
		Help: "first wait until all that was published before now is visible in every view"}
	timeout = newDurationParam("timeout", "stop waiting after this `DURATION` (default: never)",
		func(r *Request, d time.Duration) { r.waitTimeout = d })
	maxLag = newDurationParam("max-lag", "fail if the views are further behind than this `DURATION`",
		func(r *Request, d time.Duration) { r.maxLag = &d })
)

func addAmong(r *Request, value string) error {
	parser := csv.NewReader(strings.NewReader(value))
	parser.FieldsPerRecord = -1
	parser.LazyQuotes = true
	lines, err := parser.ReadAll()
	if err == nil && len(lines) == 0 {
		return errors.New("the list has no members")
	}
	for _, members := range lines {
		r.Among = append(r.Among, members...)
	}
	return err
}

func setWait(r *Request, value string) error {
	enabled, err := strconv.ParseBool(value)
	if err != nil {
		return fmt.Errorf("%q is neither true nor false", value)
	}
	r.Wait = enabled
	return nil
}
