package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

func parseConfig(t *testing.T, text string) *schema.Config {
	t.Helper()
	config, err := schema.ParseConfig("tally.yaml", []byte(text))
	require.NoError(t, err)
	return config
}

func TestApplyConfigAddsKeepsParksResumesAndRebuilds(t *testing.T) {
	catalog := &store.Catalog{}
	apply := func(text string) map[string]string {
		actions := map[string]string{}
		for _, change := range ApplyConfig(catalog, parseConfig(t, text)) {
			actions[change.View] = change.Action
		}
		return actions
	}
	const both = "views: {a: {kind: counter}, b: {kind: counter}}"
	require.Equal(t, map[string]string{"a": ActionAdd, "b": ActionAdd}, apply(both))
	require.Equal(t, map[string]string{"a": ActionKeep, "b": ActionPark}, apply("views: {a: {kind: counter}}"))
	require.Equal(t, map[string]string{"a": ActionKeep, "b": ActionResume}, apply(both))
	require.Equal(t, ActionRebuild, apply("views: {a: {kind: counter, value: points}}")["a"])
	entry := catalog.FindView("a")
	require.Equal(t, entry.Current.IngestID, entry.Next.IngestID)
}

func TestAConfigIsSupersededOnlyWhileANewerWorkerIsAlive(t *testing.T) {
	catalog := &store.Catalog{Configs: []string{"old", "new"}}
	require.True(t, isSuperseded(catalog, "old", []string{"1.old.x", "2.new.y"}))
	require.False(t, isSuperseded(catalog, "old", []string{"1.old.x"}))
	require.False(t, isSuperseded(catalog, "new", []string{"1.old.x", "2.new.y"}))
	require.False(t, isSuperseded(catalog, "unknown", []string{"2.new.y"}))
}
