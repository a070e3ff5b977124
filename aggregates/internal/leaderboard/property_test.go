package leaderboard_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema/event"
)

func drawText(t *rapid.T, label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawDefinition returns a leaderboard with any combination of options that the configuration accepts.
func drawDefinition(t *rapid.T) string {
	return "kind: leaderboard, value: points" +
		", combine: " + drawText(t, "combine", "sum", "max", "min", "mean", "latest") +
		", ties: " + drawText(t, "ties", "shared", "dense", "first") +
		", order: " + drawText(t, "order", "desc", "asc") +
		", decimals: " + drawText(t, "decimals", "0", "1") +
		drawText(t, "tiebreak", "", ", tiebreak: [{value: stake, order: asc}]",
			", tiebreak: [{value: stake}, {value: points, order: asc}]") +
		drawText(t, "fields", "", ", fields: [name, device]") +
		drawText(t, "min_events", "", "", ", min_events: 3") +
		drawText(t, "groups", ", member: user", ", member: user, by: region",
			", member: user, by: region, overall: sum", ", member: user, by: region, overall: max",
			", member: [device, user], by: region, overall: min", ", member: device, by: user, overall: sum",
			", member: user, by: [user, region], overall: max") +
		drawText(t, "windows", "", ", periods: [all, hour], max_members: 3", ", rolling: 10m, rolling_step: 2m",
			", rolling: [3m, 20m], periods: [hour]", ", rolling: 5m, rolling_step: 1m")
}

// rollWindows does what a worker does after each commit.
func rollWindows(t require.TestingT, view *viewtest.Writer) (transactionCount int) {
	for needsRolling := true; needsRolling; {
		require.NoError(t, view.Aggregator.Keyspace().Update(context.Background(), "test", func(tx *store.Tx) error {
			needsRolling = view.Aggregator.NeedsRolling(tx.State)
			if !needsRolling {
				return nil
			}
			transactionCount++
			return view.Aggregator.RollWindows(tx, 0)
		}))
	}
	return transactionCount
}

// trial gives the same events and commands to a view and to the oracle.
type trial struct {
	view     *viewtest.Writer
	model    *oracle.Oracle
	sequence uint64
}

var users = []string{"a", "b", "c", "d", "e"}

func (tr *trial) sendEvents(t *rapid.T) {
	var messages []event.Message
	for range rapid.IntRange(1, 12).Draw(t, "event count") {
		delays := []time.Duration{time.Millisecond, time.Millisecond, time.Millisecond, 20 * time.Second, time.Minute}
		tr.view.Now = tr.view.Now.Add(rapid.SampledFrom(delays).Draw(t, "delay"))
		age := time.Duration(rapid.SampledFrom([]int{0, 0, 0, 1, 4, 11, -3}).Draw(t, "age")) * time.Minute
		e := testevent.Event{
			ID:     tr.sequence + 1,
			Time:   tr.view.Now.Add(-age).Truncate(10 * time.Second).UnixMicro(),
			User:   drawText(t, "user", users...),
			Region: drawText(t, "region", "eu", "us", "asia"),
			Device: drawText(t, "device", "tv", "desk"),
			Name:   drawText(t, "name", "", "x", `y"`, fmt.Sprint("n", tr.sequence)),
			Points: drawText(t, "points", "1", "1", "2", "2", "0", "-1", "0.25", "-0.45", "5000000000000000"),
			Stake:  drawText(t, "stake", "1", "1", "1", "0", "0", "-2", "0.0001", "", "x", "-5000000000000000"),
		}
		tr.sequence++
		tr.model.Add(0, tr.view.Now, e)
		body := workload.Message{Events: []testevent.Event{e}}.Body()
		messages = append(messages, event.Message{Data: body, Sequence: tr.sequence, Stored: tr.view.Now.UnixNano()})
	}
	if rapid.IntRange(0, 9).Draw(t, "crash") == 0 {
		tr.view.FailCommit(messages...)
	}
	tr.view.Commit(messages...)
}

func (tr *trial) applyCommand(t *rapid.T) {
	definition := tr.view.Config.Views[0]
	command := oracle.Command{
		Action: oracle.Action(drawText(t, "action", "ban", "unban", "forget", "set", "set")),
		Member: drawText(t, "member", users...),
	}
	if command.Action == oracle.Set {
		command.Period = rapid.SampledFrom(append(definition.Periods, definition.Rolling...)).Draw(t, "period")
		command.At = tr.view.Now.UnixMicro()
		command.Score = drawText(t, "score", "2", "0", "-1.26")
		if definition.By != nil {
			command.Group = strings.Join([]string{"eu", "eu"}[:len(definition.By)], "/")
		}
	}
	tr.model.ApplyCommand(command, tr.view.Now)
	tr.view.Apply(writer.Command{
		Op: string(command.Action), Member: command.Member, Fields: []string{"user"},
		Period: command.Period, At: command.At, Score: command.Score, Group: command.Group,
	})
}

func TestEveryCombinationOfOptionsEqualsTheOracle(t *testing.T) {
	client := viewtest.StartRedis(t)
	seeded.Check(t, 150, func(t *rapid.T) {
		view := viewtest.New(t, client, drawDefinition(t))
		view.Now = time.Now().Add(-24 * time.Hour).Truncate(time.Hour)
		model, err := oracle.New(view.Config)
		require.NoError(t, err)
		model.MaxLookups = 2
		tr := &trial{view: view, model: model}
		for range rapid.IntRange(1, 10).Draw(t, "commit count") {
			tr.sendEvents(t)
			if rapid.Bool().Draw(t, "rolls") {
				rollWindows(t, view)
			}
			if rapid.Bool().Draw(t, "has command") {
				tr.applyCommand(t)
			}
		}
		rollWindows(t, view)
		require.NoError(t, model.Check(context.Background(), view.Reader))
		if view.Config.Views[0].Periods == nil {
			requireExpiryFreesAllKeys(t, client, view)
		}
	})
}

func requireExpiryFreesAllKeys(t require.TestingT, client *redis.Client, view *viewtest.Writer) {
	view.Now = view.Now.Add(time.Hour)
	for range 2 { // the commit after the window has moved deletes the groups
		view.Send(`"type":"with no member"`)
		rollWindows(t, view)
	}
	for _, part := range []string{"ranks", "cells", "levels", "holders", "expiries", "groups"} {
		keys, err := client.Keys(context.Background(), view.Config.Namespace+":*}:"+part+"*").Result()
		require.NoError(t, err)
		require.Empty(t, keys)
	}
}
