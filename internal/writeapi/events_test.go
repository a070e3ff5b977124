package writeapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/ingress"
)

func TestEveryFormOfBodyIsStoredBeforeTheResponse(t *testing.T) {
	env := startTestEnv(t, pointsView)
	for i, body := range []string{adaScores, "[" + adaScores + "," + adaScores + "]", adaScores + "\nnot JSON\n"} {
		expected := fmt.Sprintf(`{"stream":"tally_events","sequence":%d}`, i+1)
		assert.JSONEq(t, expected, env.post(http.StatusAccepted, eventsPath, body))
		stored, err := env.openStream().GetMsg(t.Context(), uint64(i+1))
		require.NoError(t, err)
		assert.Equal(t, body, string(stored.Data))
	}
	env.post(http.StatusAccepted, eventsPath, compress(t, strings.Repeat(adaScores+"\n", 1000)),
		"Content-Encoding", "gzip")
	assert.Equal(t, "ada=1004", env.readBoard())
}

func TestConcurrentRequestsCountOnceEach(t *testing.T) {
	env := startTestEnv(t, pointsView)
	var clients sync.WaitGroup
	for _, body := range slices.Repeat([]string{adaScores, adaScores + "\n", `{"user":"ada","points":[`, `1]}`}, 4) {
		clients.Go(func() {
			for range 25 {
				env.post(http.StatusAccepted, eventsPath, body)
			}
		})
	}
	clients.Wait()
	assert.Equal(t, "ada=200", env.readBoard())
}

func TestARetryWithTheSameKeyCountsOnce(t *testing.T) {
	env := startTestEnv(t, pointsView)
	var retries sync.WaitGroup
	for range 8 {
		retries.Go(func() { env.post(http.StatusAccepted, eventsPath, adaScores, ingress.KeyHeader, "a") })
	}
	retries.Wait()
	assert.JSONEq(t, `{"stream":"tally_events","sequence":1,"duplicate":true}`,
		env.post(http.StatusAccepted, eventsPath, adaScores, ingress.KeyHeader, "a"))
	env.post(http.StatusUnprocessableEntity, eventsPath, `{"user":"bo","points":1}`, ingress.KeyHeader, "a")
	for range 2 {
		receipt := env.post(http.StatusOK, submitPath+"?rank=points", adaScores, ingress.KeyHeader, "b")
		assert.JSONEq(t, `{"outcome":"accepted","views":{},"ranks":[
			{"view":"points","period":"all","group":"","member":"ada","rank":1,"score":2,"total":1}]}`, receipt)
	}
	assert.Equal(t, "ada=2", env.readBoard())
}

func TestARetryMustBeOfTheSameCloudEvent(t *testing.T) {
	env := startTestEnv(t, pointsView)
	for range 2 {
		env.post(http.StatusAccepted, eventsPath, `{"id":" a\nb ","user":"ada","points":1}`,
			ingress.KeyHeader, "structured", "Content-Type", structuredEventType)
	}
	env.post(http.StatusAccepted, eventsPath, adaScores, ingress.KeyHeader, "1", "Ce-Id", "1", "Ce-Source", "eu")
	env.post(http.StatusUnprocessableEntity, eventsPath, adaScores,
		ingress.KeyHeader, "1", "Ce-Id", "1", "Ce-Source", "us")
	assert.Equal(t, "ada=2", env.readBoard())
}

func TestAKeyInTheIDOutlastsTheDuplicateWindow(t *testing.T) {
	env := startTestEnv(t, "events: {id: [$header.Idempotency-Key, $event_index]}\n"+pointsView)
	env.updateStream(func(config *jetstream.StreamConfig) { config.Duplicates = 100 * time.Millisecond })
	require.Eventually(t, func() bool {
		response := env.post(http.StatusAccepted, eventsPath, adaScores+"\n"+adaScores, ingress.KeyHeader, "a")
		return strings.Contains(response, `"sequence":2`)
	}, timeout, 50*time.Millisecond)
	assert.Equal(t, "ada=2", env.readBoard())
}

func TestOnlyHeadersThatMayBeFieldsAreStored(t *testing.T) {
	env := startTestEnv(t,
		"views: {v: {kind: counter, by: [$header.tenant, $header.Authorization, $header.Nats-Rollup, $header.cookie]}}")
	env.post(http.StatusAccepted, eventsPath, "", "Ce-Id", "1", "Tenant", "a", "Other", "b", "Nats-Rollup", "all",
		"Cookie", "c=d", "Nats-Msg-Id", "1")
	stored, err := env.openStream().GetMsg(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, nats.Header{"ce-id": {"1"}, "tenant": {"a"}}, stored.Header)
	assert.Equal(t, "{}", string(stored.Data))
}

