package leaderboard_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
)

func TestTiebreakKeysLeaveTheScoreItsFullRange(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition+
		", combine: max, decimals: 0, ties: dense, tiebreak: [{value: ms, order: asc}, {value: coins}], fields: [replay]")
	view.Send(
		`"user":"a","points":9007199254740992,"ms":20,"coins":1,"replay":"slow"`,
		`"user":"a","points":9007199254740992,"ms":10.5,"coins":-9007199254740992,"replay":{"id":1}`,
		`"user":"a","points":1,"ms":1,"coins":9,"replay":"low"`,
		`"user":"b","points":9007199254740992,"ms":10.5,"coins":0`,
		`"user":"c","points":9007199254740992,"ms":10.50,"coins":0`,
		`"user":"d","points":9007199254740991,"ms":0,"coins":0`,
	)
	ranking, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v", Among: []string{"a", "b", "c", "d"}})
	require.NoError(t, err)
	encoded, err := json.Marshal(ranking.Entries)
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"rank":1,"global_rank":1,"member":"b","score":9007199254740992,"tiebreak":{"ms":10.5,"coins":0}},
		{"rank":1,"global_rank":1,"member":"c","score":9007199254740992,"tiebreak":{"ms":10.5,"coins":0}},
		{"rank":2,"global_rank":2,"member":"a","score":9007199254740992,
			"tiebreak":{"ms":10.5,"coins":-9007199254740992},"fields":{"replay":{"id":1}}},
		{"rank":3,"global_rank":3,"member":"d","score":9007199254740991,"tiebreak":{"ms":0,"coins":0}}
	]`, string(encoded))
}

func TestEveryPageHasTheColumnsOfTheExport(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition+
		", min_events: 1, tiebreak: [{value: ms}], fields: [replay, clan], by: level, overall: sum")
	view.Send(`"user":"a","points":2,"ms":1,"level":1,"replay":"r"`, `"user":"b","points":1,"ms":1,"level":1`)
	for _, c := range []struct {
		groups, expectedFields []string
	}{{[]string{"1"}, []string{"clan", "replay"}}, {nil, nil}} {
		q := aggregates.Query{View: "v", Groups: c.groups}
		for page, err := range view.Reader.Export(t.Context(), q) {
			require.NoError(t, err)
			assert.ElementsMatch(t, c.expectedFields, page.Columns.Fields)
		}
		q.Offset = 1
		ranking, err := view.Reader.Top(t.Context(), q)
		require.NoError(t, err)
		assert.Equal(t, aggregates.EntryColumns{HasEventCount: true, Tiebreak: []string{"ms"}, Fields: c.expectedFields},
			ranking.Columns)
	}
}

func TestFieldsPastTheLimitRejectTheEvent(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition+", fields: [replay]")
	view.Send(fmt.Sprintf(`"user":"a","points":1,"replay":"%16384s"`, ""))
	view.Send(fmt.Sprintf(`"user":"a","points":1,"replay":"%16385s"`, ""))
	assert.Equal(t, aggregates.ViewCounts{Applied: 1, BadValue: 1}, view.ReadCounts())
}

func TestAMemberBelowMinEventsIsToldWhy(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition+", combine: mean, min_events: 3")
	view.Send(`"user":"a","points":1`, `"user":"a","points":0`)
	_, err := view.Reader.Rank(t.Context(), aggregates.Query{View: "v", Member: "a"})
	require.ErrorIs(t, err, aggregates.ErrNoMember)
	assert.ErrorContains(t, err, "min_events is 3, and the member has 2")
	view.Send(`"user":"a","points":1`)
	assert.Equal(t, "a=0.667", view.ReadTop(aggregates.Query{}))
}

func TestAnOverallScoreCannotBeCorrected(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, workload.Plain.Definition+", by: level, overall: sum")
	q := aggregates.Query{View: "v", Member: "a"}
	_, err := writer.PlanCorrection(t.Context(), client, view.Config.Namespace, q, "1")
	assert.ErrorContains(t, err, "name the group to correct")
}

func TestARollingQueryNamesAStoredLengthAndNoOtherTime(t *testing.T) {
	client := viewtest.StartRedis(t)
	rolling := viewtest.New(t, client, workload.Plain.Definition+", rolling: [1d, 1w]")
	plain := viewtest.New(t, client, workload.Plain.Definition)
	for _, c := range []struct {
		view     *viewtest.Writer
		query    aggregates.Query
		expected string
	}{
		{rolling, aggregates.Query{Last: "2h"}, "no rolling board of 2h: it has 24h, 7d"},
		{rolling, aggregates.Query{Last: "soon"}, "is not a duration"},
		{rolling, aggregates.Query{Period: "all"}, "takes no period"},
		{rolling, aggregates.Query{Last: "24h", At: []string{"previous"}}, "no other time"},
		{rolling, aggregates.Query{From: "2026-01-01"}, "no other time"},
		{plain, aggregates.Query{Last: "24h"}, "add rolling: 24h"},
	} {
		c.query.View = "v"
		_, err := c.view.Reader.Top(t.Context(), c.query)
		assert.ErrorContains(t, err, c.expected)
	}
}

func TestExpiredStepsAreDeletedWhileRedisIsFull(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, workload.Plain.Definition+", rolling: 1h")
	view.Now = view.Now.Add(-80 * time.Minute)
	view.Send(`"user":"a","points":1`, `"user":"b","points":1`)
	view.Now = view.Now.Add(40 * time.Minute)
	view.Send(`"user":"b","points":2`)
	snapshot, err := view.Store.ReadCatalog(t.Context())
	require.NoError(t, err)
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	generation := snapshot.Catalog.FindView(viewtest.ViewName).Current
	require.NoError(t, writer.DeleteExpired(t.Context(), view.Store, generation, snapshot.Now, "test"))
	assert.Equal(t, "b=2", view.ReadTop(aggregates.Query{}))
}

func TestALargeStepExpiresInSeveralTransactions(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition+", combine: max, rolling: 1h")
	view.Now = view.Now.Add(-2 * time.Hour)
	events := make([]string, 25_000)
	for i := range events {
		events[i] = fmt.Sprintf(`"user":"u%d","points":9`, i)
	}
	view.Send(events...)
	view.Now = view.Now.Add(30 * time.Minute)
	view.Send(`"user":"u7","points":2`)
	rollWindows(t, view)
	view.Now = view.Now.Add(40 * time.Minute)
	view.Send(`"user":"new","points":1`)

	moving, err := view.Reader.Top(t.Context(), aggregates.Query{View: "v"})
	require.NoError(t, err)
	assert.Contains(t, moving.Notes, "the window is moving: some scores still include events from before it")
	assert.Equal(t, 2, rollWindows(t, view))
	assert.Equal(t, "u7=2 new=1", view.ReadTop(aggregates.Query{}))
}
