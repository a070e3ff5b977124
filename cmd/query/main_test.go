package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

func TestQueryHoldsNoNATSCode(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "github.com/redis/go-redis")
	assert.NotContains(t, string(packages), "nats-io")
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	r := newRunner(t, testviews.Start(t))
	for _, c := range []struct {
		line     string
		status   int
		expected string
	}{
		{"top points --at 2001-01-01", 0, "2026-03-10"},
		{"tpo points", 2, "top"},
		{"top", 2, "query top VIEW"},
		{"top points ada", 2, `unexpected argument "ada"`},
		{"top nothing", 2, "nothing"},
		{"top nothing --watch", 2, "nothing"},
		{"top visitors", 2, "distinct"},
		{"top regional", 2, "eu"},
		{"top points --limit 0", 2, "from 1 to 10000"},
		{"top points --limit 10001", 2, "from 1 to 10000"},
		{"top points --group=", 2, "group is empty"},
		{"top points --at 2026-03-09 --at 2026-03-10", 2, "takes it once"},
		{"top points --period week", 2, "day"},
		{"top points --json --csv", 2, "csv"},
		{"status --timeout 1s", 2, "wait"},
		{"status --max-lag soon", 2, "not a duration"},
		{"rank points nobody", 3, "nobody"},
		{"around points -5", 3, "-5"},
		{"profile names nobody", 3, "nobody"},
		{"members players nobody --at 2026-03-09", 3, "nobody"},
	} {
		status, stdout, stderr := r.run(strings.Fields(c.line)...)
		assert.Equal(t, c.status, status, "query %s: %s", c.line, stderr)
		assert.Contains(t, stderr, c.expected, c.line)
		assert.Empty(t, stdout, c.line)
	}
}

func TestFailuresExitWithOne(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	r := newRunner(t, views)
	views.StopWorker()

	status, _, stderr := r.run("status", "--wait", "--timeout", "50ms")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "did not catch up within 50ms")

	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		status, stdout, stderr := r.run("status", "--max-lag", "1s")
		assert.Equal(c, 1, status)
		assert.Contains(c, stdout, "lag_seconds")
		assert.Contains(c, stderr, "more than the 1s allowed")
	}, testviews.Timeout, 100*time.Millisecond)

	views.Redis.Kill()
	r.redisURL = "redis://:hunter2@" + views.Redis.Addr()
	status, _, stderr = r.run("top", "points")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, views.Redis.Addr())
	assert.NotContains(t, stderr, "hunter2")
}

func TestWatchPrintsEachChangeOnce(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	r := newRunner(t, views)
	piped := r.start("rank", "points", "zed", "--watch")
	redrawn := r.withTerminal(80).start("top", "points", "--watch")
	piped.stderr.waitForText(t, "zed")
	redrawn.stdout.waitForText(t, "4 members")

	views.AddScore(2000, "zed")
	piped.stdout.waitForText(t, "2000")
	views.AddScore(1, "zed")
	piped.stdout.waitForText(t, "2001")
	redrawn.stdout.waitForText(t, "2,001")

	for _, s := range []*execution{piped, redrawn} {
		s.interrupt()
		assert.Zero(t, s.waitForExit())
	}
	assert.Equal(t, "1\tzed\t2000\t5\t100\n\n1\tzed\t2001\t5\t100\n", piped.stdout.String())
	assert.Equal(t, 1, strings.Count(redrawn.stdout.String(), clearScreen))
}

func TestCompletionOffersMatchingViews(t *testing.T) {
	t.Parallel()
	r := newRunner(t, testviews.Start(t))
	getCompletions := func(args ...string) []string {
		_, stdout, _ := r.run(append(append([]string{"__complete"}, args...), "")...)
		names, _, _ := strings.Cut(stdout, ":")
		return strings.Fields(names)
	}
	assert.ElementsMatch(t, []string{"points", "regional", "audience"}, getCompletions("top"))
	assert.Len(t, getCompletions("groups"), 11)
	assert.Equal(t, []string{"names"}, getCompletions("top", "points", "--with"))
	assert.Contains(t, getCompletions("top", "points", "--period"), "week")
	assert.Empty(t, getCompletions("rank", "points"))
}

// With no views to read, an example that parses gets as far as the missing data directory.
func TestEveryExampleInHelpParses(t *testing.T) {
	t.Parallel()
	r := runner{t: t, redisURL: "embedded"}
	for _, verb := range verbs.All {
		require.NotEmpty(t, verb.Examples, verb.Name)
		for _, example := range verb.Examples {
			assert.Contains(t, r.getOutput(verb.Name+" --help"), "query "+verb.Name+" "+example)
			line := verb.Name + " " + strings.TrimSuffix(example, "--watch")
			_, _, stderr := r.run(append(strings.Fields(line), "--data", t.TempDir())...)
			assert.Contains(t, stderr, "no data", line)
		}
	}
}
