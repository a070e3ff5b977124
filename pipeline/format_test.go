package pipeline_test

import (
	"archive/zip"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
)

var writeFixture = flag.Bool("fixture.write", false,
	"write testdata/format1.zip again: never once a release has stored that format")

const (
	fixturePath        = "testdata/format1.zip"
	fixtureMemberCount = 1500 // members of the commit that the fixture holds half applied

	fixtureEvents = `{"id":1,"time":"2026-03-09T10:00:00Z","user":"bob","name":"Bob",` +
		`"region":"eu","points":5,"device":"tv","tags":[1,{"a":"é"}]}
{"id":2,"time":"2026-03-09T11:00:00Z","user":"ann","name":"Ann","region":"eu","points":5,"device":"tv"}
{"id":2,"time":"2026-03-09T11:00:00Z","user":"ann","name":"Ann","region":"eu","points":5,"device":"tv"}
{"id":3,"time":"2026-03-09T12:00:00Z","user":"eve","region":"eu","points":9.5}
{"id":4,"time":"2026-03-09T13:00:00Z","user":"dan","region":"eu","points":1,"type":"leave"}
broken`

	// A replay in other spelling, a conflict, and an event that is older than what ann has stored.
	laterEvents = `{"tags":[1.0,{"a":"\u00e9"}],"id":1,"time":"2026-03-09T10:00:00Z","user":"bob","name":"Bob",` +
		`"region":"eu","points":5,"device":"tv"}
{"id":3,"time":"2026-03-09T12:00:00Z","user":"eve","region":"eu","points":99}
{"id":5,"time":"2026-03-09T09:00:00Z","user":"ann","name":"Old",` +
		`"region":"eu","points":0.5,"device":"tv","type":"leave"}`
)

// Every later release must open what the first one stored, and go on from it.
func TestFormatOneIsReadAndCountedOn(t *testing.T) {
	if *writeFixture {
		writeFormatOne(t)
	}
	archive, err := zip.OpenReader(fixturePath)
	require.NoError(t, err)
	defer archive.Close()
	dataDirectory, ctx := t.TempDir(), t.Context()
	require.NoError(t, os.CopyFS(dataDirectory, archive))
	d, _, _ := openFormatOne(t, dataDirectory)

	require.Len(t, d.Redis.Keys(ctx, "old:{crowd.*}:journal").Val(), 1)
	plan, err := newAdmin(d).Plan(ctx)
	require.NoError(t, err)
	for _, change := range plan {
		assert.Equal(t, admin.ActionKeep, change.Action, change.View)
	}
	expected := map[string]string{
		"points": `[[1,"ann",5],[1,"bob",5],[2,"dan",1]]`, "race": `["bob","ann","dan"]`, "bans": `["eve","eve","eve"]`,
		"seats": `19.5`, "online": `["eve","ann","bob"]`, "people": `4`, "feed": `["dan","eve"]`,
		"players": `[["ann","bob","eve"],false]`, "known": `["probably",4]`, "cards": `"Ann"`,
		"timers":   `["bob","ann","eve"]`,
		"rejected": `[["over_cap",4]]`,
	}
	r := aggregates.NewReader(d.Redis, "old")
	assert.Equal(t, expected, readFormatOne(ctx, t, r))

	require.Equal(t, 1, readFormat(t, d))
	defer startWorker(ctx, t, d)()
	publishFormatOne(t, d, laterEvents)
	require.NoError(t, getError(newAdmin(d).Unban(ctx, "eve", "points")))
	expected["points"] = `[[1,"eve",9.5],[2,"ann",5.5],[3,"bob",5],[4,"dan",1]]`
	expected["bans"] = `["eve","eve"]`
	expected["seats"] = `20`
	// Not Reader.Wait, which this machine's clock would fool if it were behind the fixture's.
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		status, err := r.Status(ctx, aggregates.Query{})
		require.NoError(c, err)
		require.Equal(c, new(uint64(0)), status.LagMessages)
		require.Equal(c, aggregates.EventCounts{Accepted: 5 + fixtureMemberCount, WithoutID: fixtureMemberCount,
			Replay: 2, Conflict: 1, Invalid: 1}, status.Events)
		require.Equal(c, expected, readFormatOne(ctx, c, r))
		ranking, err := r.Top(ctx, query{View: "crowd"})
		require.NoError(c, err)
		require.EqualValues(c, fixtureMemberCount, ranking.Total)
		require.Equal(c, "1", ranking.Entries[0].Score.String())
	}, time.Minute, 50*time.Millisecond)
	require.Equal(t, 2, readFormat(t, d))

	first, _, _ := strings.Cut(fixtureEvents, "\n")
	reply, err := d.NATS.Request("old.submit", []byte(first), time.Minute)
	require.NoError(t, err)
	assert.JSONEq(t, `{"outcome":"replay","views":{"crowd":{"applied":false,"reason":"missing"},
		"seats":{"applied":true,"total":5,"remaining":15}}}`,
		string(reply.Data))
}

// selectJSON returns a function from an answer to the JSON of its fields, as an array if there are several.
// Unless list is empty, it returns an array of that for each element of the answer's field list.
func selectJSON(t require.TestingT, list string, fields ...string) func(any, error) string {
	type object = map[string]jsontext.Value
	selectFields := func(source object) any {
		var values []jsontext.Value
		for _, field := range fields {
			require.Contains(t, source, field)
			values = append(values, source[field])
		}
		if len(values) == 1 {
			return values[0]
		}
		return values
	}
	marshalValue := func(value any) []byte {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		return encoded
	}
	return func(answer any, err error) string {
		require.NoError(t, err)
		var root object
		require.NoError(t, json.Unmarshal(marshalValue(answer), &root))
		if list == "" {
			return string(marshalValue(selectFields(root)))
		}
		var elements []object
		require.NoError(t, json.Unmarshal(root[list], &elements))
		var selected []any
		for _, element := range elements {
			selected = append(selected, selectFields(element))
		}
		return string(marshalValue(selected))
	}
}

