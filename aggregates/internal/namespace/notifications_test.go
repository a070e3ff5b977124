package namespace_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/namespace"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/internal/store"
)

func TestRecentNotificationsAreBoundedAndNameNoMember(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, "kind: leaderboard, member: user")
	const format = `{"id":"n%d","view":%q,"time":%q,"member":"ada","group":"ada","entries":[{"member":"ada"}]}`
	var bodies []json.RawMessage
	for i := range store.MaxRecentNotifications + 10 {
		viewName := []string{viewtest.ViewName, "other"}[i%2]
		bodies = append(bodies, fmt.Appendf(nil, format, i, viewName, time.Unix(int64(i), 0).Format(time.RFC3339)))
	}
	for range 2 {
		require.NoError(t, namespace.RecordNotifications(t.Context(), view.Store, bodies))
	}

	list, err := view.Reader.Notifications(t.Context(), aggregates.Query{Limit: 1})
	require.NoError(t, err)
	assert.EqualValues(t, store.MaxRecentNotifications, list.Total)
	assert.Equal(t, "n1009", list.Entries[0].ID)
	list, err = view.Reader.Notifications(t.Context(), aggregates.Query{View: viewtest.ViewName, Offset: 499})
	require.NoError(t, err)
	require.Len(t, list.Entries, 1)
	assert.Equal(t, "n10", list.Entries[0].ID)

	stored, err := client.ZRange(t.Context(), view.Store.RecentNotifications(), 0, -1).Result()
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(stored), "ada")
}
