package main_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/servers/child"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

const pointsConfig = `
views:
  points: {kind: leaderboard, member: user, value: points}
`

// waitTimeout bounds a wait for a condition that must become true.
const waitTimeout = time.Minute

// project is a user's working directory, in which the real programs run.
type project struct {
	t   *testing.T
	dir string
	env []string
}

func newProject(t *testing.T, config string) *project {
	t.Helper()
	t.Parallel()
	programs := testserver.Binaries(t)
	p := &project{t: t, dir: t.TempDir()}
	p.env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NATS_") || strings.HasPrefix(variable, "REDIS_URL=")
	})
	p.env = append(p.env, "PATH="+filepath.Dir(programs.Worker)+":"+os.Getenv("PATH"),
		"XDG_CONFIG_HOME="+p.dir) // away from the user's NATS contexts
	if config != "" {
		p.write("tally.yaml", config)
	}
	return p
}

// useExternalServers moves the project from the embedded servers to new ones.
func (p *project) useExternalServers() (*testserver.NATSServer, *testserver.RedisServer) {
	nats, redis := testserver.NATS(p.t), testserver.Redis(p.t)
	p.env = append(p.env, "NATS_URL="+nats.URL(), "REDIS_URL="+redis.URL())
	return nats, redis
}

func (p *project) write(name, content string) {
	p.t.Helper()
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600))
}

func (p *project) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", append([]string{program}, args...)...) // env looks in the project's PATH
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

type result struct {
	status         int
	stdout, stderr string
}

// run runs a program to its end.
func (p *project) run(program string, args ...string) result {
	return p.runWithStdin("", program, args...)
}

func (p *project) runWithStdin(stdin, program string, args ...string) result {
	var stdout, stderr strings.Builder
	cmd := p.newCommand(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	process, err := child.Start(cmd)
	if err != nil {
		return result{status: -1, stderr: err.Error()}
	}
	defer time.AfterFunc(waitTimeout, process.Kill).Stop()
	<-process.Done()
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (p *project) requireSuccess(r result) string {
	p.t.Helper()
	require.Zero(p.t, r.status, r.stderr)
	return r.stdout
}

func (p *project) worker(args ...string) string {
	p.t.Helper()
	return p.requireSuccess(p.run("worker", args...))
}

func (p *project) query(args ...string) string {
	p.t.Helper()
	return p.requireSuccess(p.run("query", args...))
}

// send publishes events, and waits until the views show them.
func (p *project) send(events ...string) {
	p.t.Helper()
	p.requireSuccess(p.runWithStdin(strings.Join(events, "\n"), "worker", "publish", "--wait", "-"))
}

// readBoard returns a leaderboard as "ann=3 bob=1".
func (p *project) readBoard(view string, flags ...string) string {
	p.t.Helper()
	var ranking aggregates.Ranking
	output := p.query(append([]string{"top", view, "--json"}, flags...)...)
	require.NoError(p.t, json.Unmarshal([]byte(output), &ranking))
	var entries []string
	for _, entry := range ranking.Entries {
		entries = append(entries, entry.Member+"="+entry.Score.String())
	}
	return strings.Join(entries, " ")
}

// daemon is a `worker run`.
type daemon struct {
	process *child.Process
	t       *testing.T
	metrics string
	logPath string
}

// start starts `worker run`, without waiting for it.
func (p *project) start(flags ...string) *daemon {
	p.t.Helper()
	log, err := os.CreateTemp(p.t.TempDir(), "log")
	require.NoError(p.t, err)
	defer log.Close()
	d := &daemon{t: p.t, metrics: testserver.FreeAddr(), logPath: log.Name()}
	cmd := p.newCommand("worker", append([]string{"run", "--metrics", d.metrics}, flags...)...)
	cmd.Stderr = log
	d.process, err = child.Start(cmd)
	require.NoError(p.t, err)
	p.t.Cleanup(func() {
		d.process.Stop(waitTimeout)
		assert.NotContains(p.t, d.log(), "DATA RACE")
		if p.t.Failed() {
			p.t.Log(d.log())
		}
	})
	return d
}

func (d *daemon) log() string {
	text, _ := os.ReadFile(d.logPath)
	return string(text)
}

func (d *daemon) get(path string) (status int, body string) {
	response, err := http.Get("http://" + d.metrics + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (d *daemon) waitForStatus(path string, expectedStatus int) *daemon {
	d.t.Helper()
	hasStatus := func() bool {
		status, _ := d.get(path)
		return status == expectedStatus
	}
	waitUntil(d.t, hasStatus)
	return d
}

func (d *daemon) waitUntilReady() *daemon { return d.waitForStatus("/readyz", http.StatusOK) }

// terminate sends SIGTERM, and requires a clean exit.
func (d *daemon) terminate() {
	d.t.Helper()
	d.process.Stop(waitTimeout)
	require.NoError(d.t, d.process.Wait())
}

// waitUntil polls condition, and fails the test if it is still false after waitTimeout.
func waitUntil(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition is still false after %v", waitTimeout)
	}
}
