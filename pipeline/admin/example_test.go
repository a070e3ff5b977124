package admin_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

const configText = "events: {id: id}\nviews: {points: {kind: leaderboard, member: user, value: points}}"

func Example() {
	ctx := context.Background()
	options, stopServers := startServers() // a program passes its own configuration and connections
	defer stopServers()

	client := admin.New(options)
	fmt.Println(must(client.Plan(ctx))[0].Action)
	must(client.Set(ctx, aggregates.Query{View: "points", Member: "ada"}, "120"))
	must(client.Set(ctx, aggregates.Query{View: "points", Member: "mallory"}, "999"))
	ban := must(client.Ban(ctx, "mallory", "points"))

	// The views show the commands once a worker has applied them.
	check(pipeline.NewWorker(pipeline.Deployment(options)).RunUntilCaughtUp(ctx))
	for _, change := range must(client.ReadReport(ctx, ban)).Views {
		fmt.Println("hidden on", change.Effect.Boards, "board of", change.View)
	}
	reader := aggregates.NewReader(options.Redis, options.Config.Namespace)
	for _, entry := range must(reader.Top(ctx, aggregates.Query{View: "points"})).Entries {
		fmt.Println(entry.Rank, entry.Member, entry.Score)
	}
	// Output:
	// add
	// hidden on 1 board of points
	// 1 ada 120
}

func ExampleDryRun() {
	config := must(schema.ParseConfig("tally.yaml", []byte(configText)))
	dryRun := must(admin.NewDryRun(config))
	dryRun.Add([]byte(`{"id": 1, "user": "ada", "points": 5}`))
	dryRun.Add([]byte(`{"id": 1, "user": "ada", "points": 5}`))
	dryRun.Add([]byte(`{"id": 2, "user": "bo", "points": "many"}`))

	report := dryRun.Report()
	fmt.Println(report.Events.Accepted, "accepted,", report.Events.Replay, "replay")
	for _, rejection := range report.Rejections {
		fmt.Println("event", rejection.Sequence, rejection.View, rejection.Reason)
	}
	// Output:
	// 2 accepted, 1 replay
	// event 3 points bad_value
}

func startServers() (options admin.Options, stop func()) {
	directory := must(os.MkdirTemp("", "admin-example"))
	natsServer := must(testserver.StartNATS(directory))
	redisServer := must(testserver.StartRedis(directory))
	config := must(schema.ParseConfig("tally.yaml", []byte(configText)))
	return admin.Options{Config: config, NATS: natsServer.Connect(), Redis: redisServer.Client()}, func() {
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
