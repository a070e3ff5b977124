// Package notifications measures the latency and the cost of notification rules.
package notifications

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	latencyTarget     = 100 * time.Millisecond
	maxSlowdown       = 0.2
	steadyPerMessage  = 10
	backlogPerMessage = 500
	userZipf          = 1.1
	// drainRepeatCount is the number of drains with and without the rule. The fastest of each counts.
	drainRepeatCount = 2
)

// Measure runs the three measurements of docs/notifications.md.
func Measure(flags *pflag.FlagSet) scenario.Run {
	rate := flags.Int("rate", 20_000, "events a second while the latency is measured")
	duration := flags.Duration("duration", 10*time.Second, "of that load")
	eventCount := flags.Int("events", 4_000_000, "in the backlog")
	userCount := flags.Int("users", 1_000_000, "users to draw from")
	memberCount := flags.Int("members", 100_000, "members who go offline together")
	return func(ctx context.Context, s *scenario.Session) error {
		steady := workload.Spec{
			Seed: s.Seed, Events: max(1, int(float64(*rate)*duration.Seconds())), PerMessage: steadyPerMessage,
			Users: *userCount, Zipf: userZipf, Span: *duration,
		}
		if err := measureLatency(ctx, s, steady); err != nil {
			return err
		}
		backlog := workload.Backlog(s.Seed, *eventCount, *userCount)
		backlog.Zipf = userZipf
		backlog.PerMessage = backlogPerMessage
		if err := measureBacklog(ctx, s, backlog); err != nil {
			return err
		}
		return measureOffline(ctx, s, *memberCount)
	}
}

// formatThresholdConfig returns the standard views, with a rule for the given JSON array of thresholds.
func formatThresholdConfig(thresholds string) string {
	rule := workload.Rule{Name: "quota", View: "points", Trigger: "threshold", Settings: "period: all, at: " + thresholds}
	return workload.Config(workload.Timed, workload.Standard...) + workload.FormatRules([]workload.Rule{rule})
}

