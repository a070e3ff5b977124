//go:build natscli

// These tests drive the stock `nats` tool, which takes minutes to compile, so
// only `make test-nats-cli` runs them.

package main_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestNATSToolPublishes(t *testing.T) {
	p := newProject(t, pointsConfig)
	addr := testserver.FreeAddr()
	p.start("--listen", addr).waitUntilReady()
	p.requireSuccess(p.run("nats", "--no-context", "-s", addr, "pub", "tally.events", annScores))
	p.query("status", "--wait")
	assert.Equal(t, "ann=1", p.readBoard("points"))

	stored := p.run("nats", "--no-context", "-s", addr, "--nkey", ".tally/nats.nk",
		"stream", "get", "tally_events", "1")
	assert.Contains(t, p.requireSuccess(stored), annScores)
}

func TestNATSToolMakesThePartitions(t *testing.T) {
	p, _ := newPartitionedProject(t)
	p.runManualBlock("partitions")
	p.requireSuccess(p.run("nats", "request", "clicks.ann", `{"user":"ann"}`))
	p.worker("run", "--until-caught-up")
	assert.Equal(t, "ann=1", p.readBoard("clicks"))
}

func TestNATSToolBacksUpAndRestores(t *testing.T) {
	p := newProject(t, pointsConfig)
	_, redis := p.useExternalServers()
	require.NoError(t, redis.Client().ConfigSet(t.Context(), "repl-diskless-sync-delay", "0").Err())
	worker := p.start().waitUntilReady()
	p.send(annScores, `{"user":"bob","points":2}`)
	p.worker("ban", "bob")
	p.runManualBlock("external backup")
	worker.terminate()

	for _, redisArgs := range [][]string{{"--dir", filepath.Join(p.dir, "backup"), "--appendonly", "no"}, nil} {
		nats := testserver.NATS(t)
		p.env = append(p.env, "NATS_URL="+nats.URL(), "REDIS_URL="+testserver.Redis(t, redisArgs...).URL())
		p.runManualBlock("external restore")
		assert.Equal(t, "ann=1", p.readBoard("points"))

		publishTo(t, nats.Addr(), annScores)
		p.worker("run", "--until-caught-up")
		assert.Equal(t, "ann=2", p.readBoard("points"))
	}
}
