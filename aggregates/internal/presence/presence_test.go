package presence_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

const withDevices = "kind: presence, member: user, ttl: 1h, leave: {type: leave}, device: device"

func isOnline(t *testing.T, view *viewtest.Writer, member string) bool {
	presence, err := view.Reader.IsOnline(t.Context(), aggregates.Query{View: "v", Member: member})
	require.NoError(t, err)
	return presence.Online
}

func TestStreamOrderDecidesOnEqualTimes(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), withDevices)
	view.Send(`"user":"a","type":"leave"`, `"user":"a"`, `"user":"b"`, `"user":"b","type":"leave"`)
	assert.True(t, isOnline(t, view, "a"))
	assert.False(t, isOnline(t, view, "b"))

	view.Send(`"user":"a","type":"leave"`, `"user":"b"`)
	assert.False(t, isOnline(t, view, "a"))
	assert.True(t, isOnline(t, view, "b"))
}

func TestAMemberIsOnlineUntilTheLastOfManyDevicesLeaves(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), withDevices)
	var joins, leaves []string
	for device := range 3000 {
		joins = append(joins, fmt.Sprintf(`"user":"a","device":%d`, device))
		leaves = append(leaves, fmt.Sprintf(`"user":"a","type":"leave","device":%d`, 2999-device))
	}
	view.Send(joins...)
	view.Send(leaves[1:]...)
	assert.True(t, isOnline(t, view, "a"))
	view.Send(leaves[0])
	assert.False(t, isOnline(t, view, "a"))
}
