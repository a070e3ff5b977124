package main

import (
	"context"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

const config = `
periods:
  round: {every: 1s, from: 2026-01-01}
views:
  best: {kind: leaderboard, member: user, value: score, periods: [round], close_after: 0s}
notifications:
  rewards: {view: best, trigger: period_closed, top: 2}
`

func TestEachRewardIsPaidOnceAfterACrashBeforeTheAcknowledgement(t *testing.T) {
	parsed, err := schema.ParseConfig("tally.yaml", []byte(config))
	require.NoError(t, err)
	wallet := testserver.Redis(t).Client()
	deployment := pipeline.Deployment{Config: parsed, NATS: testserver.NATS(t).Connect(), Redis: wallet}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, deployment.Prepare(ctx))
	tasks.Go(func() { assert.NoError(t, pipeline.NewWorker(deployment).Run(ctx)) })
	js, err := jetstream.New(deployment.NATS)
	require.NoError(t, err)
	_, err = js.Publish(ctx, "tally.events",
		[]byte(`[{"user":"ada","score":3},{"user":"bo","score":2},{"user":"cy","score":1}]`))
	require.NoError(t, err)

	crashed, err := js.CreateConsumer(ctx, "tally_notifications",
		jetstream.ConsumerConfig{Durable: "rewards", FilterSubject: "tally.notifications.rewards"})
	require.NoError(t, err)
	message, err := crashed.Next()
	require.NoError(t, err)
	require.NoError(t, payOnce(ctx, wallet, message.Data()))
	require.NoError(t, message.Nak()) // as the end of the acknowledgement timeout would

	tasks.Go(func() { assert.ErrorIs(t, payRewards(ctx, js, wallet), context.Canceled) })
	require.Eventually(t, func() bool {
		info, err := crashed.Info(ctx)
		return err == nil && info.AckFloor.Consumer == 2
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, map[string]string{"ada": "1000", "bo": "500"}, wallet.HGetAll(ctx, "coins").Val())
}

func TestTheManualShowsThisProgramAndValidConfigurations(t *testing.T) {
	page, err := os.ReadFile("../../docs/notifications.md")
	require.NoError(t, err)
	source, err := os.ReadFile("main.go")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```(go|yaml)\n(.*?)```").FindAllSubmatch(page, -1)
	require.Len(t, blocks, 2)
	_, err = schema.ParseConfig("tally.yaml", blocks[0][2])
	require.NoError(t, err)
	assert.Contains(t, string(source), string(blocks[1][2]))
}
