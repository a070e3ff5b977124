package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/schema/event"
)

func TestHeadersIdentifyAndDescribeEvents(t *testing.T) {
	s := startTestEnv(t, `
events:
  id: [$header.ce-source, $header.CE-ID, $event_index]
  derive: {kind: 'upper($header["ce-type"])'}
views:
  types: {kind: leaderboard, member: kind}
`)
	for _, message := range []nats.Msg{
		{Header: nats.Header{"ce-source": {"a"}, "ce-id": {"1"}, "ce-type": {"win", "ignored"}}, Data: []byte(`[{},{}]`)},
		{Header: nats.Header{"Ce-Source": {"a"}, "Ce-Id": {"1"}, "Ce-Type": {"win"}}, Data: []byte(`[{},{}]`)},
		{Header: nats.Header{"ce-source": {"b"}, "ce-id": {"1"}, "ce-type": {"loss"}}, Data: []byte(`{}`)},
		{Header: nats.Header{"ce-type": {"\xff"}}, Data: []byte(`{}`)},
		{Data: []byte(`{"$header":{"ce-type":"body"}}`)},
	} {
		message.Subject = s.namespace + ".events"
		_, err := s.newJetStream().PublishMsg(s.ctx, &message)
		require.NoError(t, err)
	}
	s.waitUntilVisible()
	assert.Equal(t, "1 WIN 2, 2 LOSS 1", s.readBoard("types"))
	assert.Equal(t, aggregates.ViewCounts{Applied: 3, Missing: 1, BadValue: 1}, s.readCounts("types"))
	assert.Equal(t, aggregates.EventCounts{Accepted: 5, Replay: 2, WithoutID: 2}, s.readStatus().Events)
}

func TestForEachCountsEachElement(t *testing.T) {
	s := startTestEnv(t, `
events:
  derive: {amount: $item.price * $item.quantity * rate, rate: 1 + tax}
views:
  buyers: {kind: leaderboard, for_each: order.items, member: user, value: amount, where: {$item.sku: pen}}
  tags:   {kind: recent, for_each: tags, size: 10}
  orders: {kind: counter}
`)
	const pens = `{"sku":"pen","price":1.5,"quantity":2}`
	formatOrder := func(items string) string { return `{"user":"ada","tax":1,"order":{"items":` + items + `}}` }
	s.publishAndWait(
		formatOrder(`[ `+pens+` , {"sku":"ink"}, `+pens+` ]`), formatOrder(`[]`), formatOrder(`"pen"`),
		formatOrder("["+strings.Repeat("0,", event.MaxListLength-1)+pens+"]"),
		formatOrder("["+strings.Repeat("0,", event.MaxListLength)+pens+"]"),
		`{"tags":["b","b","a"]}`)
	assert.Equal(t, "1 ada 18", s.readBoard("buyers"))
	assert.Equal(t, aggregates.ViewCounts{Applied: 3, Missing: 1, BadValue: 2}, s.readCounts("buyers"))
	assert.Equal(t, []string{`{"$item":"a"}`, `{"$item":"b"}`, `{"$item":"b"}`}, s.listRecentEvents("tags"))
	assert.Equal(t, "6", s.readTotal(query{View: "orders"}))
	rejected := s.readRejected()
	require.Len(t, rejected, 2)
	assert.Equal(t, `"order.items" has more than 10000 elements`, rejected[0].Detail)
	assert.Equal(t, `"order.items" is not a list`, rejected[1].Detail)
}

func TestSubmitReportsTheFirstRejectedItem(t *testing.T) {
	s := startTestEnv(t, `
events: {id: id}
views:
  stock: {kind: counter, for_each: items, value: $item, max_total: 10}
`)
	for id, c := range []struct{ items, expected string }{
		{`[1,2]`, `{"applied":true,"total":3,"remaining":7}`},
		{`[1,9,2]`, `{"applied":false,"reason":"over_cap","total":4,"remaining":6}`},
		{`[]`, `{"applied":false,"reason":"filtered"}`},
		{`5`, `{"applied":false,"reason":"bad_value"}`},
	} {
		receipt := s.submitEvent(fmt.Sprintf(`{"id":%d,"items":%s}`, id, c.items))
		assert.JSONEq(t, `{"outcome":"accepted","views":{"stock":`+c.expected+`}}`, receipt)
	}
	assert.Equal(t, "6", s.readTotal(query{View: "stock"}))
	assert.Contains(t, s.listRejectionLines(), `over_cap {"id":1,"items":[1,9,2]}`)
}

func TestForgetFindsAMemberInAList(t *testing.T) {
	s := startTestEnv(t, `
views:
  wins:    {kind: leaderboard, for_each: players, member: $item.name, value: $item.points}
  matches: {kind: recent, size: 10}
  results: {kind: recent, for_each: players, size: 10, fields: [$item.points]}
`)
	const withoutAda = `{"players":[{"name":"bo","points":3}],"judges":[{"name":"ada"}]}`
	s.publishAndWait(`{"players":[{"name":"bo","points":1},{"name":"ada","points":2},{"name":"cy","points":"x"}]}`,
		withoutAda)
	require.Len(t, s.readRejected(), 1)
	_, err := s.newAdmin().Forget(s.ctx, "ada", "")
	require.NoError(t, err)
	s.waitUntilVisible()
	assert.Equal(t, "1 bo 4", s.readBoard("wins"))
	assert.Equal(t, []string{withoutAda}, s.listRecentEvents("matches"))
	assert.Equal(t, []string{`{"$item.points":3}`, `{"$item.points":"x"}`, `{"$item.points":1}`},
		s.listRecentEvents("results"))
	assert.Empty(t, s.readRejected())
}