func readFormatOne(ctx context.Context, t require.TestingT, r *aggregates.Reader) map[string]string {
	day := []string{"2026-03-09"}
	feed, err := r.Recent(ctx, query{View: "feed"})
	require.NoError(t, err)
	var feedUsers []string
	for _, entry := range feed.Entries {
		feedUsers = append(feedUsers, selectJSON(t, "", "user")(entry.Event, nil))
	}
	card, err := r.Profile(ctx, query{View: "cards", Member: "ann"})
	require.NoError(t, err)
	points := query{View: "points", At: day, Groups: []string{"eu"}}
	return map[string]string{
		"points":   selectJSON(t, "entries", "rank", "member", "score")(r.Top(ctx, points)),
		"race":     selectJSON(t, "entries", "member")(r.Top(ctx, query{View: "race"})),
		"bans":     selectJSON(t, "bans", "member")(r.Bans(ctx, query{})),
		"seats":    selectJSON(t, "", "total")(r.Count(ctx, query{View: "seats"})),
		"online":   selectJSON(t, "members", "member")(r.Online(ctx, query{View: "online"})),
		"people":   selectJSON(t, "", "estimate")(r.Distinct(ctx, query{View: "people", At: day})),
		"feed":     "[" + strings.Join(feedUsers, ",") + "]",
		"players":  selectJSON(t, "", "members", "complete")(r.Members(ctx, query{View: "players"})),
		"known":    selectJSON(t, "", "answer", "additions")(r.Seen(ctx, query{View: "known", Member: "ann"})),
		"cards":    string(card.Fields["name"]),
		"timers":   selectJSON(t, "entries", "member")(r.Due(ctx, query{View: "timers"})),
		"rejected": selectJSON(t, "entries", "reason", "index")(r.Rejected(ctx, query{View: "seats"})),
	}
}

func readFormat(t *testing.T, d pipeline.Deployment) int {
	snapshot, err := store.New(d.Redis, d.Config.Namespace).ReadCatalog(t.Context())
	require.NoError(t, err)
	return snapshot.Catalog.Format
}

func openFormatOne(
	t *testing.T, dataDirectory string,
) (pipeline.Deployment, *testserver.NATSServer, *testserver.RedisServer) {
	yaml, err := os.ReadFile("testdata/format1.yaml")
	require.NoError(t, err)
	config, err := schema.ParseConfig("format1.yaml", yaml)
	require.NoError(t, err)
	nats, err := testserver.StartNATS(dataDirectory)
	require.NoError(t, err)
	t.Cleanup(nats.Close)
	redis, err := testserver.StartRedis(dataDirectory, "--appendonly", "no")
	require.NoError(t, err)
	t.Cleanup(redis.Close)
	return pipeline.Deployment{Config: config, NATS: nats.Connect(), Redis: redis.Client()}, nats, redis
}

func publishFormatOne(t *testing.T, d pipeline.Deployment, events string) {
	_, err := d.NATS.Request("old.events", []byte(events), time.Minute)
	require.NoError(t, err)
}

func startWorker(ctx context.Context, t *testing.T, d pipeline.Deployment) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var worker sync.WaitGroup
	worker.Go(func() { assert.NoError(t, pipeline.NewWorker(d).Run(ctx)) })
	return func() {
		cancel()
		worker.Wait()
	}
}

// writeFormatOne archives both servers' files as a crash between two slices left them.
func writeFormatOne(t *testing.T) {
	dataDirectory, ctx := t.TempDir(), t.Context()
	d, nats, redis := openFormatOne(t, dataDirectory)
	direct := redis.Client()
	require.Contains(t, direct.Info(ctx, "server").Val(), "redis_version:7.0.",
		"only the oldest Redis writes a file that all the others load")
	require.NoError(t, d.Prepare(ctx))
	publishFormatOne(t, d, fixtureEvents)
	require.NoError(t, pipeline.NewWorker(d).RunUntilCaughtUp(ctx))
	require.NoError(t, getError(newAdmin(d).Ban(ctx, "eve", "")))
	require.NoError(t, pipeline.NewWorker(d).RunUntilCaughtUp(ctx))

	var events strings.Builder
	for i := range fixtureMemberCount {
		fmt.Fprintf(&events, `{"time":0,"visitor":%d}`+"\n", i)
	}
	publishFormatOne(t, d, events.String())
	workerCtx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	faults := newFaultInjector(direct, nil, false)
	faults.arm(crashBetweenSlices, 0)
	d.Redis.AddHook(&faultHook{injector: faults, stop: stop})
	require.NoError(t, pipeline.NewWorker(d).Run(workerCtx))
	require.Equal(t, 1, faults.count(crashBetweenSlices))
	for _, state := range direct.Keys(ctx, "*:state").Val() { // the locks expire, by any reader's clock
		require.NoError(t, direct.HDel(ctx, state, "writer", "until", "waiter", "waits_until").Err())
	}

	require.NoError(t, direct.Save(ctx).Err())
	nats.Stop()
	require.NoError(t, os.Remove(filepath.Join(dataDirectory, "redis.log")))
	file, err := os.Create(fixturePath)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(dataDirectory)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}
