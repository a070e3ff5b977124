package main_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChangesShowAtOnceWithNoWorkerRunning(t *testing.T) {
	p := newProject(t, pointsConfig+"  plays: {kind: leaderboard, member: user}")
	p.send(annScores, `{"user":"bob","points":2}`, `{"user":"cy","points":3}`)

	p.worker("ban", "cy", "--view", "points")
	p.worker("set", "points", "bob", "-5")
	p.worker("forget", "ann")
	assert.Equal(t, "bob=-5", p.readBoard("points"))
	assert.Equal(t, "bob=1 cy=1", p.readBoard("plays"))
	assert.Equal(t, 3, p.run("query", "rank", "points", "ann").status)

	p.worker("unban", "cy", "--view", "points")
	p.worker("rebuild", "points")
	assert.Equal(t, "cy=3 bob=-5", p.readBoard("points"))

	assert.Equal(t, 2, p.run("worker", "ban", "cy", "--view", "pionts").status)
	assert.Equal(t, 2, p.run("worker", "set", "points", "cy", "lots").status)

	p.write("tally.yaml", pointsConfig)
	p.worker("drop", "plays")
	assert.Equal(t, 2, p.run("query", "top", "plays").status)
}

func TestAChangeWaitsForAWorkerOnlyIfThereIsOne(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.useExternalServers()
	worker := p.start().waitUntilReady()
	p.send(annScores, `{"user":"bob","points":2}`)
	p.worker("ban", "bob")
	assert.Equal(t, "ann=1", p.readBoard("points"))

	worker.terminate()
	actual := p.run("worker", "unban", "bob")
	assert.Zero(t, actual.status)
	assert.Contains(t, actual.stderr, "No worker is running")
	assert.Equal(t, "ann=1", p.readBoard("points"))
	p.worker("run", "--until-caught-up")
	assert.Equal(t, "bob=2 ann=1", p.readBoard("points"))
}

func TestLostEventsStopTheWorkerUntilTheGapIsAccepted(t *testing.T) {
	p := newProject(t, pointsConfig)
	server, _ := p.useExternalServers()
	p.worker("run", "--until-caught-up")
	publishTo(t, server.Addr(), annScores)
	p.worker("run", "--until-caught-up")

	publishTo(t, server.Addr(), `{"user":"ann","points":10}`)
	js, err := jetstream.New(server.Connect())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), "tally_events")
	require.NoError(t, err)
	require.NoError(t, stream.Purge(t.Context()))
	publishTo(t, server.Addr(), `{"user":"ann","points":100}`)

	actual := p.run("worker", "run")
	assert.Equal(t, 1, actual.status)
	assert.Contains(t, actual.stderr, "worker accept-gap")

	assert.Contains(t, p.run("worker", "accept-gap").stderr, "tally_events")
	p.worker("run", "--until-caught-up")
	assert.Equal(t, "ann=101", p.readBoard("points"))
	assert.Contains(t, p.query("top", "points", "--json"), "complete_from")
}
