package httpwrites

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/pipeline/publish"
)

const (
	rankConfig = "events: {id: id}\nviews: {best: {kind: leaderboard, member: user, value: points, combine: max}}\n"
	rankView   = "best"
	// firstScore is above every score of the workload that fills the board.
	firstScore     = 1000
	requestTimeout = 10 * time.Second
)

type submitFunc func(ctx context.Context, event []byte) (publish.Receipt, error)

// Rank times submit requests that ask for a rank, over NATS and over HTTP. Each is sent when it is due, whether or
// not the one before has been answered, and gives its member a new best score.
func Rank(flags *pflag.FlagSet) scenario.Run {
	rate := flags.Int("rate", 1000, "requests a second")
	duration := flags.Duration("duration", 20*time.Second, "how long they go on, for each transport")
	memberCount := flags.Int("members", 100_000, "members on the board")
	return func(ctx context.Context, s *scenario.Session) error {
		s.PrintHeading("submit with a rank among %s members, at %s requests/s for %v",
			scenario.FormatCount(*memberCount), scenario.FormatCount(*rate), *duration)
		return withAPI(ctx, s, rankConfig, func(env *testenv.Env, api *apiClient) error {
			if err := fillBoard(ctx, env, s.Seed, *memberCount); err != nil {
				return err
			}
			requestCount := max(2, int(float64(*rate)*duration.Seconds()))
			load := rankLoad{rate: *rate, requestCount: requestCount, memberCount: *memberCount}
			err := load.measure(ctx, s, "NATS", func(ctx context.Context, event []byte) (publish.Receipt, error) {
				return publish.Submit(ctx, env.NATS, env.Config.Namespace, event, rankView)
			})
			if err != nil {
				return err
			}
			return load.measure(ctx, s, "HTTP", api.submitEvent)
		})
	}
}

func fillBoard(ctx context.Context, env *testenv.Env, seed uint64, memberCount int) error {
	spec := workload.Backlog(seed, memberCount, memberCount)
	spec.InSequence = true
	spec.IDs = true
	spec.PerMessage = batchLength
	if err := scenario.PublishAll(ctx, env, spec); err != nil {
		return err
	}
	return scenario.WaitUntilCaughtUp(ctx, env)
}

func (c *apiClient) submitEvent(ctx context.Context, event []byte) (receipt publish.Receipt, err error) {
	body, err := c.post(ctx, "/v1/submit?rank="+rankView, event, http.StatusOK)
	if err == nil {
		err = json.Unmarshal(body, &receipt)
	}
	return receipt, err
}

type rankLoad struct {
	rate, requestCount, memberCount int
	sentCount                       int // over all transports
}

func (l *rankLoad) measure(ctx context.Context, s *scenario.Session, transport string, submit submitFunc) error {
	latencies := make([]time.Duration, l.requestCount)
	requests, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range latencies {
		if testenv.Sleep(ctx, time.Until(start.Add(time.Duration(i)*time.Second/time.Duration(l.rate)))) != nil {
			break
		}
		number := l.sentCount
		l.sentCount++
		requests.Go(func() error {
			sentAt := time.Now()
			err := l.submitAndVerify(ctx, submit, number)
			latencies[i] = time.Since(sentAt)
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	s.PrintValue(transport+", p50", scenario.RoundDuration(scenario.Percentile(latencies, 0.5)))
	s.PrintDuration(transport+", p99", scenario.Percentile(latencies, 0.99), 10*time.Millisecond)
	return nil
}

// submitAndVerify checks that the rank was read after the commit. A later request may have raised the score again.
func (l *rankLoad) submitAndVerify(ctx context.Context, submit submitFunc, number int) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	score := firstScore + number
	event := fmt.Appendf(nil, `{"id":%d,"user":%q,"points":%d}`, number, workload.User(number%l.memberCount), score)
	receipt, err := submit(ctx, event)
	if err != nil {
		return err
	}
	if len(receipt.Ranks) == 1 && receipt.Ranks[0].Total == int64(l.memberCount) {
		if actual, err := strconv.Atoi(receipt.Ranks[0].Score.String()); err == nil && actual >= score {
			return nil
		}
	}
	return fmt.Errorf("wrong answer: %s got the ranks %+v", event, receipt.Ranks)
}
