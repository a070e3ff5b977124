package due_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestTheLastWritableTimeIsListedExactly(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		view := viewtest.New(t, client, "kind: due, member: user, at: at, timezone: "+zone)
		view.Send(`"user":"a","at":"9999-12-31T23:59:59.999999Z"`, `"user":"b","at":"3000-01-01T00:00:00.000001Z"`)
		list, err := view.Reader.Due(t.Context(), aggregates.Query{View: "v"})
		require.NoError(t, err)
		encoded, err := json.Marshal(list)
		require.NoError(t, err)
		assert.Contains(t, string(encoded), `{"member":"a","at":"9999-12-31T23:59:59.999999Z"}`)
		assert.Equal(t, 1000, list.Entries[0].At.Nanosecond())
	}
}
