package writeapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

const (
	pointsView = "views: {points: {kind: leaderboard, member: user, value: points}}\n"
	adaScores  = `{"user":"ada","points":1}`
	timeout    = 30 * time.Second
)

var testTokens = Tokens{Write: "a-write-token-of-enough-letters", Admin: "an-admin-token-of-enough-letters"}

// testEnv is the API of a running worker, on servers of its own.
type testEnv struct {
	t       *testing.T
	url     string
	nats    *testserver.NATSServer
	js      jetstream.JetStream
	backend Backend
}

// startTestEnv marks the test as parallel.
func startTestEnv(t *testing.T, yaml string) *testEnv {
	t.Parallel()
	config, err := schema.ParseConfig("tally.yaml", []byte(yaml))
	require.NoError(t, err)
	env := &testEnv{t: t, nats: testserver.NATS(t)}
	d := pipeline.Deployment{
		Config: config, NATS: env.nats.Connect(), Redis: testserver.Redis(t, "--appendonly", "no").Client(),
	}
	worker := pipeline.NewWorker(d)
	env.js = natspublish.NewJetStream(d.NATS, "")
	env.backend = Backend{
		Events:            ingress.NewPublisher(env.js, config, d.PublishSubject),
		Submit:            worker.Submit,
		Admin:             admin.New(admin.Options(d)),
		Reader:            aggregates.NewReader(d.Redis, config.Namespace),
		RewriteRedisFiles: func(context.Context) (bool, error) { return false, nil },
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	env.url = "http://" + listener.Addr().String()
	var services sync.WaitGroup
	t.Cleanup(services.Wait)
	services.Go(func() { assert.NoError(t, worker.Run(t.Context())) })
	services.Go(func() { assert.NoError(t, Serve(t.Context(), listener, testTokens, env.backend, "test")) })
	env.waitUntilVisible()
	return env
}

func (env *testEnv) waitUntilVisible() {
	ctx, cancel := context.WithTimeout(env.t.Context(), timeout)
	defer cancel()
	require.NoError(env.t, env.backend.Reader.Wait(ctx))
}

// readBoard returns the view points as "ada=3 bo=1", once it shows all that is stored.
func (env *testEnv) readBoard() string {
	env.waitUntilVisible()
	ranking, err := env.backend.Reader.Top(env.t.Context(), aggregates.Query{View: "points"})
	require.NoError(env.t, err)
	var rows []string
	for _, entry := range ranking.Entries {
		rows = append(rows, entry.Member+"="+entry.Score.String())
	}
	return strings.Join(rows, " ")
}

func (env *testEnv) openStream() jetstream.Stream {
	stream, err := env.js.Stream(env.t.Context(), "tally_events")
	require.NoError(env.t, err)
	return stream
}

func (env *testEnv) updateStream(change func(*jetstream.StreamConfig)) {
	config := env.openStream().CachedInfo().Config
	change(&config)
	_, err := env.js.UpdateStream(env.t.Context(), config)
	require.NoError(env.t, err)
}

// post sends the token of the path, and then header, which is pairs of a name and a value. It returns the body.
func (env *testEnv) post(expectedStatus int, path, body string, header ...string) string {
	env.t.Helper()
	request, err := http.NewRequest(http.MethodPost, env.url+path, strings.NewReader(body))
	require.NoError(env.t, err)
	request.Header.Set("Authorization", "Bearer "+testTokens.Write)
	if strings.HasPrefix(path, adminPrefix) {
		request.Header.Set("Authorization", "Bearer "+testTokens.Admin)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return env.sendRequest(expectedStatus, request)
}

func (env *testEnv) sendRequest(expectedStatus int, request *http.Request) string {
	env.t.Helper()
	response, err := http.DefaultClient.Do(request)
	require.NoError(env.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(env.t, err)
	require.Equal(env.t, expectedStatus, response.StatusCode, "%s: %s", request.URL, text)
	return string(text)
}

func compress(t *testing.T, text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := io.WriteString(writer, text)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return compressed.String()
}
