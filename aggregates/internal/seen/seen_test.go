package seen_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestEachGroupHasItsOwnFilterAndTheFullestIsReported(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: seen, member: user, capacity: 2, by: room")
	view.Send(`"user":"a","room":"x"`, `"user":"b","room":"y"`)
	view.Send(`"user":"a","room":"x"`, `"user":"c","room":"x"`, `"user":"d","room":"x"`)
	for member, expected := range map[string]string{"a": "probably", "b": "no", "d": "probably"} {
		result, err := view.Reader.Seen(t.Context(), aggregates.Query{View: "v", Member: member, Groups: []string{"x"}})
		require.NoError(t, err)
		assert.Equal(t, expected, result.Answer, member)
		assert.EqualValues(t, 3, result.Additions)
	}
	status, err := view.Reader.Status(t.Context(), aggregates.Query{})
	require.NoError(t, err)
	assert.Equal(t, 1.5, *status.Views["v"].Fullness)
	assert.Contains(t, strings.Join(status.Warnings, " "), "past its capacity of 2")
}
