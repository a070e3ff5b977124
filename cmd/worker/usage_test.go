package main_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestWrongUsageExitsWith2AndCreatesNothing(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("bad.yaml", "views:\n  points: {kind: leaderboard, membre: user}\n")
	addr := testserver.FreeAddr()
	for line, expected := range map[string]string{
		"worker rnu":                   "run",
		"worker forget ann --view=":    "--view is empty",
		"worker ban":                   "takes MEMBER",
		"worker run --config no.yaml":  "worker init",
		"worker run --config bad.yaml": "bad.yaml:2:",
		"worker run --listen 4222":     "HOST:PORT",
		"worker run --namespace a.b":   "not a usable name",
		"worker run --log-level loud":  "debug, info",
		"worker run --redis " + addr:   "NATS is not",
		"NATS_CONTEXT=live worker run": "Redis is not",
		"REDIS_URL= worker run":        "REDIS_URL is empty",
		"worker run --nats=":           "--nats is empty",
		"query top points":             "no data in .tally",

		"worker run --redis embedded --listen " + addr + " --nats " + addr: "another NATS is named",
		"worker run --nats " + addr + " --redis redis://:hunter2/@" + addr: "%2F",
	} {
		words := strings.Fields(line)
		actual := p.run(words[0], words[1:]...)
		assert.Equal(t, 2, actual.status, line)
		assert.Contains(t, actual.stderr, expected, line)
		assert.NotContains(t, actual.stderr, "hunter2", line)
		assert.Empty(t, actual.stdout, line)
	}
	assert.NoDirExists(t, filepath.Join(p.dir, ".tally"))
}

func TestAShortCommandFailsAtOnceWithoutItsServer(t *testing.T) {
	p := newProject(t, pointsConfig)
	addr := testserver.FreeAddr()
	actual := p.run("worker", "run", "--until-caught-up", "--nats", addr, "--redis", addr)
	assert.Equal(t, 1, actual.status)
	assert.Contains(t, actual.stderr, "cannot reach Redis at "+addr)
}

func TestVersionAndCompletion(t *testing.T) {
	p := newProject(t, pointsConfig)
	assert.Contains(t, p.worker("--version"), "worker version ")
	assert.Contains(t, p.worker("__complete", "rebuild", ""), "points\tleaderboard")
}

func TestCheckReportsThePlanAndTheSampleAndChangesNothing(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("sample.csv", "user,points\nann,3\nbob,many\n,1\n")
	report := p.worker("check", "sample.csv")
	assert.Regexp(t, `points +add`, report)
	assert.Contains(t, report, "1 applied, 1 missing, 1 bad_value")
	assert.NoDirExists(t, filepath.Join(p.dir, ".tally"))

	p.send(`{"user":"ann","points":3}`, `{"user":"ann","points":2}`)
	assert.Regexp(t, `points +keep`, p.worker("check"))
	p.write("tally.yaml", strings.Replace(pointsConfig, "points}", "points, combine: max}", 1))
	assert.Regexp(t, `points +rebuild`, p.worker("check"))
	assert.Equal(t, "ann=5", p.readBoard("points"))
}