// measureLatency compares the timestamps that NATS gave each notification and the message of its event.
func measureLatency(ctx context.Context, s *scenario.Session, spec workload.Spec) error {
	s.PrintHeading("From an event to its notification, at %v", scenario.NewRate(spec.Events, spec.Span))
	return s.WithWorker(ctx, formatThresholdConfig("[800, 1000]"), func(env *testenv.Env, _ *testenv.Process) error {
		spec.Start = time.Now()
		err := scenario.PublishAsync(ctx, env, spec, func(m workload.Message) error {
			sendTime := spec.Start.Add(spec.Span * time.Duration(m.Number) / time.Duration(spec.MessageCount()))
			if time.Now().Before(sendTime) {
				return testenv.Sleep(ctx, time.Until(sendTime))
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		if err := verifyNotifications(ctx, s, env, spec); err != nil {
			return err
		}
		latencies, err := readLatencies(ctx, env)
		if err != nil {
			return err
		}
		s.PrintValue("latency, p50", scenario.RoundDuration(scenario.Percentile(latencies, 0.5)))
		s.PrintDuration("latency, p99", scenario.Percentile(latencies, 0.99), latencyTarget)
		return nil
	})
}

func verifyNotifications(ctx context.Context, s *scenario.Session, env *testenv.Env, spec workload.Spec) error {
	model, err := scenario.BuildOracle(ctx, env, spec)
	if err != nil {
		return err
	}
	count, err := scenario.CheckNotifications(ctx, env, model)
	s.PrintValue("notifications", scenario.FormatCount(count))
	return s.PrintVerification(err)
}

// readLatencies returns, for each notification, how long after its time the stream stored it. There is at least one.
func readLatencies(ctx context.Context, env *testenv.Env) ([]time.Duration, error) {
	consumer, err := env.JetStream.OrderedConsumer(ctx, getStreamName(env), jetstream.OrderedConsumerConfig{})
	if err != nil {
		return nil, err
	}
	latencies := make([]time.Duration, consumer.CachedInfo().NumPending)
	if len(latencies) == 0 {
		return nil, errors.New("the load caused no notification: raise its size")
	}
	messages, err := consumer.Messages()
	if err != nil {
		return nil, err
	}
	defer messages.Stop()
	for i := range latencies {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return nil, err
		}
		var body struct{ Time time.Time }
		metadata, err := message.Metadata()
		if err := errors.Join(err, json.Unmarshal(message.Data(), &body)); err != nil {
			return nil, err
		}
		latencies[i] = metadata.Timestamp.Sub(body.Time)
	}
	return latencies, nil
}

func getStreamName(env *testenv.Env) string { return env.Config.Namespace + "_notifications" }

// measureBacklog drains equal backlogs without and with a rule that started before them.
func measureBacklog(ctx context.Context, s *scenario.Session, spec workload.Spec) error {
	s.PrintHeading("A backlog of %s events, without and with a threshold rule", scenario.FormatCount(spec.Events))
	configs := []string{workload.Config(workload.Timed, workload.Standard...), formatThresholdConfig("[8000, 10000]")}
	elapsed := make([]time.Duration, len(configs))
	for run := range drainRepeatCount * len(configs) {
		index := run % len(configs)
		err := s.WithServers(ctx, configs[index], func(env *testenv.Env) error {
			if err := scenario.PublishAll(ctx, env, spec); err != nil {
				return err
			}
			stats, err := scenario.Drain(ctx, env)
			if elapsed[index] == 0 || stats.Elapsed < elapsed[index] {
				elapsed[index] = stats.Elapsed
			}
			if err != nil || run < drainRepeatCount*len(configs)-1 {
				return err
			}
			return verifyNotifications(ctx, s, env, spec)
		})
		if err != nil {
			return err
		}
	}
	s.PrintValue("without the rule", scenario.NewRate(spec.Events, elapsed[0]))
	s.PrintValue("with the rule", scenario.NewRate(spec.Events, elapsed[1]))
	slowdown := 1 - elapsed[0].Seconds()/elapsed[1].Seconds()
	s.PrintTarget("rate lost", fmt.Sprintf("%.0f%%", 100*slowdown), "under 20%", slowdown < maxSlowdown)
	return nil
}

// measureOffline gives memberCount members the same last-seen time, and waits for their notifications.
func measureOffline(ctx context.Context, s *scenario.Session, memberCount int) error {
	s.PrintHeading("%s members go offline together", scenario.FormatCount(memberCount))
	ttl := time.Second + time.Duration(memberCount)*time.Second/25_000
	definition := fmt.Sprintf("kind: presence, member: user, ttl: %dms, resolution: 1s", ttl.Milliseconds())
	config := workload.Config(workload.Timed, workload.View{Name: "online", Definition: definition}) +
		workload.FormatRules([]workload.Rule{{Name: "left", View: "online", Trigger: "offline"}})
	return s.WithWorker(ctx, config, func(env *testenv.Env, worker *testenv.Process) error {
		lastSeen := time.Now().UnixMilli()
		err := scenario.PublishLines(ctx, env, memberCount, 64<<10, func(dst []byte, index int) []byte {
			return fmt.Appendf(dst, `{"user":"u%d","time":%d}`, index, lastSeen)
		})
		if err := errors.Join(err, scenario.WaitUntilCaughtUp(ctx, env, worker)); err != nil {
			return err
		}
		if err := env.RedisNodes[0].ResetSlowLog(ctx); err != nil {
			return err
		}
		err = testenv.WaitUntil(ctx, strconv.Itoa(memberCount)+" notifications", func() error {
			stream, err := env.JetStream.Stream(ctx, getStreamName(env))
			if err == nil && stream.CachedInfo().State.Msgs != uint64(memberCount) {
				return fmt.Errorf("the stream has %d", stream.CachedInfo().State.Msgs)
			}
			return err
		})
		if err != nil {
			return err
		}
		latencies, err := readLatencies(ctx, env)
		if err != nil {
			return err
		}
		s.PrintValue("the last was stored after", scenario.RoundDuration(scenario.Percentile(latencies, 1)))
		return s.PrintSlowestCommand(ctx, env, "longest Redis command")
	})
}
