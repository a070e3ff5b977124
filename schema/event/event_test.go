package event_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

var arrivalTime = time.Date(2026, time.March, 9, 12, 0, 0, 0, time.UTC)

// newLayout returns a layout under the given `events` settings, with the fields in the first slots.
func newLayout(t require.TestingT, events string, fields ...string) *event.Layout {
	layout := parseConfig(t, anyView+"events: {"+events+"}").Events.NewLayout()
	layout.Slots(fields)
	return layout
}

func decode(t require.TestingT, layout *event.Layout, body string) []event.Event {
	decoder, err := event.NewDecoder(layout)
	require.NoError(t, err)
	message := event.Message{Subject: "tally.events.eu", Data: []byte(body), Stored: arrivalTime.UnixNano()}
	batch := &event.Batch{Messages: []event.Message{message}}
	decoder.Decode(batch)
	return batch.Events
}

func decodeOne(t require.TestingT, layout *event.Layout, body string) event.Event {
	events := decode(t, layout, body)
	require.Len(t, events, 1, body)
	return events[0]
}

func TestAMessageIsSplitIntoEvents(t *testing.T) {
	nested := func(levels int) string {
		return `{"a":1,"b":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
	}
	for _, c := range []struct{ body, expected string }{ // each event's a, or ! if it is invalid
		{`{"a":1}`, "1"},
		{"\ufeff {\r\n  \"a\": 1\r\n}\r\n", "1"},
		{"{\n\"a\": 1\n}", "1"},
		{"[\n  {\"a\": 1},\n  {\"a\": 2}\n]", "12"},
		{"{\"a\":1}\r\n\r\n{\"a\":2}\n", "12"},
		{"{\"a\":1}\n{\"a\":\n{\"a\":2}", "1!2"},
		{"{\"a\":\n{\"a\":1}\n{\"a\":2}", "!12"},
		{"17\n {\"a\":1}", "!1"},
		{`[{"a":1},7,[{"a":9}],{"a":2}]`, "1!!2"},
		{"[{\"a\":\"\xff\"},{\"a\":2}]", "!2"},
		{"{\n  \"b\": [\n  {\"a\": 9}\n  ]\n", "!"},
		{"[\n{\"a\": 9}\n", "!"},
		{`{"a":1}{"a":2}`, "!"},
		{`{"a":1} {"a":`, "!"},
		{`{"a":1} "`, "!"},
		{`{"a":1} -`, "!"},
		{`{"a":1} t`, "!"},
		{`{"a":1} 1e`, "!"},
		{"[]", ""},
		{" \n", "!"},
		{nested(event.MaxDepth), "1"},
		{nested(event.MaxDepth + 1), "!"},
		{"[" + nested(500) + `,{"a":2}]`, "!2"},
		{strings.Repeat("[", 1<<20), "!"},
		{`{"a":1,"b":"\"` + strings.Repeat("[", 500) + `"}`, "1"},

		{`[{"a":1},{"a":9,"x":NaN},{"a":2}]`, "1!2"},
		{"[\n {\"a\":9,\"x\":[Infinity,{\"a\":9}]},\n {\"a\":1,\"x\":\"],\\\"\"}\n]", "!1"},
		{"[{\"a\":\"\t\"},{'a':9},{\"a\":9,},{\"a\":1},]", "!!!1!"},
		{`[{"a":1},{"a":2},{"a":`, "12!"},
		{`[{"a":1},{"a":"9},{"a":9}]`, "1!"},
		{`[{"a":1},{"x":{"a":9}},{"a":9]},{"a":9}]`, "1!"},
		{`[{"a":1},{"x"},{"a":9},{"a":9}]}]`, "1!"},
		{"[INFO] started\n{\"a\":1}", "!1"},
		{`{"a":9,"x":NaN}` + "\n" + `{"b":1}`, "!"},
	} {
		var actual strings.Builder
		events := decode(t, newLayout(t, "", "a"), c.body)
		for i, e := range events {
			assert.EqualValues(t, i, e.Index)
			if e.Outcome == event.Invalid {
				assert.NotEmpty(t, e.Cause.Error())
				actual.WriteString("!")
			} else {
				actual.WriteString(e.Values[0].Text)
			}
		}
		assert.Equal(t, c.expected, actual.String(), "%.60q", c.body)
		assert.Len(t, events, event.CountEvents([]byte(c.body)))
	}
}

func TestPaths(t *testing.T) {
	const body = `{"x":{"user":"inner"},"user":"outer","a":{"b":{"c":1}},"d.e":2,"f":{"g.h":3},` +
		`"list":[4,{"k":5}],"\u00e9":6,"*":7,"user":"again"}`
	for path, expected := range map[string]string{
		"user": "outer", "a.b.c": "1", "d.e": "2", "f.g.h": "3", "list.0": "4", "list.1.k": "5", "é": "6", "*": "7",
		"$subject": "tally.events.eu", "a.c": "", "user.name": "", "User": "",
	} {
		assert.Equal(t, expected, decodeOne(t, newLayout(t, "", path), body).Values[0].Text, path)
	}
}

func TestMembers(t *testing.T) {
	name := func(value string) (string, error) { return event.Lookup(`{"m":`+value+`}`, "m").Name() }
	longest := strings.Repeat("x", event.MaxMemberBytes)
	for value, expected := range map[string]string{
		`42`: "42", `42.0`: "42", `4.2e1`: "42", `"42"`: "42", `"42.0"`: "42.0", `-0.0`: "0", `0.50`: "0.5",
		`true`:                 "true",
		`12345678901234567890`: "12345678901234567890", `1e999999`: "1e999999",
		`"\ud83d\ude00"`: "😀", `"\ufffd"`: "\ufffd",
		`" Ann "`: " Ann ", `"\u0041\n"`: "A\n", `"` + longest + `"`: longest,
	} {
		actual, err := name(value)
		assert.NoError(t, err, value)
		assert.Equal(t, expected, actual)
	}
	for value, cause := range map[string]string{
		`null`: "absent", `""`: "empty", `[1]`: "an array", `{}`: "an object", `"x` + longest + `"`: "longer than 1024",
		`"s\ud83d"`: "unpaired surrogate", `"\ude00s"`: "unpaired surrogate", `"\ud83d\u0041"`: "unpaired surrogate",
	} {
		_, err := name(value)
		assert.ErrorContains(t, err, cause)
	}
}

func TestAnEventNeedsAUsableTimeAndID(t *testing.T) {
	layout := newLayout(t, "time: at, id: [shop, n]")
	for body, cause := range map[string]string{
		`{}`:                                   `"at" is absent`,
		`{"at":"soon"}`:                        `"at" is not a time`,
		`{"at":"2026-03-09T13:00:00.000001Z"}`: "raise events.max_clock_skew",
		`{"at":0,"shop":"a","n":""}`:           `"n" is empty`,
		`{"at":0,"shop":"a"}`:                  `"n" is empty`,
	} {
		e := decodeOne(t, layout, body)
		assert.Equal(t, event.Invalid, e.Outcome, body)
		assert.ErrorContains(t, e.Cause, cause)
	}
	e := decodeOne(t, layout, `{"at":"2026-03-09T13:00:00Z"}`)
	assert.Equal(t, event.Accepted, e.Outcome)
	assert.False(t, e.HasID)
	assert.Equal(t, arrivalTime.UnixMicro(), decodeOne(t, newLayout(t, ""), `{"time":0}`).Time)
}

func TestIDsOfSeveralFieldsDoNotRunTogether(t *testing.T) {
	id := func(body string) any { return decodeOne(t, newLayout(t, "id: [a, b]"), body).ID }
	assert.Equal(t, id(`{"a":"x","b":12}`), id(`{"b":"12","a":"x","c":0}`))
	assert.NotEqual(t, id(`{"a":"x","b":12}`), id(`{"a":"x1","b":2}`))
}

func TestAFingerprintIsOfTheContentAndNotItsSpelling(t *testing.T) {
	fingerprint := func(fields string) uint64 {
		return decodeOne(t, newLayout(t, "id: id"), `{"id":1,`+fields+`}`).Fingerprint
	}
	assert.Equal(t,
		fingerprint(`"a":{"x":1,"y":[2,"é"]},"b":10`),
		fingerprint(` "b": 1e1, "a": {"y": [2.0, "\u00e9"], "x": 1} `))

	seen := map[uint64]string{}
	for _, fields := range []string{
		`"a":1,"b":2`, `"a":2,"b":1`, `"a":1`, `"a":"1"`, `"a":[1]`, `"a":{"0":1}`, `"a":[1,2]`,
		`"a":[2,1]`, `"a":[[1],2]`, `"a":{"b":{"c":1}}`, `"b":{"a":{"c":1}}`, `"a":{"x":1},"b":{"x":2}`,
		`"a":{"x":2},"b":{"x":1}`, `"a":{}`, `"a":[]`, `"a":""`, `"a":null`,
	} {
		assert.NotContains(t, seen, fingerprint(fields), fields)
		seen[fingerprint(fields)] = fields
	}
}

func TestTheJSONConformanceFiles(t *testing.T) {
	const directory = "../../../shared/data/json-conformance/test_parsing"
	files, err := filepath.Glob(directory + "/*.json")
	require.NoError(t, err)
	if len(files) == 0 {
		t.Skipf("NOT TESTED: %s is absent. It is the directory test_parsing of nst/JSONTestSuite.", directory)
	}
	layout, accepted := newLayout(t, "id: id", "v"), 0
	for _, file := range files {
		value, err := os.ReadFile(file)
		require.NoError(t, err)
		body := `{"id":1,"v":` + string(value) + `}`
		events := decode(t, layout, body)
		valid := json.Valid([]byte(body)) && utf8.ValidString(body)
		assert.True(t, valid || !strings.HasPrefix(filepath.Base(file), "y_"), file)
		if valid {
			accepted++
			assert.Len(t, events, 1, file)
		}
		for _, e := range events {
			assert.Equal(t, valid, e.Outcome == event.Accepted, file)
		}
	}
	assert.Positive(t, accepted)
	assert.Less(t, accepted, len(files))
}

// FuzzEvents compares the decoder with encoding/json.
func FuzzEvents(f *testing.F) {
	for _, body := range []string{
		`{"a":"x\n\u00e9\ud83d\ude00","b":[1,{"a":2}]}`, `[{"a":-1.5e3},null]`,
		"{\"a\":true}\n{\"a\":\n{}", "{\n \"a\": {}\n}", `{"\u0061":"\ud800"}`,
	} {
		f.Add(body)
	}
	layout := newLayout(f, "id: id", "a")
	f.Fuzz(func(t *testing.T, body string) {
		events := decode(t, layout, body)
		if json.Valid([]byte(body)) && strings.HasPrefix(body, "{") {
			require.Len(t, events, 1)
		}
		for _, e := range events {
			require.Contains(t, body, e.Raw)
			var fields map[string]json.RawMessage
			usable := json.Unmarshal([]byte(e.Raw), &fields) == nil && fields != nil && utf8.ValidString(e.Raw)
			if e.Outcome == event.Invalid {
				require.NotEmpty(t, e.Cause.Error())
				usable = usable && !strings.Contains(e.Cause.Error(), "the array is truncated or unbalanced")
				require.True(t, !usable || fields["id"] != nil || len(e.Raw) > 2*event.MaxDepth, e.Cause)
				continue
			}
			require.True(t, usable)
			requireSameValue(t, findFirstField(t, e.Raw, "a"), e.Values[0])
		}
	})
}

// findFirstField returns the first value under a key that is not null.
func findFirstField(t *testing.T, object, name string) json.RawMessage {
	decoder := json.NewDecoder(strings.NewReader(object))
	_, err := decoder.Token()
	for require.NoError(t, err); decoder.More(); {
		key, err := decoder.Token()
		require.NoError(t, err)
		var value json.RawMessage
		if require.NoError(t, decoder.Decode(&value)); key == name && string(value) != "null" {
			return value
		}
	}
	return json.RawMessage("null")
}

func requireSameValue(t *testing.T, expected json.RawMessage, actual event.Value) {
	again := actual.AppendJSON(nil)
	if actual.Kind != event.Text && actual.Kind != event.LossyText {
		require.Equal(t, string(expected), string(again))
		return
	}
	var text, textAgain string
	require.NoError(t, json.Unmarshal(again, &textAgain))
	require.Equal(t, actual.Text, textAgain)
	require.NoError(t, json.Unmarshal(expected, &text))
	// The standard does not define unpaired surrogates, and the two libraries differ on it.
	if !bytes.Contains(bytes.ToLower(expected), []byte(`\ud`)) || !strings.ContainsRune(text, utf8.RuneError) {
		require.Equal(t, text, actual.Text)
	}
}

func parseConfig(t require.TestingT, yaml string) *schema.Config {
	config, err := schema.ParseConfig("tally.yaml", []byte(yaml))
	require.NoError(t, err)
	return config
}

const anyView = "views: {v: {kind: counter}}\n"
