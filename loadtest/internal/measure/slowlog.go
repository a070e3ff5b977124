package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/schema"
)

// measureSlowestCommands finds the longest Redis command of each option, in writing and
// in reading. The reads are the oracle's, whose pages are the largest allowed.
func measureSlowestCommands(ctx context.Context, s *scenario.Session, selected []option, members int) error {
	s.PrintHeading("The longest Redis command with %s members; the oracle checks each", scenario.FormatCount(members))
	spec := newStandardSpec(s.Seed, 2*members, members) // each member is added, and then changed
	spec.InSequence = true
	spec.MaxPoints = 50_000
	return drainEachOption(
		ctx,
		s,
		selected,
		spec,
		func(env *testenv.Env, o option, _ testenv.RunStats, verify func() error) error {
			if err := s.PrintSlowestCommand(ctx, env, o.name+", writing"); err != nil {
				return err
			}
			if env.Config.Views[0].Kind == schema.KindSet {
				if _, err := env.Reader.Overlap(
					ctx,
					aggregates.Query{View: o.name, Groups: []string{"score", "bonus"}},
				); err != nil {
					return err
				}
			}
			if err := verify(); err != nil {
				return err
			}
			return s.PrintSlowestCommand(ctx, env, o.name+", reading")
		},
	)
}

// measureExpiry fills every kind that can expire with data that all ends at one
// moment, and watches Redis until the memory has come back.
func measureExpiry(ctx context.Context, s *scenario.Session, members int, lifetime time.Duration) error {
	lifetime = cmp.Or(lifetime, 5*time.Second+time.Duration(members)*time.Second/10_000)
	s.PrintHeading("Expiring %s members in each of seven views, after %v", scenario.FormatCount(members), lifetime)
	hourEnd := time.Now().Truncate(time.Hour)
	expiry := time.Now().Add(lifetime)
	retention := fmt.Sprintf("%.0fs", expiry.Sub(hourEnd).Seconds())
	keepOptions := ", periods: [hour], keep: " + retention
	online := presence + ", resolution: 1s, ttl: " + retention
	config := workload.Config(
		workload.Timed,
		workload.View{Name: "plain", Definition: board + keepOptions},
		workload.View{Name: "dense", Definition: board + ", ties: dense" + keepOptions},
		workload.View{Name: "first", Definition: board + ", ties: first" + keepOptions},
		workload.View{
			Name:       "set",
			Definition: fmt.Sprint("kind: set, member: user, max_members: ", members, keepOptions),
		},
		workload.View{Name: "presence", Definition: online},
		workload.View{Name: "devices", Definition: online + ", leave: {type: leave}, device: device"},
		workload.View{Name: "window", Definition: "kind: recent, fields: [user], within: " + retention},
	)
	old := newStandardSpec(s.Seed, members, members)
	old.InSequence = true
	old.Complete = true
	old.Start = hourEnd.Add(-time.Second)
	old.Span = time.Second
	return s.WithWorker(ctx, config, func(env *testenv.Env, worker *testenv.Process) error {
		if err := errors.Join(
			scenario.PublishAll(ctx, env, old),
			scenario.WaitUntilCaughtUp(ctx, env, worker),
		); err != nil {
			return err
		}
		full, err := readRedisMemory(ctx, env)
		if err != nil {
			return err
		}
		if time.Until(expiry) < 2*time.Second {
			return fmt.Errorf("the views were not full before they began to expire: raise --lifetime from %v", lifetime)
		}
		if err := errors.Join(
			s.PrintSlowestCommand(ctx, env, "writing"),
			testenv.Sleep(ctx, time.Until(expiry)+2*time.Second),
		); err != nil {
			return err
		}
		// Trims go by the stream's clock, so events must keep arriving.
		sent := []workload.Spec{old}
		usedBytes := full
		if err := testenv.WaitUntil(ctx, "Redis's memory to be freed", func() error {
			sent = append(sent, newStandardSpec(s.Seed, 1, members))
			sent[len(sent)-1].Start = time.Now()
			if err := scenario.PublishAll(ctx, env, sent[len(sent)-1]); err != nil {
				return err
			}
			usedBytes, err = readRedisMemory(ctx, env)
			if err == nil && usedBytes > full/20+4e6 {
				return fmt.Errorf("%s of %s are still in use", humanize.Bytes(usedBytes), humanize.Bytes(full))
			}
			return err
		}); err != nil {
			return err
		}
		s.PrintValue(
			"Redis's memory",
			fmt.Sprintf(
				"from %s to %s in %v",
				humanize.Bytes(full),
				humanize.Bytes(usedBytes),
				scenario.RoundDuration(time.Since(expiry)),
			),
		)
		if err := errors.Join(
			s.PrintSlowestCommand(ctx, env, "expiring"),
			scenario.WaitUntilCaughtUp(ctx, env, worker),
		); err != nil {
			return err
		}
		return s.PrintVerification(scenario.Verify(ctx, env, sent...))
	})
}
