package namespace_test

import (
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

func TestBansAndRejectedEventsArePaged(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), workload.Plain.Definition)
	for _, member := range []string{"a", "b", "c"} {
		view.Now = view.Now.Add(time.Millisecond)
		view.Send(fmt.Sprintf(`"user":%q,"points":"many"`, member))
		view.Apply(writer.Command{Op: writer.OpBan, Member: member})
	}
	page := aggregates.Query{Offset: 2, Limit: 5}
	bans, err := view.Reader.Bans(t.Context(), page)
	require.NoError(t, err)
	require.Len(t, bans.Bans, 1)
	assert.Equal(t, "c", bans.Bans[0].Member)

	rejected, err := view.Reader.Rejected(t.Context(), page)
	require.NoError(t, err)
	require.Len(t, rejected.Entries, 1)
	assert.Contains(t, rejected.Entries[0].Event, `"user":"a"`)
	assert.Equal(t, "bad_value", rejected.Entries[0].Reason)
}
