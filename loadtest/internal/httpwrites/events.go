package httpwrites

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	batchLength = 500
	// roundCount is how often the two transports alternate, so that a change in the machine's speed affects both.
	roundCount = 3
)

// sendFunc returns once JetStream has stored body.
type sendFunc func(ctx context.Context, body []byte) error

// Events compares POST /v1/events with JetStream publishers that send the same messages with the same concurrency.
// The worker counts the events meanwhile.
func Events(flags *pflag.FlagSet) scenario.Run {
	singleCount := flags.Int("single", 100_000, "events in a round with one to a request")
	batchedCount := flags.Int("batched", 2_000_000, "events in a round with 500 to a request")
	clientCount := flags.Int("clients", 32, "concurrent senders, each of which waits for its acknowledgement")
	return func(ctx context.Context, s *scenario.Session) error {
		for _, shape := range []struct{ eventCount, perMessage int }{{*singleCount, 1}, {*batchedCount, batchLength}} {
			s.PrintHeading("%d rounds of %s events, %d to a request, from %d senders",
				roundCount, scenario.FormatCount(shape.eventCount), shape.perMessage, *clientCount)
			spec := workload.Backlog(s.Seed, shape.eventCount, 100_000)
			spec.PerMessage = shape.perMessage
			err := withAPI(ctx, s, workload.Config(workload.Timed, workload.Plain),
				func(env *testenv.Env, api *apiClient) error {
					return compareTransports(ctx, s, env, api, spec, *clientCount)
				})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func compareTransports(
	ctx context.Context, s *scenario.Session, env *testenv.Env, api *apiClient, spec workload.Spec, clientCount int,
) error {
	var bodies [][]byte
	for message := range spec.Messages() {
		bodies = append(bodies, message.Body())
	}
	subject := env.Config.Namespace + ".events"
	transports := []sendFunc{
		func(ctx context.Context, body []byte) error {
			_, err := env.JetStream.Publish(ctx, subject, body)
			return err
		},
		func(ctx context.Context, body []byte) error {
			_, err := api.post(ctx, "/v1/events", body, http.StatusAccepted)
			return err
		},
	}
	elapsed := make([]time.Duration, len(transports))
	cpuTimes := make([]time.Duration, len(transports))
	servers := []*testenv.Process{api.worker, env.NATSNodes[0], env.RedisNodes[0].Process}
	for range roundCount {
		for i, send := range transports {
			cpuAtStart, startErr := readCPUTime(servers)
			start := time.Now()
			if err := sendAll(ctx, bodies, clientCount, send); err != nil {
				return err
			}
			elapsed[i] += time.Since(start)
			waitErr := scenario.WaitUntilCaughtUp(ctx, env, api.worker)
			cpuAtEnd, endErr := readCPUTime(servers)
			if err := errors.Join(startErr, waitErr, endErr); err != nil {
				return err
			}
			cpuTimes[i] += cpuAtEnd - cpuAtStart
		}
	}
	status, err := env.Reader.Status(ctx, aggregates.Query{})
	if err != nil {
		return err
	}
	sentCount := int64(len(transports) * roundCount * spec.Events)
	if appliedCount := status.Views[workload.Plain.Name].Applied; appliedCount != sentCount {
		return fmt.Errorf("wrong answer: %d events were acknowledged, and %d applied", sentCount, appliedCount)
	}
	for i, name := range []string{"JetStream", "POST /v1/events"} {
		eventCount := roundCount * spec.Events
		s.PrintValue(name, scenario.NewRate(eventCount, elapsed[i]))
		s.PrintValue("  CPU for each event, in all processes", scenario.RoundDuration(cpuTimes[i]/time.Duration(eventCount)))
	}
	ratio := elapsed[0].Seconds() / elapsed[1].Seconds()
	s.PrintTarget("ratio", fmt.Sprintf("%.2fx", ratio), "at least 0.5x", ratio >= 0.5)
	s.PrintValue("answers", "every acknowledged event was applied once")
	return nil
}

// readCPUTime returns the CPU time that servers and this process have used.
func readCPUTime(servers []*testenv.Process) (time.Duration, error) {
	var own syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &own); err != nil {
		return 0, err
	}
	total := time.Duration(own.Utime.Nano() + own.Stime.Nano())
	for _, server := range servers {
		usage, err := server.ReadUsage()
		if err != nil {
			return 0, err
		}
		total += usage.CPU
	}
	return total, nil
}

func sendAll(ctx context.Context, bodies [][]byte, clientCount int, send sendFunc) error {
	var takenCount atomic.Int64
	clients, ctx := errgroup.WithContext(ctx)
	for range clientCount {
		clients.Go(func() error {
			for index := takenCount.Add(1) - 1; index < int64(len(bodies)); index = takenCount.Add(1) - 1 {
				if err := send(ctx, bodies[index]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return clients.Wait()
}
