package measure

import (
	"context"
	"errors"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// steadyLoad is a steady flow of events.
type steadyLoad struct {
	rate       int // events a second
	duration   time.Duration
	perMessage int
	users      int
}

// newSpec returns the load as a workload that starts in a moment. Each event's time is when it is due.
func (l steadyLoad) newSpec(seed uint64) workload.Spec {
	spec := newStandardSpec(seed, max(1, int(float64(l.rate)*l.duration.Seconds())), l.users)
	spec.PerMessage = l.perMessage
	spec.Start = time.Now().Add(50 * time.Millisecond)
	spec.Span = l.duration
	return spec
}

// getSchedule is when a message is due to be sent, and how many events have been by then.
func getSchedule(spec workload.Spec, message int) (time.Time, int64) {
	events := min(spec.Events, (message+1)*spec.PerMessage)
	return spec.Start.Add(time.Duration(float64(spec.Span) * float64(events) / float64(spec.Events))), int64(events)
}

// publishOnSchedule sends each message when it is due.
func publishOnSchedule(ctx context.Context, env *testenv.Env, spec workload.Spec) error {
	return scenario.PublishAsync(ctx, env, spec, func(m workload.Message) error {
		if due, _ := getSchedule(spec, m.Number); time.Now().Before(due) {
			return testenv.Sleep(ctx, time.Until(due))
		}
		return ctx.Err()
	})
}

// visibleCounter returns how many events a reader can see.
type visibleCounter func(context.Context) (int64, error)

// newVisibleCounter counts an event as visible once all the views have committed it.
func newVisibleCounter(env *testenv.Env, views []workload.View) visibleCounter {
	return func(ctx context.Context) (int64, error) {
		status, err := env.Reader.Status(ctx, aggregates.Query{})
		if err != nil {
			return 0, err
		}
		visible := int64(math.MaxInt64)
		for _, view := range views {
			visible = min(visible, status.Views[view.Name].Applied)
		}
		return visible, nil
	}
}

const maxLag = 10 * time.Second

var errFellBehind = errors.New("fell more than " + maxLag.String() + " behind")

// measureLatencies sends a steady load, and returns for each message the time from
// when it was due until a reader saw it. A sender that is held up therefore
// counts against the result.
func measureLatencies(
	ctx context.Context,
	env *testenv.Env,
	spec workload.Spec,
	visible visibleCounter,
) ([]time.Duration, error) {
	before, err := visible(ctx)
	if err != nil {
		return nil, err
	}
	var times []time.Duration
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return publishOnSchedule(ctx, env, spec) })
	tasks.Go(func() error {
		for len(times) < spec.MessageCount() {
			due, events := getSchedule(spec, len(times))
			// Polling costs CPU too, so the interval is a twentieth of the wait so far.
			if err := testenv.Sleep(ctx, max(time.Millisecond, time.Since(due)/20, time.Until(due))); err != nil {
				return err
			}
			seen, err := visible(ctx)
			if err != nil {
				return err
			}
			now := time.Now()
			for len(times) < spec.MessageCount() && before+events <= seen {
				times = append(times, now.Sub(due))
				due, events = getSchedule(spec, len(times))
			}
			if now.Sub(due) > maxLag {
				return errFellBehind
			}
		}
		return nil
	})
	err = tasks.Wait()
	return times, err
}

func printLatency(s *scenario.Session, label string, times []time.Duration, limit time.Duration) {
	s.PrintValue(label+", p50", scenario.RoundDuration(scenario.Percentile(times, 0.5)))
	s.PrintDuration(label+", p99", scenario.Percentile(times, 0.99), limit)
}
