package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSubmitListsEveryViewThatRejectedTheEvent(t *testing.T) {
	const views = `
views:
  club:  {kind: set, member: user, max_members: 1}
  rooms: {kind: counter, by: room, max_groups: 1}
  total: {kind: counter, value: points, decimals: 0, periods: [all]}
  daily: {kind: counter, periods: [day], keep: {day: 2d}}
`
	now := time.Now().Unix()
	cases := []struct{ fields, expectedViews string }{
		{`"points":9000000000000000`, ``},
		{`"user":"b"`, `"club":{"applied":false,"reason":"over_size","limit":"max_members"}`},
		{`"room":"other"`, `"rooms":{"applied":false,"reason":"over_size","limit":"max_groups"}`},
		{`"points":9000000000000000`, `"total":{"applied":false,"reason":"overflow"}`},
		{`"time":"2001-01-01"`, `"daily":{"applied":false,"reason":"late"}`},
		{`"points":"many","user":""`,
			`"total":{"applied":false,"reason":"bad_value"},"club":{"applied":false,"reason":"missing"}`},
		{`"points":2`, ``},
	}
	for _, outcomes := range [][]string{{"accepted"}, {"accepted", "replay"}} {
		settings := []string{"events: {time: time}", "events: {time: time, id: id}"}[len(outcomes)-1]
		t.Run(settings, func(t *testing.T) {
			s := startTestEnv(t, settings+views)
			for _, outcome := range outcomes {
				for id, c := range cases {
					// Of two equal keys, the first counts.
					event := fmt.Sprintf(`{%s,"id":%d,"time":%d,"user":"a","room":"r","points":1}`, c.fields, id, now)
					expected := fmt.Sprintf(`{"outcome":%q,"views":{%s}}`, outcome, c.expectedViews)
					require.JSONEq(t, expected, s.submitEvent(event), event)
				}
			}
		})
	}
}
