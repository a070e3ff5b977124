package event_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/schema/event"
)

// Ledgers store these hashes, so they must never change.
func TestIDHashesAndFingerprintsMatchFormat1(t *testing.T) {
	for _, c := range []struct {
		body                    string
		idHi, idLo, fingerprint uint64
	}{
		{
			`{"id":"a","n":1}`,
			0x86f84d1241a0a61a, 0xbe21999adfd09208, 0x2a1a74bdedc43de,
		},
		{
			`{"id":4.20e1,"n":true,"x":null,"y":""}`,
			0x75dec3cada01c029, 0x4f078ba095a13df3, 0x6c62c45c45b3fae8,
		},
		{
			`{"id":"é\n","n":"\ud83d\ude00","\u0061":-0.50}`,
			0x9b9bd19b514f172d, 0xa4f7c0e67a5623f, 0x271f63bc6f93e398,
		},
		{
			`{"id":1,"n":2,"a":{"b":[1, {"c":null}, [ ]],"d":{}}}`,
			0x1b501738454444f5, 0x1b7c933d1253e0f2, 0x484605e75a827806,
		},
		{
			`{"id":1,"n":2,"a":1,"a":1e999}`,
			0x1b501738454444f5, 0x1b7c933d1253e0f2, 0xd736876742cd0191,
		},
		{
			`{"id":1,"n":2,"a":"s\ud83d","b":["\udc00x"]}`,
			0x1b501738454444f5, 0x1b7c933d1253e0f2, 0x29496c2c16cf8f9a,
		},
		{
			`{"id":"s\ufffd","n":12345678901234567890}`,
			0x709a882741d549e8, 0xcca64718b4a7eb8f, 0x2485683427175d0c,
		},
		{
			`{"id":1,"n":2,"a":[0,1,2,3,4,5,6,7,8,9,10,11],"":false}`,
			0x1b501738454444f5, 0x1b7c933d1253e0f2, 0xf9fec08623c43a95,
		},
	} {
		for _, fields := range [][]string{nil, {"a"}, {"a.b.1.c"}, {"a", "a.b", "a.b.0", "b.0"}} {
			e := decodeOne(t, newLayout(t, "id: [id, n]", fields...), c.body)
			assert.Equal(t, xxh3.Uint128{Hi: c.idHi, Lo: c.idLo}, e.ID, c.body)
			assert.Equal(t, c.fingerprint, e.Fingerprint, c.body)
		}
	}
}

func TestKeysMayChangeOrderBetweenEvents(t *testing.T) {
	longKey := strings.Repeat("k", 500)
	events := decode(t, newLayout(t, "", "a", "b.c", longKey), strings.Join([]string{
		`{"` + longKey + `":3,"a":1,"b":{"c":2}}`,
		`{"":0,"b":{"a":0,"c":2},"a":1,"` + longKey + `":3}`,
		`{"b.c":2,"` + longKey + `":3,"c":0,"a":1}`,
	}, "\n"))
	require.Len(t, events, 3)
	for _, e := range events {
		assert.Equal(t, []event.Value{newNumber("1"), newNumber("2"), newNumber("3")}, e.Values, e.Raw)
	}
}

func TestAnUnbalancedArrayReportsTheBytesThatItLoses(t *testing.T) {
	events := decode(t, newLayout(t, ""), `[{"a":1},{"a":"x},{"a":3}]`)
	require.Len(t, events, 2)
	assert.Len(t, events[1].Raw, 17)
	assert.ErrorContains(t, events[1].Cause, "last 17 bytes")
}

func TestAnUnpairedSurrogateIsRefusedOnlyInAName(t *testing.T) {
	layout := newLayout(t, "id: id, derive: {d: lower(user)}", "user", "d")
	e := decodeOne(t, layout, `{"id":1,"user":"S\ud83d"}`)
	require.Equal(t, event.Accepted, e.Outcome)
	assert.Equal(t, "\"S\ufffd\"", string(e.Values[0].AppendJSON(nil)))
	_, err := e.Values[1].Name()
	assert.ErrorContains(t, err, "unpaired surrogate")
	assert.ErrorContains(t, decodeOne(t, layout, `{"id":"s\ud83d"}`).Cause, "unpaired surrogate")
}

