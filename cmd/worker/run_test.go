package main_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

const annScores = `{"user":"ann","points":1}`

// publishTo sends an event as any NATS client would, once a stream at addr takes it.
func publishTo(t *testing.T, addr, event string) {
	t.Helper()
	waitUntil(t, func() bool {
		conn, err := nats.Connect(addr)
		if err != nil {
			return false
		}
		defer conn.Close()
		_, err = conn.Request("tally.events", []byte(event), waitTimeout)
		return err == nil
	})
}

func TestRunWaitsForItsServersAndServesMetrics(t *testing.T) {
	p := newProject(t, pointsConfig)
	_, redis := p.useExternalServers()
	redis.Stop()
	worker := p.start().waitForStatus("/livez", http.StatusOK).waitForStatus("/readyz", http.StatusServiceUnavailable)
	_, page := worker.get("/metrics")
	assert.Contains(t, page, "tallyline_status_up 0")

	require.NoError(t, redis.Start())
	worker.waitUntilReady()
	p.send(annScores, annScores, `{"user":"bob"}`, "{broken")
	_, page = worker.get("/metrics")
	for _, line := range []string{
		`tallyline_events_total{outcome="accepted"} 3`, `tallyline_events_total{outcome="invalid"} 1`,
		`tallyline_view_events_total{outcome="missing",view="points"} 1`,
		"tallyline_workers 1", "tallyline_lag_messages 0",
		`tallyline_commit_seconds_count{view="points"}`, `tallyline_committed_writes_total{view="points"}`,
	} {
		assert.Contains(t, page, line)
	}
	assert.NotContains(t, page, `"ann"`)

	redis.Stop()
	worker.waitForStatus("/readyz", http.StatusServiceUnavailable)
	require.NoError(t, redis.Start())
	worker.waitUntilReady().terminate()
	for line := range strings.Lines(worker.log()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestAlertRulesNameMetricsThatExist(t *testing.T) {
	p := newProject(t, pointsConfig+"  known: {kind: seen, member: user, capacity: 100}")
	worker := p.start("--listen", testserver.FreeAddr()).waitUntilReady()
	p.send(annScores)
	p.query("status", "--wait") // the lag is then known
	_, page := worker.get("/metrics")
	rules, err := os.ReadFile("../../deploy/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`tallyline_\w+`).FindAllString(string(rules), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, page, "# TYPE "+name+" ")
	}
}

func TestAStandbyTakesOverTheEmbeddedServers(t *testing.T) {
	p := newProject(t, pointsConfig)
	addr := testserver.FreeAddr()
	first := p.start("--listen", addr).waitUntilReady()
	second := p.start("--listen", addr).waitUntilReady()
	publishTo(t, addr, annScores)

	first.terminate()
	publishTo(t, addr, annScores)
	p.query("status", "--wait")
	assert.Equal(t, "ann=2", p.readBoard("points"))

	third := p.start("--listen", addr).waitUntilReady()
	second.process.Kill()
	publishTo(t, addr, annScores)
	p.query("status", "--wait")
	assert.Equal(t, "ann=3", p.readBoard("points"))

	// Redis must not outlive its worker. This client, unlike the commands, never starts a server.
	socket := filepath.Join(p.dir, ".tally", "redis", "redis.sock")
	isRedisListening := func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
		return err == nil && conn.Close() == nil
	}
	require.True(t, isRedisListening())
	third.process.Kill()
	waitUntil(t, func() bool { return !isRedisListening() })
	assert.Equal(t, "ann=3", p.readBoard("points"))
}

func TestCommandsRunAtOnceWithAWorkerComingAndGoing(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.send(annScores)
	const files = 4
	var commands sync.WaitGroup
	for i := range files {
		name := fmt.Sprint(i, ".jsonl")
		p.write(name, fmt.Sprintf(`{"user":"ann","points":1,"file":%d}`, i))
		commands.Go(func() {
			for _, line := range []string{"query top points", "worker publish --wait " + name, "query top points"} {
				words := strings.Fields(line)
				actual := p.run(words[0], words[1:]...)
				assert.Zero(t, actual.status, "%s: %s", line, actual.stderr)
			}
		})
	}
	p.start("--listen", testserver.FreeAddr()).waitUntilReady().terminate()
	commands.Wait()
	assert.Equal(t, fmt.Sprint("ann=", files+1), p.readBoard("points"))
}

func TestStatusWaitsAfterAKilledWorkerButNotAfterAStoppedOne(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.start("--listen", testserver.FreeAddr()).waitUntilReady().process.Kill()
	assert.Contains(t, p.run("query", "status", "--wait", "--timeout", "100ms").stderr, "did not catch up")

	worker := p.start("--listen", testserver.FreeAddr()).waitUntilReady()
	p.query("status", "--wait")
	worker.terminate()
	p.query("status", "--wait")
}
