package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/servers/child"
)

func TestAFileCountsOnceUnlessSentAgain(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("a.jsonl", `{"user":"ann","points":1}`+"\n{broken\n"+`{"user":"ann","points":2}`+"\n"+`{"user":"bob"}`)
	const summary = "events: 3 accepted, 1 invalid\nVIEW    APPLIED  PASSED OVER\npoints  2        1 missing\n"
	assert.Equal(t, summary, p.worker("publish", "a.jsonl"))

	second := p.run("worker", "publish", "--wait", "a.jsonl")
	assert.Empty(t, p.requireSuccess(second))
	assert.Contains(t, second.stderr, "already published")
	assert.Equal(t, "ann=3", p.readBoard("points"))

	assert.Equal(t, summary, p.worker("publish", "--again", "--wait", "a.jsonl"), "of this run alone")
	assert.Equal(t, "ann=6", p.readBoard("points"))
}

func TestOneAmbiguousFilePreventsSendingAny(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.useExternalServers()
	p.write("a.csv", "user,points\nann,1\n")
	p.write("b.csv", "User;Points\nbob;1.234\n")
	refused := p.run("worker", "publish", "a.csv", "b.csv")
	assert.Equal(t, 1, refused.status)
	assert.Regexp(t, `b.csv: line 2: "1.234" .* --decimal comma; nothing was sent`, refused.stderr)
	assert.Equal(t, 2, p.run("worker", "publish", "--decimal", "dot", "b.csv").status)
	assert.Equal(t, 2, p.run("worker", "publish", "--subject", "tally.control.x", "a.csv").status)

	sent := p.run("worker", "publish", "--decimal", "comma", "--subject", "tally.events.eu", "a.csv", "b.csv")
	assert.Equal(t, "a.csv: published 1 event\nb.csv: published 1 event\n", sent.stderr)
	p.worker("run", "--until-caught-up")
	assert.Equal(t, "bob=1234 ann=1", p.readBoard("points"))
}

func TestAnImportKilledHalfWayCountsOnce(t *testing.T) {
	const events = 20_000
	p := newProject(t, pointsConfig)
	server, _ := p.useExternalServers()
	p.write("a.jsonl", strings.Repeat(`{"user":"ann","points":1,"pad":"`+strings.Repeat("x", 1000)+"\"}\n", events))

	conn := server.Connect()
	messages, err := conn.SubscribeSync("tally.events")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	process, err := child.Start(p.newCommand("worker", "publish", "a.jsonl"))
	require.NoError(t, err)
	for range 2 { // the second shows that the first is stored
		_, err = messages.NextMsg(waitTimeout)
		require.NoError(t, err)
	}
	process.Kill()
	require.NoError(t, messages.Unsubscribe())

	var imports sync.WaitGroup
	var results [2]result
	for i := range results {
		imports.Go(func() { results[i] = p.run("worker", "publish", "a.jsonl") })
	}
	imports.Wait()
	p.requireSuccess(results[0])
	p.requireSuccess(results[1])
	assert.Contains(t, results[0].stderr+results[1].stderr, "resumed after")
	p.worker("run", "--until-caught-up")
	assert.Equal(t, fmt.Sprint("ann=", events), p.readBoard("points"))
}

func TestInitNeverOverwritesUnasked(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.write("my scores.csv", "Date;Player;Score\n03/04/2020;ann;1,5\n")
	assert.Equal(t, 2, p.run("worker", "init", "--date-order", "dmy", "my scores.csv").status)
	kept, err := os.ReadFile(filepath.Join(p.dir, "tally.yaml"))
	require.NoError(t, err)
	assert.Equal(t, pointsConfig, string(kept))

	assert.Equal(t, "1\tann\t1.5\n", p.followInit("--force", "--date-order", "dmy", "my scores.csv"))
}

// followInit runs init and then the commands that it suggests, and returns the last one's output.
func (p *project) followInit(args ...string) (output string) {
	p.t.Helper()
	_, next, found := strings.Cut(p.worker(append([]string{"init"}, args...)...), "Next:\n")
	require.True(p.t, found)
	for command := range strings.Lines(next) {
		output = p.requireSuccess(p.run("sh", "-c", command))
	}
	return output
}

// getPublicFile finds a data set that is kept beside the checkout, as it is not ours to ship.
func getPublicFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../../shared/data", name))
	require.NoError(t, err)
	if _, err := os.Stat(path); err != nil {
		fmt.Fprintf(os.Stderr, "NOT RUN: %s needs %s\n", t.Name(), path)
		t.SkipNow()
	}
	return path
}

func TestFootballGoals(t *testing.T) {
	goals := getPublicFile(t, "football/goalscorers.csv.gz")
	p := newProject(t, "")
	assert.Contains(t, p.followInit(goals), "1\tCristiano Ronaldo\t")
	assert.Equal(t, "Just Fontaine=13",
		p.readBoard("events_by_scorer", "--period", "month", "--at", "1958-06-15", "--limit", "1"))
}

func TestRetailInvoices(t *testing.T) {
	invoices := getPublicFile(t, "online-retail/online-retail-2010-12_2011-01.csv.gz")
	t.Run("guessed", func(t *testing.T) {
		top := newProject(t, "").followInit(invoices)
		assert.Contains(t, top, "1\t14646.0\t35068.56\n2\t18102.0\t27834.61\n3\t15749.0\t22998.4\n")
	})
	t.Run("written by hand", func(t *testing.T) {
		p := newProject(t, `
events: {time: InvoiceDate}
views:
  customers: {kind: leaderboard, member: CustomerID, value: UnitPrice}
  prices: {kind: counter, value: UnitPrice}
`)
		assert.Regexp(t, `customers +48762 +28866 missing`, p.worker("publish", "--wait", invoices))
		var board aggregates.Ranking
		require.NoError(t, json.Unmarshal([]byte(p.query("top", "customers", "--json")), &board))
		assert.EqualValues(t, 1369, board.Total)
		assert.Equal(t, "12539.0=2519.05", p.readBoard("customers", "--limit", "1"))
		assert.Contains(t, p.query("count", "prices"), "433273.65")
	})
}

func TestALastLineThatWasCutIsCountedOnceOrReported(t *testing.T) {
	p := newProject(t, "events: {id: id}"+pointsConfig)
	for _, step := range []struct{ rows, expectedMessage, expectedBoard string }{
		{"1,ann,1\n2,bob,", "so it was not sent", "ann=1"},
		{"1,ann,1\n2,bob,25\n3,cy,3", "published the other 2", "bob=25 cy=3 ann=1"},
		{"1,ann,1\n2,bob,25\n3,cy,30\n", `it is now {"id":"3","user":"cy","points":"30"}`, "bob=25 cy=3 ann=1"},
	} {
		p.write("scores.csv", "id,user,points\n"+step.rows)
		r := p.run("worker", "publish", "--wait", "scores.csv")
		p.requireSuccess(r)
		assert.Contains(t, r.stderr, step.expectedMessage)
		assert.Equal(t, step.expectedBoard, p.readBoard("points"))
	}
}
