package aggregates_test

import (
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

const configText = `
namespace: game
views: {points: {kind: leaderboard, member: user, value: points}}`

func ExampleReader() {
	ctx := context.Background()
	client, stopServers := aggregateEvents(ctx, // a program passes its own Redis client
		`{"user": "ada", "points": 40}`, `{"user": "bo", "points": 12.5}`,
		`{"user": "cy", "points": 7}`, `{"user": "ada", "points": 2}`)
	defer stopServers()

	reader := aggregates.NewReader(client, "game")
	for _, entry := range must(reader.Top(ctx, aggregates.Query{View: "points", Limit: 2})).Entries {
		fmt.Println(entry.Rank, entry.Member, entry.Score)
	}
	rank := must(reader.Rank(ctx, aggregates.Query{View: "points", Member: "cy"}))
	fmt.Println(rank.Member, "has rank", rank.Rank, "of", rank.Total)
	// Output:
	// 1 ada 42
	// 2 bo 12.5
	// cy has rank 3 of 3
}

// aggregateEvents starts NATS and Redis, and runs a worker until the views include events.
func aggregateEvents(ctx context.Context, events ...string) (client redis.UniversalClient, stopServers func()) {
	directory := must(os.MkdirTemp("", "aggregates-example"))
	natsServer := must(testserver.StartNATS(directory))
	redisServer := must(testserver.StartRedis(directory))
	config := must(schema.ParseConfig("tally.yaml", []byte(configText)))
	deployment := pipeline.Deployment{Config: config, NATS: natsServer.Connect(), Redis: redisServer.Client()}
	check(pipeline.NewWorker(deployment).RunUntilCaughtUp(ctx)) // creates the stream
	for _, event := range events {
		must(deployment.NATS.RequestWithContext(ctx, "game.events", []byte(event)))
	}
	check(pipeline.NewWorker(deployment).RunUntilCaughtUp(ctx))
	return deployment.Redis, func() {
		natsServer.Close()
		redisServer.Close()
		check(os.RemoveAll(directory))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
