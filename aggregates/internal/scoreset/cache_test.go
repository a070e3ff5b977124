package scoreset_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema/event"
)

const busyEventCount = 2500 // several commands of reads

func TestTheCacheChangesNothingWhoeverElseWrites(t *testing.T) {
	client := viewtest.StartRedis(t)
	definitions := []string{
		workload.Plain.Definition + ", periods: [all, day], by: region",
		workload.Plain.Definition + ", combine: latest, ties: dense",
		workload.Plain.Definition + ", max_total: 300, max_members: 150",
		"kind: presence, member: user, ttl: 1h",
		"kind: due, member: user, at: due, cancel: {type: cancel}",
	}
	steps := rapid.SampledFrom([]string{"own", "own", "own", "own", "rival", "failure", "no budget", "new dictionary"})
	for _, definition := range definitions {
		seeded.Check(t, 2, func(t *rapid.T) {
			view := viewtest.New(t, client, definition)
			rival := view.NewRival()
			model, err := oracle.New(view.Config)
			require.NoError(t, err)
			var budget writer.CacheBudget
			view.Aggregator.EnableCache(&budget)

			spec := workload.Backlog(rapid.Uint64().Draw(t, "seed"), 10*busyEventCount, 200)
			spec.PerMessage, spec.IDs, spec.Complete = busyEventCount, true, true
			received := spec.Start.Add(spec.Span)
			for m := range spec.Messages() {
				model.Add(0, received, m.Events...)
				message := event.Message{Data: m.Body(), Sequence: uint64(m.Number + 1), Stored: received.UnixNano()}
				budget.SetLimit(1 << 30)
				committer := view
				switch steps.Draw(t, "step") {
				case "rival":
					committer = rival
				case "failure":
					view.FailCommit(message)
				case "no budget":
					budget.SetLimit(0)
				case "new dictionary":
					view.ResetDictionary()
				}
				committer.Commit(message)
			}
			require.NoError(t, model.Check(t.Context(), view.Reader))
		})
	}
}

func TestTheCacheSavesReadsWhileItHasABudget(t *testing.T) {
	client, ctx := viewtest.StartRedis(t), t.Context()
	view := viewtest.New(t, client, workload.Plain.Definition)
	var budget writer.CacheBudget
	view.Aggregator.EnableCache(&budget)
	spec := workload.Backlog(1, busyEventCount, busyEventCount)
	spec.PerMessage, spec.InSequence = busyEventCount, true
	getLookupStats := func(budgetBytes int) string {
		budget.SetLimit(budgetBytes)
		require.NoError(t, client.ConfigResetStat(ctx).Err())
		for m := range spec.Messages() {
			view.Commit(event.Message{Data: m.Body(), Stored: spec.Start.Add(spec.Span).UnixNano()})
		}
		return client.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_zmscore")
	}
	getLookupStats(1 << 30)
	require.Zero(t, budget.GetUsedBytes(), "one busy commit starts no cache")
	getLookupStats(1 << 30)
	require.Contains(t, getLookupStats(1<<30), "calls=1,", "only the directory is read")
	require.Contains(t, getLookupStats(0), "calls=4,", "the members are read too, a thousand at a time")
	require.Zero(t, budget.GetUsedBytes())
}
