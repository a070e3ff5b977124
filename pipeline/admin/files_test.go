package admin_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

func TestAFileIsInferredCheckedPublishedAndFollowed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	path := filepath.Join(t.TempDir(), "events.jsonl")
	const line = `{"user":"ada","points":5}` + "\n"
	require.NoError(t, os.WriteFile(path, []byte(line+line), 0o600))

	guess, err := admin.InferConfig(ctx, path, admin.Spelling{})
	require.NoError(t, err)
	dryRun := must(admin.NewDryRun(must(schema.ParseConfig("tally.yaml", guess.YAML))))
	_, err = dryRun.AddFile(ctx, path, admin.Spelling{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, dryRun.Report().Views[0].Applied)
	_, err = dryRun.AddFile(ctx, path, admin.Spelling{Decimal: "dot"})
	assert.ErrorIs(t, err, aggregates.ErrUsage)

	options, stopServers := startServers()
	defer stopServers()
	client := admin.New(options)
	assert.EqualValues(t, 2, must(client.PublishFile(ctx, path, admin.PublishOptions{})).Stored)
	assert.True(t, must(client.PublishFile(ctx, path, admin.PublishOptions{})).AlreadyPublished)
	_, err = client.PublishFile(ctx, path, admin.PublishOptions{Subject: "tally.control.other"})
	assert.ErrorIs(t, err, aggregates.ErrUsage)

	var tasks errgroup.Group
	tasks.Go(func() error { return pipeline.NewWorker(pipeline.Deployment(options)).Run(ctx) })
	require.NoError(t, client.Wait(ctx))
	reader := aggregates.NewReader(options.Redis, options.Config.Namespace)
	readScore := func() string {
		return must(reader.Top(ctx, aggregates.Query{View: "points"})).Entries[0].Score.String()
	}
	assert.Equal(t, "10", readScore())

	require.NoError(t, os.WriteFile(path, []byte(line+line+line), 0o600))
	tasks.Go(func() error { return client.FollowFile(ctx, path, admin.PublishOptions{}) })
	assert.Eventually(t, func() bool { return readScore() == "15" }, 30*time.Second, 20*time.Millisecond)
	cancel()
	require.NoError(t, tasks.Wait())
}
