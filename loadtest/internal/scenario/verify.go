package scenario

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Verify compares every view with the oracle's results for the workloads, which
// must be all that the streams hold.
func Verify(ctx context.Context, env *testenv.Env, specs ...workload.Spec) error {
	model, err := BuildOracle(ctx, env, specs...)
	if err != nil {
		return err
	}
	return Check(ctx, env, model)
}

// Check compares every view with a model.
func Check(ctx context.Context, env *testenv.Env, model *oracle.Oracle) error {
	if err := model.Check(ctx, env.Reader); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("checking the answers: %w", err))
	}
	return nil
}

// BuildOracle generates the workloads again for an oracle, with the times at which
// the streams stored each message.
func BuildOracle(ctx context.Context, env *testenv.Env, specs ...workload.Spec) (*oracle.Oracle, error) {
	return BuildOracleWithHook(ctx, env, func(*oracle.Oracle, workload.Message) {}, specs...)
}

// BuildOracleWithHook is BuildOracle, and calls beforeAdd before it adds each message to the oracle.
func BuildOracleWithHook(
	ctx context.Context, env *testenv.Env, beforeAdd func(*oracle.Oracle, workload.Message), specs ...workload.Spec,
) (*oracle.Oracle, error) {
	model, err := oracle.New(env.Config)
	if err != nil {
		return nil, err
	}
	var times [][]time.Time
	surplusCount := 0
	for _, stream := range env.Config.Streams() {
		stored, err := readTimestamps(ctx, env, stream)
		if err != nil {
			return nil, fmt.Errorf("reading %s back: %w", stream, err)
		}
		times = append(times, stored)
		surplusCount += len(stored)
	}
	for _, spec := range specs {
		surplusCount -= spec.MessageCount()
	}
	if surplusCount != 0 {
		return nil, fmt.Errorf(
			"the streams hold %+d messages relative to the number that NATS acknowledged",
			surplusCount,
		)
	}
	for _, spec := range specs {
		spec.Feed(model, func(m workload.Message) (at time.Time) {
			beforeAdd(model, m)
			if remaining := times[m.Stream]; len(remaining) > 0 {
				at = remaining[0]
				times[m.Stream] = remaining[1:]
			}
			return at
		})
	}
	return model, nil
}

func readTimestamps(ctx context.Context, env *testenv.Env, name string) (times []time.Time, err error) {
	err = testenv.WaitUntil(ctx, "the stream's timestamps", func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // of the requests, not of the reading
		defer cancel()
		stream, err := env.JetStream.Stream(ctx, name)
		if err != nil {
			return err
		}
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{HeadersOnly: true})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages(jetstream.PullMaxMessages(4096))
		if err != nil {
			return err
		}
		defer messages.Stop()
		for times = nil; uint64(len(times)) < stream.CachedInfo().State.Msgs; {
			message, err := messages.Next(jetstream.NextMaxWait(10 * time.Second))
			if err != nil {
				return err
			}
			meta, err := message.Metadata()
			if err != nil {
				return err
			}
			times = append(times, meta.Timestamp)
		}
		return nil
	})
	return times, err
}
