package query_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestSearchFindsLiveGroupsInAnyLetterCase(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: presence, member: user, ttl: 1h, by: page")
	view.Now = time.Now().Add(-90 * time.Minute)
	view.Send(`"user":"a","page":"/docs/expired"`)
	view.Now = time.Now().Add(-40 * time.Minute)
	view.Send(`"user":"a","page":"/docs/b"`, `"user":"a","page":"/Docs/a"`, `"user":"a","page":"/ΟΔΟΣ"`,
		`"user":"a","page":"/a*[b]"`)
	for _, c := range []struct {
		query    aggregates.Query
		total    int64
		expected []string
	}{
		{aggregates.Query{Search: "dOCS"}, 2, []string{"/Docs/a", "/docs/b"}},
		{aggregates.Query{Search: "docs", Offset: 1, Limit: 1}, 2, []string{"/docs/b"}},
		{aggregates.Query{Search: "οδος"}, 1, []string{"/ΟΔΟΣ"}},
		{aggregates.Query{Search: "*["}, 1, []string{"/a*[b]"}},
		{aggregates.Query{Search: "none"}, 0, []string{}},
	} {
		c.query.View = viewtest.ViewName
		list, err := view.Reader.Groups(t.Context(), c.query)
		require.NoError(t, err)
		assert.Equal(t, c.expected, list.Groups, c.query.Search)
		assert.Equal(t, c.total, list.Total, c.query.Search)
	}
}
