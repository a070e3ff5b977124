package pipeline_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

// timeout bounds a wait for something that is sure to happen.
const timeout = 30 * time.Second

// The tests that do not disrupt a server share these, with a namespace each.
var (
	sharedNATS  *nats.Conn
	sharedRedis *redis.Client
	namespaces  atomic.Int64
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores. The command line still wins.
	err := errors.Join(flag.Set("test.parallel", "12"), withSharedServers(m.Run))
	err = errors.Join(err, findLeakedGoroutines())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// findLeakedGoroutines fails if a goroutine still runs the pipeline's code, or reads a Redis subscription, after
// every worker has stopped. It ignores the goroutines of the NATS servers in this process.
func findLeakedGoroutines() error {
	var leaked []string
	for range 50 {
		var stacks strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil {
			return err
		}
		leaked = slices.DeleteFunc(strings.Split(stacks.String(), "\n\n"), func(stack string) bool {
			return !workerFrame.MatchString(stack)
		})
		if len(leaked) == 0 {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("leaked goroutines:\n%s", strings.Join(leaked, "\n\n"))
}

var workerFrame = regexp.MustCompile(`\t\S*(tallyline/pipeline(\.|/internal/)|go-redis/v9\.\(\*channel\))`)

func withSharedServers(run func() int) error {
	dir, err := os.MkdirTemp("", "pipeline-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	natsServer, err := testserver.StartNATS(dir)
	if err != nil {
		return err
	}
	defer natsServer.Close()
	redisServer, err := testserver.StartRedis(dir, "--appendonly", "no")
	if err != nil {
		return err
	}
	defer redisServer.Close()
	sharedNATS, sharedRedis = natsServer.Connect(), redisServer.Client()
	run()
	return nil
}

// testEnv is one namespace on a pair of servers, and the configuration that it has now.
// To give it a server of its own, set Redis or NATS before anything else.
type testEnv struct {
	hasFailoverGracePeriod bool // for as long as a real worker does

	Config *schema.Config
	NATS   *nats.Conn
	Redis  redis.UniversalClient
	Log    zerolog.Logger

	t         testing.TB
	ctx       context.Context
	namespace string
	logged    logBuffer
}

// newTestEnv takes a configuration without its namespace. It starts no worker.
func newTestEnv(t testing.TB, config string) *testEnv {
	t.Helper()
	s := &testEnv{t: t, ctx: t.Context(), namespace: fmt.Sprintf("n%d", namespaces.Add(1))}
	s.NATS, s.Redis, s.Log = sharedNATS, sharedRedis, zerolog.New(&s.logged).With().Timestamp().Logger()
	s.configure(config)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the workers' log:\n%s", s.logged.String())
		}
	})
	return s
}

// startTestEnv is newTestEnv for a parallel test, with a worker started.
func startTestEnv(t *testing.T, config string) *testEnv {
	t.Helper()
	t.Parallel()
	s := newTestEnv(t, config)
	s.startWorker()
	return s
}

// configure sets the configuration of the workers that start from now on. $NS stands for the namespace.
func (s *testEnv) configure(config string) {
	s.t.Helper()
	var err error
	s.Config, err = schema.ParseConfig("tally.yaml",
		[]byte(strings.ReplaceAll("namespace: $NS\n"+config, "$NS", s.namespace)))
	require.NoError(s.t, err)
}

// useDedicatedRedis moves the environment to a server that the test may disrupt.
func (s *testEnv) useDedicatedRedis(args ...string) *testserver.RedisServer {
	server := testserver.Redis(s.t, args...)
	s.Redis = server.Client()
	return server
}

// useDedicatedNATS moves the environment to a server that the test may disrupt.
func (s *testEnv) useDedicatedNATS() *testserver.NATSServer {
	server := testserver.NATS(s.t)
	s.NATS = server.Connect()
	return server
}

func (s *testEnv) getDeployment() pipeline.Deployment {
	return pipeline.Deployment{Config: s.Config, NATS: s.NATS, Redis: s.Redis, Log: s.Log}
}

func (s *testEnv) newAdmin() *admin.Client { return newAdmin(s.getDeployment()) }

func newAdmin(d pipeline.Deployment) *admin.Client { return admin.New(admin.Options(d)) }

func (s *testEnv) newReader() *aggregates.Reader { return aggregates.NewReader(s.Redis, s.namespace) }

func (s *testEnv) newJetStream() jetstream.JetStream {
	js, err := jetstream.New(s.NATS)
	require.NoError(s.t, err)
	return js
}

// publish stores each text as a message in the environment's own stream.
func (s *testEnv) publish(messages ...string) {
	s.t.Helper()
	require.NoError(s.t, s.getDeployment().Prepare(s.ctx))
	s.publishTo(s.namespace+".events", messages...)
}

func (s *testEnv) publishTo(subject string, messages ...string) {
	s.t.Helper()
	js := s.newJetStream()
	for _, message := range messages {
		_, err := js.Publish(s.ctx, subject, []byte(message))
		require.NoError(s.t, err)
	}
}

// waitUntilVisible returns once the running workers have made all that was published visible.
func (s *testEnv) waitUntilVisible() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	require.NoError(s.t, s.newReader().Wait(ctx))
}

// publishAndWait is publish, then wait.
func (s *testEnv) publishAndWait(messages ...string) {
	s.t.Helper()
	s.publish(messages...)
	s.waitUntilVisible()
}

func (s *testEnv) newWorker() *pipeline.Worker {
	w := pipeline.NewWorker(s.getDeployment())
	if !s.hasFailoverGracePeriod {
		w.DisableFailoverGracePeriod()
	}
	return w
}

// runOnce runs a worker until it has caught up, or fails.
func (s *testEnv) runOnce() error {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.newWorker().RunUntilCaughtUp(ctx)
}

// catchUp is runOnce that must succeed.
func (s *testEnv) catchUp() {
	s.t.Helper()
	require.NoError(s.t, s.runOnce())
}

func (s *testEnv) waitUntil(description string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(20 * time.Millisecond) {
		require.False(s.t, time.Now().After(deadline), "still waiting until %s", description)
	}
}

// testWorker is a running worker.
type testWorker struct {
	worker  *pipeline.Worker
	t       testing.TB
	commits atomic.Int64 // of views, with events in them
	cancel  context.CancelFunc
	ended   chan struct{}
	err     error
}

// startWorker returns once a new worker is ready. The worker stops with the test, which fails if it did.
func (s *testEnv) startWorker() *testWorker {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.ctx)
	p := &testWorker{worker: s.newWorker(), t: s.t, cancel: cancel, ended: make(chan struct{})}
	p.worker.OnCommit = func(c pipeline.Commit) { p.commits.Add(int64(min(1, c.Events))) }
	go func() {
		defer close(p.ended)
		p.err = p.worker.Run(ctx)
	}()
	s.t.Cleanup(p.stop)
	s.waitUntil("the worker is ready", func() bool { return p.hasEnded() || p.isReady() })
	return p
}

func (p *testWorker) isReady() bool { return p.worker.Ready() == nil }

func (p *testWorker) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *testWorker) stop() {
	p.cancel()
	<-p.ended
	assert.NoError(p.t, p.failure())
}

// failure waits for the worker to stop by itself, and takes its error.
func (p *testWorker) failure() (err error) {
	select {
	case <-p.ended:
		err, p.err = p.err, nil
	case <-time.After(timeout):
		require.Fail(p.t, "the worker goes on")
	}
	return err
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