func TestAFutureTimeWithoutAnOffsetNamesTheTimezoneSetting(t *testing.T) {
	layout := newLayout(t, "time: at")
	cause := decodeOne(t, layout, `{"at":"2026-03-09 14:00:00"}`).Cause
	assert.ErrorContains(t, cause,
		"2h0m0s ahead of its arrival: it has no UTC offset and was read in UTC, so set timezone")
	assert.NotContains(t, decodeOne(t, layout, `{"at":"2026-03-09T14:00:00Z"}`).Cause.Error(), "timezone")
}

func TestDecodeFieldsReadsInvalidEvents(t *testing.T) {
	decoder, err := event.NewDecoder(newLayout(t, "time: at, id: id, derive: {who: lower(user.email)}", "who"))
	require.NoError(t, err)
	for raw, expected := range map[string]string{
		`{"at":"soon","id":"","user":{"email":"Ada"}}`: "ada",
		`{"x":NaN,"user":{"email":"Ada"}}`:             "ada",
		`{"x":1,"user":{"email":"Ada","y":`:            "ada",
		`{"x":NaN,"other":{"user":{"email":"Ada"}}}`:   "",
		`user.email`: "",
		`{`:          "",
		``:           "",
	} {
		assert.Equal(t, expected, decoder.DecodeFields("", raw)[0].Text, raw)
	}
}

func TestBatchBytesMatchesTheHeap(t *testing.T) {
	measureHeap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, fieldCount := range []int{1, 30} {
		decoder, err := event.NewDecoder(newLayout(t, "", listFieldNames(fieldCount)...))
		require.NoError(t, err)
		before := measureHeap()
		data := []byte(strings.Repeat(`{"field0":"a line\nand another line"}`+"\n", 20_000))
		batch := &event.Batch{Messages: []event.Message{{Data: data}}}
		decoder.Decode(batch)
		heapBytes := measureHeap() - before
		assert.InEpsilon(t, heapBytes, batch.Bytes(), 0.1)
	}
}

func listFieldNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("field", i)
	}
	return names
}

func BenchmarkDecode(b *testing.B) {
	const item = `{"sku":"SKU-01234567","name":"Product number 1234","price":12.99,` +
		`"tags":["alpha","beta"],"in_stock":true}`
	const eventCount = 1000
	for _, c := range []struct {
		name, settings, extraMembers string
		extraFields                  []string
		isArray                      bool
	}{
		{name: "lines"},
		{name: "array", isArray: true},
		{name: "id", settings: "id: id", extraMembers: `"id":"0123456789abcdef",`},
		{name: "nested", extraMembers: `"context":{"items":[` + strings.Repeat(item+",", 17) + item + `]},`},
		{name: "30 fields", extraFields: listFieldNames(26)},
		{name: "derived", settings: "derive: {d: points * 1.1}", extraFields: []string{"d"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			events := make([]string, eventCount)
			for i := range events {
				events[i] = fmt.Sprintf(`{%s"type":"score","user":"u%07d","room":"r%d","points":%d,"time":%d}`,
					c.extraMembers, i*7919, i%200, 1+i*37%100, arrivalTime.UnixMilli()+int64(i))
			}
			body := strings.Join(events, "\n")
			if c.isArray {
				body = "[" + strings.Join(events, ",") + "]"
			}
			fields := append([]string{"type", "user", "room", "points"}, c.extraFields...)
			layout := newLayout(b, "time: time, "+c.settings, fields...)
			decoder, err := event.NewDecoder(layout)
			require.NoError(b, err)
			message := event.Message{Data: []byte(body), Stored: arrivalTime.UnixNano()}
			var batch event.Batch
			for b.Loop() {
				batch.Reset()
				batch.Messages = append(batch.Messages, message)
				decoder.Decode(&batch)
			}
			require.Equal(b, event.Accepted, batch.Events[eventCount-1].Outcome)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*eventCount), "ns/event")
		})
	}
}
