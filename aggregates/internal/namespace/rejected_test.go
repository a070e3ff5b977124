package namespace_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestRejectedEventsAreFilteredByReasonBeforePaging(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: counter, value: n, periods: [day], close_after: 1h")
	late, badValues := []string{`"n":1,"time":"2001-01-01"`}, slices.Repeat([]string{`"n":"many"`}, 70)
	view.Send(slices.Concat(late, badValues, late, badValues)...)

	list, err := view.Reader.Rejected(t.Context(), aggregates.Query{Reason: "late", Offset: 1})
	require.NoError(t, err)
	require.Len(t, list.Entries, 1)
	assert.EqualValues(t, 1, list.Entries[0].Sequence)

	_, err = view.Reader.Rejected(t.Context(), aggregates.Query{Reason: "missing"})
	assert.ErrorIs(t, err, aggregates.ErrUsage)
}
