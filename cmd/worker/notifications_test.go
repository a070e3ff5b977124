package main_test

import (
	"bufio"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNotificationsArePrintedAndFollowed(t *testing.T) {
	p := newProject(t, `
views:
  points: {kind: leaderboard, member: user, value: points}
notifications:
  quota: {view: points, trigger: threshold, at: 10}
  other: {view: points, trigger: threshold, at: 1000}
`)
	assert.Empty(t, p.worker("notifications"))
	p.send(`{"user":"ann","points":12}`)
	assert.Regexp(t, `^\{"id":"\w{32}","rule":"quota",.*"member":"ann","threshold":10,"score":12\}\n$`,
		p.worker("notifications"))
	assert.Empty(t, p.worker("notifications", "other"))

	p.start().waitUntilReady()
	follower := p.newCommand("worker", "notifications", "--follow")
	output, err := follower.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follower.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	p.send(`{"user":"bob","points":10}`)
	require.True(t, lines.Scan())
	assert.Contains(t, lines.Text(), `"member":"bob"`)
	require.NoError(t, follower.Process.Signal(os.Interrupt))
	assert.NoError(t, follower.Wait())
}
