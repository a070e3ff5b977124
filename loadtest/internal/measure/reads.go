package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// processStartTime is the allowance for starting a `query` process, on top of a read's own target.
const processStartTime = 23 * time.Millisecond

// Reads times every read verb through the Go reader, HTTP and the query program.
func Reads(flags *pflag.FlagSet) scenario.Run {
	var data readData
	flags.IntVar(&data.memberCount, "members", 1_000_000, "members of the board and of the other large views")
	flags.IntVar(&data.scoreCount, "scores", 1_000_000, "distinct scores on the board; fewer make more ties")
	flags.IntVar(&data.dailyMemberCount, "daily-members", 50_000, "members on each of the 30 days of the set")
	sampleCount := flags.Int("samples", 1000, "most reads of each kind through each interface")
	timeLimit := flags.Duration("duration", 500*time.Millisecond, "time after which no more samples are taken")
	only := addOnlyFlag(flags, "verbs")
	return func(ctx context.Context, s *scenario.Session) error {
		data.seed = s.Seed
		data.now = time.Now()
		selected, err := selectByName(only, data.listReads(), func(read readCase) string { return read.verb })
		if err != nil {
			return err
		}
		return s.WithWorker(ctx, data.newConfig(), func(env *testenv.Env, worker *testenv.Process) error {
			if err := errors.Join(data.publish(ctx, env), scenario.WaitUntilCaughtUp(ctx, env, worker)); err != nil {
				return err
			}
			address := testenv.FreePort().Address()
			if _, err := env.Spawn("query", "serve", "--listen", address); err != nil {
				return err
			}
			timer := readTimer{s, env, "http://" + address + "/v1", *sampleCount, *timeLimit}
			err := testenv.WaitUntil(ctx, "query serve", func() error { return httpGet(ctx, timer.baseURL+"/views") })
			if err != nil {
				return err
			}
			for _, read := range selected {
				s.PrintHeading("%s: %s", read.verb, read.description)
				if err := timer.measure(ctx, read); err != nil {
					return fmt.Errorf("%s: %w", read.verb, err)
				}
			}
			return nil
		})
	}
}

type readTimer struct {
	session     *scenario.Session
	env         *testenv.Env
	baseURL     string
	sampleCount int
	timeLimit   time.Duration
}

func (t readTimer) measure(ctx context.Context, read readCase) error {
	for _, client := range []struct {
		name   string
		target time.Duration
		send   func(aggregates.Query) error
	}{
		{"Go reader", read.target, func(query aggregates.Query) error { return read.call(ctx, t.env.Reader, query) }},
		{"HTTP", read.target, func(query aggregates.Query) error {
			path, err := url.JoinPath(t.baseURL, read.verb, query.View)
			if err != nil {
				return err
			}
			return httpGet(ctx, path+"?"+toParameters(query).Encode())
		}},
		{"query process", read.target + processStartTime, func(query aggregates.Query) error {
			_, err := t.env.Output(ctx, "query", toArguments(read.verb, query)...)
			return err
		}},
	} {
		var latencies []time.Duration
		deadline := time.Now().Add(t.timeLimit)
		for len(latencies) == 0 || len(latencies) < t.sampleCount && time.Now().Before(deadline) {
			query := read.newQuery()
			start := time.Now()
			if err := client.send(query); err != nil {
				return err
			}
			latencies = append(latencies, time.Since(start))
		}
		printLatency(t.session, fmt.Sprintf("%s (%d reads)", client.name, len(latencies)), latencies, client.target)
	}
	return nil
}

func toParameters(query aggregates.Query) url.Values {
	values := url.Values{"at": query.At}
	for name, value := range map[string]string{
		"member": query.Member, "from": query.From, "to": query.To, "min": query.Min, "period": query.Period,
		"limit": strconv.Itoa(query.Limit), "offset": strconv.Itoa(query.Offset),
	} {
		if value != "" && value != "0" {
			values.Set(name, value)
		}
	}
	return values
}

func toArguments(verb string, query aggregates.Query) []string {
	args := []string{verb}
	if query.View != "" {
		args = append(args, query.View)
	}
	for name, values := range toParameters(query) {
		for _, value := range values {
			if name != "member" {
				value = "--" + name + "=" + value
			}
			args = append(args, value)
		}
	}
	return args
}

func httpGet(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", address, response.Status, body)
	}
	return errors.Join(err, response.Body.Close())
}
