package writer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

func parseViews(t *testing.T) (config *schema.Config, viewsByName map[string]*schema.View) {
	t.Helper()
	config, err := schema.ParseConfig("tally.yaml", []byte(`
views:
  points: {kind: leaderboard, member: user, value: points}
  wins: {kind: leaderboard, member: user, value: wins}
  teams: {kind: leaderboard, member: team, value: points}`))
	require.NoError(t, err)
	viewsByName = map[string]*schema.View{}
	for _, view := range config.Views {
		viewsByName[view.Name] = &view
	}
	return config, viewsByName
}

func TestCommandAppliesToTheNamedViewOrToAll(t *testing.T) {
	_, views := parseViews(t)
	wins := &store.Generation{View: *views["wins"]}
	assert.True(t, CommandAppliesTo(&Command{Op: OpBan}, wins))
	assert.True(t, CommandAppliesTo(&Command{Op: OpBan, View: "wins"}, wins))
	assert.False(t, CommandAppliesTo(&Command{Op: OpBan, View: "points"}, wins))
	assert.False(t, CommandAppliesTo(&Command{Op: OpBan}, &store.Generation{View: schema.View{Kind: "unknown"}}))
	assert.False(t, CommandAppliesTo(&Command{Op: OpRetract, IDFields: []string{"id"}}, wins), "it has no events.id")
}

func TestListMemberFieldsOmitsDuplicates(t *testing.T) {
	config, views := parseViews(t)
	fields := ListMemberFields(config.Events, *views["points"], *views["teams"], *views["wins"])
	assert.Equal(t, []MemberField{{Name: "user"}, {Name: "team"}}, fields)
}

func TestListRemainsIncludesViewsRejectionsAndTheStream(t *testing.T) {
	report := CommandReport{
		Views:  []ViewChange{{View: "points"}, {View: "visitors", MayRemain: []string{"hashes"}}},
		Ingest: Effect{UnidentifiedRejections: 2},
	}
	remains := report.ListRemains()
	require.Len(t, remains, 3)
	assert.Equal(t, "visitors: hashes", remains[0])
	assert.Contains(t, remains[1], "cannot be read: 2")
	assert.Contains(t, remains[2], "source.retain")
}
