package measure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// option is one kind with one option. No filter here leaves out many events,
// as that would inflate the rate.
type option struct {
	name, definition string
	events           string // the configuration's events, if not the usual
	equivalent       string // a view with the same results that the oracle knows
}

const (
	board      = "kind: leaderboard, member: user, value: points"
	presence   = "kind: presence, member: user"
	due        = "kind: due, member: user, at: due"
	sourceLine = "source: {streams: [EVENTS]}\n"
)

var options = []option{
	{name: "plain", definition: board},
	{name: "max", definition: board + ", combine: max"},
	{name: "min-asc", definition: board + ", combine: min, order: asc"},
	{name: "latest", definition: board + ", combine: latest"},
	{name: "dense", definition: board + ", ties: dense"},
	{name: "first", definition: board + ", ties: first"},
	{
		name:       "periods",
		definition: board + ", periods: [day, week], timezone: America/New_York, keep: 500d, close_after: 450d",
	},
	{name: "received", definition: board + ", periods: [day], clock: received"},
	{name: "by", definition: board + ", by: [region, device]"},
	{
		name: "where",
		definition: board + ", where: {type: {not: other}, room: {matches: '^r[0-9]+$'}, " +
			"points: {gte: -1000}, device: [phone, desk, tv]}",
	},
	{
		name: "derive", definition: "kind: leaderboard, member: user, value: worth", equivalent: board,
		events: "events: {time: time, derive: {worth: points * 2 - points}}\n",
	},
	{name: "max_members", definition: board + ", max_members: 2000000"},
	{name: "max_groups", definition: board + ", by: region, max_groups: 10"},
	{name: "presence", definition: presence + ", ttl: 1h"},
	{name: "devices", definition: presence + ", ttl: 1h, leave: {type: leave}, device: device"},
	{name: "history", definition: presence + ", ttl: 1h, history: {step: 1m}"},
	{
		name:       "devices-history",
		definition: presence + ", ttl: 1h, leave: {type: leave}, device: device, history: {step: 1m}",
	},
	{name: "presence-by", definition: presence + ", ttl: 1h, by: room"},
	{name: "distinct-by", definition: "kind: distinct, member: user, by: room"},
	{name: "counter-by", definition: "kind: counter, value: points, by: room"},
	{name: "distinct", definition: "kind: distinct, member: user"},
	{name: "counter", definition: "kind: counter, value: points, periods: [minute, day]"},
	{name: "recent", definition: "kind: recent, size: 1000"},
	{name: "within", definition: "kind: recent, within: 1h"},
	{name: "window", definition: "kind: recent, within: 1h, size: 1000000"},
	{name: "fields", definition: "kind: recent, within: 1h, size: 1000000, fields: [user, points]"},
	{name: "set", definition: "kind: set, member: user, by: type, max_members: 2000000"},
	{name: "seen", definition: "kind: seen, member: user, capacity: 2000000"},
	{name: "profile", definition: "kind: profile, member: user, fields: [name, region]"},
	{name: "due", definition: due + ", cancel: {type: cancel}"},
	{name: "due-bounded", definition: due + ", max_members: 2000000"},
	// A cap needs the ledger, so it is compared with a plain board that has one.
	{name: "plain-ids", definition: board, events: workload.Identified},
	{name: "max_total", definition: board + ", max_total: 100000", events: workload.Identified},
	{
		name:       "capped-counter",
		definition: "kind: counter, value: points, by: room, max_total: 1000000",
		events:     workload.Identified,
	},
}

func (o option) isReference() bool { return strings.HasPrefix(o.name, "plain") }

// Kinds times each kind and option by itself: its rate on a backlog, and how
// long it holds Redis with many members.
func Kinds(flags *pflag.FlagSet) scenario.Run {
	events := flags.Int("events", 2_000_000, "events in the backlog; 0 skips the rates")
	members := flags.Int("members", 1_000_000, "members when Redis is timed; 0 skips that")
	lifetime := flags.Duration(
		"lifetime",
		0,
		"how long the expiring views have to fill (default: 5s, and 1s for each 10,000 members)",
	)
	only := addOnlyFlag(flags, "options")
	return func(ctx context.Context, s *scenario.Session) error {
		const expiringName = "expiring" // a part of the scenario that --only selects, and not an option
		parts := append(slices.Clone(options), option{name: expiringName})
		requested, err := selectByName(only, parts, func(o option) string { return o.name })
		selected := slices.DeleteFunc(slices.Clone(options), func(o option) bool {
			return !o.isReference() && !slices.Contains(requested, o)
		})
		expiring := slices.Contains(requested, option{name: expiringName})
		if err == nil && *events > 0 {
			err = compareRates(ctx, s, selected, *events)
		}
		if err == nil && *members > 0 {
			err = measureSlowestCommands(ctx, s, selected, *members)
		}
		if err == nil && *members > 0 && expiring {
			err = measureExpiry(ctx, s, *members, *lifetime)
		}
		return err
	}
}

func compareRates(ctx context.Context, s *scenario.Session, selected []option, events int) error {
	s.PrintHeading(
		"A backlog of %s events, beside a plain leaderboard; the oracle checks each",
		scenario.FormatCount(events),
	)
	spec := newStandardSpec(s.Seed, events, standardUsers)
	var plain scenario.Rate
	return drainEachOption(
		ctx,
		s,
		selected,
		spec,
		func(_ *testenv.Env, o option, stats testenv.RunStats, verify func() error) error {
			rate := scenario.NewRate(events, stats.Elapsed)
			if o.isReference() {
				plain = rate
				s.PrintValue(o.name, rate)
			} else {
				s.PrintTarget(
					o.name,
					fmt.Sprintf("%v, %.2fx", rate, float64(rate/plain)),
					"at least a third",
					3*rate >= plain,
				)
			}
			return verify()
		},
	)
}

// drainEachOption stores one backlog, and drains it into an empty Redis for each option.
func drainEachOption(ctx context.Context, s *scenario.Session, selected []option, spec workload.Spec,
	onDrained func(env *testenv.Env, o option, stats testenv.RunStats, verify func() error) error,
) error {
	spec.Complete = true
	spec.IDs = true
	return s.WithServers(ctx, workload.Config(workload.Timed+sourceLine, workload.Plain), func(env *testenv.Env) error {
		if err := scenario.PublishAll(ctx, env, spec); err != nil {
			return err
		}
		for _, o := range selected {
			configure := func(events, definition string) error {
				return env.Configure(
					workload.Config(
						fmt.Sprintf("namespace: %s\n%s%s", o.name, cmp.Or(events, workload.Timed), sourceLine),
						workload.View{Name: o.name, Definition: definition},
					),
				)
			}
			if err := cmp.Or(resetRedis(ctx, env), configure(o.events, o.definition)); err != nil {
				return err
			}
			stats, err := scenario.Drain(ctx, env)
			if err == nil && o.equivalent != "" {
				err = configure("", o.equivalent)
			}
			if err == nil {
				err = onDrained(env, o, stats, func() error { return verifySampled(ctx, env, spec) })
			}
			if err != nil {
				return fmt.Errorf("%s: %w", o.name, err)
			}
		}
		return nil
	})
}
