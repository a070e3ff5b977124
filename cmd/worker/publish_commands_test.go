package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestPublishingAGrownFileSendsOnlyTheRest(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("a.jsonl", strings.Repeat(annScores+"\n", 3))
	p.worker("publish", "a.jsonl")
	p.write("b.jsonl", strings.Repeat(annScores+"\n", 4))
	assert.Contains(t, p.run("worker", "publish", "b.jsonl").stderr,
		"b.jsonl: has grown: skipped 3 events already published, and published the other 1\n")
	assert.Equal(t, "ann=4", p.readBoard("points"))
}

func TestCommandsReturnWhileAnotherNamespaceHasAWorker(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.start("--namespace", "other", "--listen", testserver.FreeAddr()).waitUntilReady()
	p.send(annScores, `{"user":"bob","points":2}`)
	p.worker("ban", "bob")
	p.worker("accept-gap")
	assert.Equal(t, "ann=1", p.readBoard("points"))
}

func TestPublishReportsAConfigurationThatDiffersFromTheWorkers(t *testing.T) {
	p := newProject(t, pointsConfig+"  old: {kind: counter}")
	p.start("--listen", testserver.FreeAddr()).waitUntilReady()
	assert.NotContains(t, p.runWithStdin(annScores, "worker", "publish", "--wait", "-").stderr, "differs")

	p.write("tally.yaml", "views: {points: {kind: leaderboard, member: user}, added: {kind: counter}}")
	published := p.runWithStdin(annScores, "worker", "publish", "--wait", "-")
	assert.NotContains(t, p.requireSuccess(published), "added")
	assert.Contains(t, published.stderr, "configuration differs from this one: "+
		"it defines points differently; it does not count added; it also counts old.")
}

func TestPublishSaysWhatItWaitsFor(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.useExternalServers()
	publish := p.pipeInto(annScores+"\n", "publish", "--wait")
	require.NoError(t, publish.stdin.Close())
	assert.Contains(t, publish.readMessage(), "published 1 event")
	assert.Contains(t, publish.readMessage(), "Waiting for a worker")
	assert.Contains(t, publish.readMessage(), "waiting for the views to catch up")
}

func TestAnOpenPipeIsCountedAndDoesNotBlockOtherCommands(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.pipeInto(annScores+"\n"+`{"user":"bob","points":2}`+"\n", "publish")
	p.waitForTop("bob\t2")
	p.worker("ban", "bob")
	assert.Equal(t, "ann=1", p.readBoard("points"))
}

func TestFollowCountsEachLineOnceAcrossAKillAndARotation(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("app.csv", "user,points\nann,1\nann,1")
	follower := p.startCommand("publish", "--follow", "app.csv")
	p.waitForTop("ann\t1\n")
	follower.process.Kill()

	p.write("app.csv", "user,points\nann,1\nann,10\n")
	require.NoError(t, os.Rename(filepath.Join(p.dir, "app.csv"), filepath.Join(p.dir, "app.csv.1")))
	p.write("app.csv", "user,points\nann,100\n")
	follower = p.startCommand("publish", "--follow", "app.csv")
	p.waitForTop("ann\t111\n")
	require.NoError(t, follower.process.Signal(os.Interrupt))
	require.NoError(t, follower.process.Wait())

	assert.Equal(t, 2, p.run("worker", "publish", "--follow", "app.csv", "app.csv.1").status)
}

// waitForTop waits until the output of `query top points` contains expected.
func (p *project) waitForTop(expected string) {
	p.t.Helper()
	hasExpected := func() bool { return strings.Contains(p.run("query", "top", "points").stdout, expected) }
	waitUntil(p.t, hasExpected)
}
