package main_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckInspectsTheStreamAndTakesASubjectForItsSample(t *testing.T) {
	const views = "views: {points: {kind: leaderboard, member: user, where: {$subject: app.score}}}\n"
	p := newProject(t, "source: {streams: [APP]}\n"+views)
	server, _ := p.useExternalServers()
	js, err := jetstream.New(server.Connect())
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(),
		jetstream.StreamConfig{Name: "APP", Subjects: []string{"app.>"}, MaxMsgsPerSubject: 1})
	require.NoError(t, err)
	for _, subject := range []string{"app.score", "app.auth"} {
		_, err = js.Publish(t.Context(), subject, []byte(`{"user":"ann"}`))
		require.NoError(t, err)
	}
	actual := p.run("worker", "check")
	assert.Equal(t, 1, actual.status)
	assert.Contains(t, actual.stdout, "no view takes the latest message on app.auth:")
	assert.Contains(t, actual.stderr, "source.allow_deletes")

	p.write("tally.yaml", "source: {streams: [APP], subjects: [app.score, app.typo], allow_deletes: true}\n"+views)
	p.write("sample.jsonl", `{"user":"ann"}`+"\n")
	assert.Contains(t, p.run("worker", "check", "sample.jsonl").stderr, "--subject")
	output := p.worker("check", "sample.jsonl", "--subject", "app.score")
	assert.Contains(t, output, "1 applied")
	assert.Contains(t, output, `"app.typo" in source.subjects matches none`)
}
