package main_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (p *project) readReport(args ...string) string {
	p.t.Helper()
	r := p.run("worker", args...)
	p.requireSuccess(r)
	return r.stderr
}

func TestSetAndBanSayWhatTheyChanged(t *testing.T) {
	p := newProject(t, `
events: {time: time}
views:
  points: {kind: leaderboard, member: user, value: points, by: region, periods: [all, hour, week], keep: {hour: 9000d}}
`)
	p.send(`{"user":"a","points":5,"region":"eu","time":"2026-11-04T10:00:00Z"}`)
	assert.Contains(t, p.readReport("set", "points", "a", "77", "--at", "2026-W45", "--group", "eu"),
		"Set a from 5 to 77 in points, week 2026-W45, group eu.\n")
	assert.Equal(t, "a=77", p.readBoard("points", "--at", "2026-W45", "--group", "eu"))
	assert.Contains(t, p.readReport("ban", "a"), "Banned a in 1 leaderboard.\n  points: hidden on 3 boards\n")
	assert.Contains(t, p.readReport("unban", "a"), "  points: shown on 3 boards\n")
	assert.Contains(t, p.readReport("unban", "a"), "  points: was not banned\n")
}

func TestForgetReportsWhatItErasedAndRewritesRedisFiles(t *testing.T) {
	p := newProject(t, `
events: {derive: {key: 'clan + ":" + user'}}
views:
  points:   {kind: leaderboard, member: user}
  clans:    {kind: leaderboard, member: key}
  feed:     {kind: recent, size: 5}
  visitors: {kind: distinct, member: user}
`)
	p.send(`{"user":"adalovelace","clan":"clan1"}`, `{"user":"bo","clan":"clan1"}`)
	require.Positive(t, countRedisFiles(t, p.dir, "adalovelace"))
	assert.Contains(t, p.readReport("forget", "adalovelce"), "Found nothing of adalovelce")
	report := p.readReport("forget", "adalovelace")
	for _, expected := range []string{
		"points: erased from 1 board", "feed: erased 1 event", "clans: erased 0", "clans: key is derived as",
		"visitors: its sketches", "the events in the stream", "Rewrote the embedded Redis's files.",
	} {
		assert.Contains(t, report, expected)
	}
	assert.Contains(t, p.readReport("forget", "clan1:adalovelace"), "clans: erased from 1 board")
	assert.Zero(t, countRedisFiles(t, p.dir, "adalovelace"))
}

func TestForgetErasesTheViewThatARetractionReplaced(t *testing.T) {
	p := newProject(t, "events: {id: id}"+pointsConfig)
	p.send(`{"id":1,"user":"adalovelace","points":5}`, `{"id":2,"user":"adalovelace","points":900}`)
	require.Contains(t, p.readReport("retract", "2"), "Retracted 1 id.")
	require.Contains(t, p.readReport("forget", "adalovelace"), "Rewrote the embedded Redis's files.")
	assert.Zero(t, countRedisFiles(t, p.dir, "adalovelace"))
}

// countRedisFiles returns the number of Redis's files below directory that contain text.
func countRedisFiles(t *testing.T, directory, text string) (count int) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".aof") && !strings.HasSuffix(path, ".rdb") {
			return err
		}
		content, err := os.ReadFile(path)
		count += min(1, strings.Count(string(content), text))
		return err
	}))
	return count
}

func TestRetractSaysWhatItRemoved(t *testing.T) {
	p := newProject(t, "events: {id: id}"+pointsConfig)
	p.send(`{"id":1,"user":"a","points":5}`, `{"id":2,"user":"a","points":900}`)
	assert.Contains(t, p.readReport("retract", "2"), "Retracted 1 id.\n  points: removed 1 event\n")
	assert.Equal(t, "a=5", p.readBoard("points"))
	assert.Contains(t, p.readReport("retract", "2", "3"), "Found no event to retract")
}
