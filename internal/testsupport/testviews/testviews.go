// Package testviews is the fixture for tests of reads: real
// servers, a running worker, a view of every kind and a few events.
package testviews

import (
	"context"
	_ "embed"
	"encoding/json"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

// Timeout bounds a wait for something that is sure to happen.
const Timeout = 30 * time.Second

var (
	//go:embed tally.yaml
	config string
	//go:embed events.jsonl
	events string
)

// UnsafeMembers would be interpreted by a browser, a spreadsheet, a terminal or a TSV parser unless escaped.
var UnsafeMembers = []string{
	"<img src=x onerror=alert(1)>",
	"=1+1",
	"\x1b]0;title\a\x1b[2J\u009b31m",
	"tab\there\nnewline\r",
	"\u202egnp.exe",
}

// Views is a running deployment that holds tally.yaml and events.jsonl.
type Views struct {
	NATS   *testserver.NATSServer
	Redis  *testserver.RedisServer
	Reader *aggregates.Reader
	// StopWorker returns once the worker has stopped.
	StopWorker func()

	t          testing.TB
	deployment pipeline.Deployment
}

// Start returns once the views show the events.
func Start(t testing.TB) *Views {
	t.Helper()
	v := startDeployment(t, testserver.NATS(t), testserver.Redis(t), config)
	v.Publish(events)
	return v
}

// StartNamespace starts a second deployment on the servers of v, with no events. configYAML must set namespace.
func (v *Views) StartNamespace(configYAML string) *Views {
	v.t.Helper()
	return startDeployment(v.t, v.NATS, v.Redis, configYAML)
}

func startDeployment(t testing.TB, nats *testserver.NATSServer, redis *testserver.RedisServer, yaml string) *Views {
	t.Helper()
	parsed, err := schema.ParseConfig("tally.yaml", []byte(yaml))
	require.NoError(t, err)
	v := &Views{t: t, NATS: nats, Redis: redis, Reader: aggregates.NewReader(redis.Client(), parsed.Namespace)}
	v.deployment = pipeline.Deployment{Config: parsed, NATS: nats.Connect(), Redis: redis.Client(), Log: zerolog.Nop()}
	require.NoError(t, v.deployment.Prepare(t.Context()))
	v.StopWorker = runInBackground(t, pipeline.NewWorker(v.deployment).Run)
	return v
}

// Publish sends one message, and returns once the views show it.
func (v *Views) Publish(body string) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), Timeout)
	defer cancel()
	_, err := v.deployment.NATS.RequestWithContext(ctx, v.deployment.Config.Namespace+".events", []byte(body))
	require.NoError(v.t, err)
	require.NoError(v.t, v.Reader.Wait(ctx))
}

// AddScore gives points to members, each in a region named after itself.
func (v *Views) AddScore(points int, members ...string) {
	v.t.Helper()
	batch := make([]map[string]any, len(members))
	for i, member := range members {
		batch[i] = map[string]any{
			"time": "2026-03-10T13:00:00Z", "type": "score", "user": member, "region": member, "points": points,
		}
	}
	body, err := json.Marshal(batch)
	require.NoError(v.t, err)
	v.Publish(string(body))
}

// Serve starts the HTTP API on a free loopback port. Stop returns once it has shut down.
func Serve(t testing.TB, reader *aggregates.Reader, options httpapi.Options) (url string, stop func()) {
	t.Helper()
	options.Address = "127.0.0.1:0"
	options.Version = "test"
	server, err := httpapi.Listen(options)
	require.NoError(t, err)
	return server.URL(), runInBackground(t, func(ctx context.Context) error { return server.Serve(ctx, reader) })
}

// runInBackground runs a service until stop is called or the test ends.
func runInBackground(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, run(ctx))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}