func TestTheCloudEventsSDKSendsInBothModes(t *testing.T) {
	env := startTestEnv(t, `
events:
  id: [$header.ce-source, $header.ce-id]
  time: $header.ce-time
  derive:
    player: user ?? data.user
    score: points ?? data.points
views:
  points: {kind: leaderboard, member: player, value: score, where: {$header.ce-type: score}}
`)
	client, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(env.url+eventsPath),
		cloudevents.WithHeader("Authorization", "Bearer "+testTokens.Write))
	require.NoError(t, err)
	for _, mode := range []string{"binary", "structured", "binary", "structured"} {
		ctx := cloudevents.WithEncodingBinary(t.Context())
		if mode == "structured" {
			ctx = cloudevents.WithEncodingStructured(t.Context())
		}
		e := cloudevents.NewEvent()
		e.SetID(mode)
		e.SetSource("https://game.example")
		e.SetType("score")
		e.SetTime(time.Date(2026, time.March, 9, 0, 0, 0, 0, time.UTC))
		require.NoError(t, e.SetData(cloudevents.ApplicationJSON, map[string]any{"user": mode, "points": len(mode)}))
		result := client.Send(ctx, e)
		require.True(t, cloudevents.IsACK(result), result)
	}
	assert.Equal(t, "structured=10 binary=6", env.readBoard())
	status, err := env.backend.Reader.Status(t.Context(), aggregates.Query{})
	require.NoError(t, err)
	assert.Equal(t, aggregates.EventCounts{Accepted: 2, Replay: 2}, status.Events)
}

func TestARefusedRequestStoresNothing(t *testing.T) {
	env := startTestEnv(t, pointsView)
	maxBytes := env.backend.Events.GetMaxMessageBytes()
	gzipped := []string{"Content-Encoding", "gzip"}
	compressed := compress(t, adaScores)
	var attributes strings.Builder
	for i := range 70 {
		fmt.Fprintf(&attributes, `"a%d":"%01000d",`, i, i)
	}
	largeEnvelope := "{" + attributes.String() + `"id":"1"}`
	for _, c := range []struct {
		status               int
		path, body, expected string
		header               []string
	}{
		{400, eventsPath, " \n", "the body is empty", nil},
		{400, eventsPath + "?rank=points", adaScores, "no query parameters", nil},
		{400, eventsPath, adaScores, "does not match its Content-Encoding", gzipped},
		{400, eventsPath, compressed[:len(compressed)-1], "truncated", gzipped},
		{400, eventsPath, adaScores, "1 to 255 bytes", []string{ingress.KeyHeader, strings.Repeat("k", 256)}},
		{400, submitPath, adaScores + "\n" + adaScores, "one event, not 2", nil},
		{400, submitPath + "?rank=nonesuch", adaScores, "not a running leaderboard", nil},
		{400, submitPath + "?ranks=points", adaScores, "only the parameter rank", nil},
		{401, eventsPath, adaScores, WriteTokenVariable, []string{"Authorization", ""}},
		{401, submitPath, adaScores, WriteTokenVariable, []string{"Authorization", "Bearer " + testTokens.Admin}},
		{401, adminPrefix + "ban", `{}`, AdminTokenVariable, []string{"Authorization", "Bearer " + testTokens.Write}},
		{404, "/v1/top/points", "", "no such path", nil},
		{413, eventsPath, compress(t, strings.Repeat(" ", maxBytes+1)), "decompresses to more than", gzipped},
		{413, eventsPath, strings.Repeat("x", maxBytes), "including its headers", []string{"Ce-Id", "1"}},
		{413, eventsPath, largeEnvelope, "64 KiB of headers", []string{"Content-Type", structuredEventType}},
		{415, eventsPath, adaScores, "must be gzip", []string{"Content-Encoding", "br"}},
	} {
		assert.Contains(t, env.post(c.status, c.path, c.body, c.header...), c.expected)
	}
	env.updateStream(func(config *jetstream.StreamConfig) { config.MaxMsgSize = 10 })
	env.post(http.StatusRequestEntityTooLarge, eventsPath, adaScores)
	env.updateStream(func(config *jetstream.StreamConfig) {
		config.MaxMsgSize = -1
		config.MaxBytes = 10
	})
	env.post(http.StatusInsufficientStorage, eventsPath, adaScores)
	assert.Zero(t, env.openStream().CachedInfo().State.Msgs)

	env.nats.Stop()
	require.Eventually(t, env.js.Conn().IsReconnecting, timeout, time.Millisecond)
	assert.Contains(t, env.post(http.StatusServiceUnavailable, eventsPath, adaScores), "nothing was stored")
}
