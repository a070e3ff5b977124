package schema_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
)

const anyView = "views: {v: {kind: counter}}\n"

func parseConfig(t require.TestingT, yaml string) *schema.Config {
	config, err := schema.ParseConfig("tally.yaml", []byte(yaml))
	require.NoError(t, err)
	return config
}

func TestAnErrorNamesTheFileTheLineAndTheFix(t *testing.T) {
	view := func(kind, rest string) string { return "views:\n  v:\n    kind: " + kind + "\n    " + rest + "\n" }
	board := func(rest string) string { return view("leaderboard", "member: user\n    "+rest) }
	for _, c := range []struct{ yaml, expected string }{
		{"", "1: views: is required: add a view"},
		{"- a\n", "1: must be a mapping"},
		{"a: 1\n\tb: 2\n", "2: not valid YAML"},
		{anyView + "---\na: 1\n", "2: a second YAML document starts here: remove the ---"},
		{anyView + "view: {}\n", "2: view: unknown key: use namespace, memory,"},
		{anyView + anyView, "2: views: is given twice: remove one"},
		{anyView + "namespace: a.b\n", `2: namespace: "a.b" is not a usable name: use up to 64 letters`},
		{anyView + "namespace:\n", "2: namespace: has no value: give it one, or remove the key"},
		{anyView + "memory: 512\n", `2: memory: "512" is not a size of 128 MB or more`},
		{anyView + "timezone: Local", `2: timezone: "Local" is not a time zone: use an IANA name`},

		{anyView + "events:\n  id_horizon: 1h", "3: events.id_horizon: has no effect without events.id"},
		{anyView + "events:\n  id: [a, a]", `3: events.id: lists "a" twice`},
		{
			anyView + "events:\n  time_format: dd/MM/yyyy",
			`3: events.time_format: "dd/MM/yyyy" is not a strftime layout`,
		},
		{anyView + "events:\n  derive:\n    a: b *", "4: events.derive.a: not an expression"},
		{anyView + "events:\n  derive:\n    a: now()", "4: events.derive.a: not a usable expression"},
		{anyView + "events:\n  derive: {a: b, b: a + 1}", "3: events.derive.a: a is computed from itself"},
		{anyView + "source:\n  streams: [a.b]", "3: source.streams: \"a.b\" is not a stream's name"},
		{anyView + "source:\n  subject: a.*", "3: source.subject: \"a.*\" cannot be published to"},
		{anyView + "source:\n  streams: [A]\n  retain: 1d", "4: source.retain: is for the worker's own stream"},

		{"views:\n  'a b': {kind: counter}", `2: views.a b: "a b" is not a usable name`},
		{"views:\n  v:\n    member: user", "2: views.v.kind: is required: add one of counter, distinct,"},
		{view("board", ""), `3: views.v.kind: "board" is not a kind: use counter, distinct,`},
		{view("leaderboard", "value: points"), "2: views.v.member: is required: add the field"},
		{view("leaderboard", "membr: user"), "4: views.v.membr: unknown key: use kind, member,"},
		{view("presence", "member: user"), "2: views.v.ttl: is required"},
		{view("presence", "ttl: 60\n    member: u"), `4: views.v.ttl: "60" is not a duration`},
		{view("set", "member: user"), "2: views.v.max_members: is required"},
		{view("recent", "fields: [a]"), "2: views.v.size: is required: add size: 100, within: 1h, or both"},
		{view("profile", "member: u\n    fields: []"), "5: views.v.fields: is an empty list"},
		{view("due", "member: user"), "2: views.v.at: is required"},

		{
			view("seen", "member: u\n    capacity: 9\n    false_positive_rate: 200%"),
			`6: views.v.false_positive_rate: "200%" is not a percentage from`,
		},
		{
			view("distinct", "member: u\n    tolerance: 2"),
			`5: views.v.tolerance: "2" is not a percentage from 0.5% to 50%`,
		},
		{view("presence", "member: u\n    ttl: 1s\n    resolution: 2s"), "6: views.v.resolution: is longer than ttl"},

		{board("ttl: 1m"), "5: views.v.ttl: unknown key"},
		{board("periods: [minute]"), `5: views.v.periods: "minute" is not a period of a leaderboard: use hour,`},
		{board("keep: 1d"), "5: views.v.keep: has no effect, as the period all never ends"},
		{board("periods: day\n    keep: {week: 1d}"), "6: views.v.keep.week: unknown key: use day"},
		{board("ties: last"), `5: views.v.ties: "last" is not allowed: use shared, dense or first`},
		{board("decimals: 10"), `5: views.v.decimals: "10" is not a whole number from 0 to 9`},
		{board("combine: max"), "2: views.v.value: is required"},
		{board("max_groups: 5"), "5: views.v.max_groups: has no effect without by"},
		{board("max_total: 5"), "5: views.v.max_total: needs events.id"},
		{board("max_total: -1"), "5: views.v.max_total: must be zero or more"},
		{board("where: {a: {gt: 1}}"), "5: views.v.where.a.gt: unknown key: use prefix, gte, lte, matches, not or contains"},
		{board("where: {a: {matches: '('}}"), "5: views.v.where.a.matches: error parsing regexp"},
		{board("where: {a: []}"), "5: views.v.where.a: is an empty list"},
		{board("where: {a: &x {not: *x}}"), "must be a value, a list of values, or a test"},

		{board("max_total: 5\n    periods: [all, day]"), "5: views.v.max_total: needs exactly one period"},
		{board("max_members: 5") + "source: {streams: [A, B]}", "5: views.v.max_members: is decided in stream order"},

		{board("where: {a: {gte: 1_000}}"), `5: views.v.where.a.gte: "1_000" would be compared as text`},
		{board("where:\n      a:\n        lte: 1,000"), `7: views.v.where.a.lte: "1,000" would be compared as text`},
		{board("where: {a: {gte: 1,000}}"), "5: views.v.where.a.000: unknown key"},
		{board("where: {a: {not: {gte: $5}}}"), `"$5" would be compared as text`},
		{board("where: {a: {gte: 10k}}"), `"10k" would be compared as text`},
		{board("where: {a: {gte: 0x10}}"), `"0x10" would be compared as text`},
		{board("where: {a: {gte: 1.000.000}}"), `"1.000.000" would be compared as text`},
		{board("where: {a: [1_000]}"), "5: views.v.where.a: 1_000 would be compared as text"},
		{anyView + "memory: 1,5GB", `2: memory: "1,5GB" is ambiguous`},

		{"views:\n\tv: {kind: counter}", "2: not valid YAML: the line is indented with a tab"},
		{"views:\n  v:\n  \tkind: counter", "3: not valid YAML: the line is indented with a tab"},
		{"views:\n\u00a0\u00a0v: {kind: counter}", `2: "\u00a0\u00a0v" contains a no-break space (U+00A0)`},
		{board("where:\n      \u00a0a: 1"), `6: "\u00a0a" contains a no-break space`},
		{board("by:\u00a0a\n    value: b"), "5: not valid YAML: the line contains a no-break space"},
		{board("by: a\u3000"), "contains a non-ASCII space (U+3000)"},
		{"```yaml\n" + anyView + "```", "1: not valid YAML: the line is a Markdown code fence"},
		{board("by: “a”"), "5: “a” is in typographic quotes"},
		{board("by: caf\xe9"), "5: not valid YAML: the line is not valid UTF-8"},
		{board("by: [a, null]"), "5: views.v.by: must be a name or a list of names"},
	} {
		_, err := schema.ParseConfig("tally.yaml", []byte(c.yaml))
		if assert.ErrorAs(t, err, new(*schema.ConfigError), c.yaml) {
			assert.Regexp(t, `^tally\.yaml:\d+: `, err.Error())
			assert.ErrorContains(t, err, c.expected, c.yaml)
		}
	}
}

func TestDefaults(t *testing.T) {
	config := parseConfig(t, `
views:
  board:  {kind: leaderboard, member: user}
  online: {kind: presence, member: user, ttl: 60s}
  people: {kind: distinct, member: user}
  known:  {kind: seen, member: user, capacity: 1_000}
`)
	assert.Equal(t, &schema.Config{
		Namespace: "tally", Memory: 512e6,
		Events: schema.Events{Timezone: "UTC", MaxClockSkew: time.Hour, IDHorizon: 24 * time.Hour},
		Views: []schema.View{
			{
				Name: "board", Kind: "leaderboard", Timezone: "UTC", Clock: "event", Member: "user",
				Periods: []schema.Period{schema.All}, Decimals: 3, Combine: "sum", Order: "desc", Ties: "shared",
			},
			{
				Name: "online", Kind: "presence", Timezone: "UTC", Clock: "event", Member: "user",
				TTL: time.Minute, Resolution: 6 * time.Second,
			},
			{
				Name: "people", Kind: "distinct", Timezone: "UTC", Clock: "event", Member: "user",
				Periods: []schema.Period{schema.Hour, schema.Day, schema.Month}, Tolerance: 0.02,
			},
			{
				Name: "known", Kind: "seen", Timezone: "UTC", Clock: "event", Member: "user",
				Capacity: 1000, FalsePositiveRate: 0.001,
			},
		},
	}, config)
	assert.Equal(t, []string{"tally_events"}, config.Streams())
}

func TestMergedKeysAreInheritedThroughAnyDepth(t *testing.T) {
	views := parseConfig(t, `
views:
  a: &a {kind: counter, where: {type: sale}, decimals: 1, by: shop}
  b: &b {<<: *a, decimals: 2}
  c: &c {<<: [*b, *c], kind: counter, by: region}
`).Views
	assert.Equal(t, views[0].Where, views[2].Where)
	assert.Equal(t, 2, views[2].Decimals)
	assert.Equal(t, []string{"region"}, views[2].By)
}

// Other workers and readers know a view only by its JSON.
func TestAViewSurvivesBeingStored(t *testing.T) {
	view := parseConfig(t, `
events: {id: id}
views:
  v:
    kind: leaderboard
    member: user
    periods: [day]
    keep: 1d12h
    close_after: 0s
    max_total: 0
    where: {a: [1.0, "1", true, null], b: {not: {prefix: x, gte: 5}}}
`).Views[0]
	encoded, err := json.Marshal(view)
	require.NoError(t, err)
	var back schema.View
	require.NoError(t, json.Unmarshal(encoded, &back))
	assert.Equal(t, view, back)
	assert.Equal(t, 36*time.Hour, back.Keep[schema.Day])
}

func TestFieldsListsWhatIsReadFromEvents(t *testing.T) {
	config := parseConfig(t, `
events: {time: at, id: [$subject, n], derive: {revenue: line.count * price, unused: other}}
views: {v: {kind: leaderboard, member: user, value: revenue, where: {age: {gte: 18}}}}
`)
	assert.Equal(t, map[string]schema.FieldUse{
		"at": schema.UsedAsTime, "n": schema.UsedAsText, "user": schema.UsedAsText,
		"line.count": schema.UsedAsNumber, "price": schema.UsedAsNumber, "age": schema.UsedAsNumber,
	}, config.Fields())
}

func TestDurations(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"90s": 90 * time.Second, "1.5d": 36 * time.Hour, "1d1m": 1441 * time.Minute, "0s": 0,
	} {
		actual, err := schema.ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, expected, actual, text)
	}
	for _, text := range []string{"", "60", "d", "-1d", "-1s", "1mo", "NaNd", "36501d", "1d1d"} {
		_, err := schema.ParseDuration(text)
		assert.ErrorContains(t, err, "such as 30d", text)
	}
}

// Generations are identified by a digest of this JSON, so it must never change.
func TestStoredJSONMatchesFormat1(t *testing.T) {
	config := parseConfig(t, `
events: {time: at, id: id, derive: {d: a * 2}}
views:
  v: {kind: leaderboard, member: user, value: d, periods: day, keep: 1d, where: {a: [1.0, x], b: {gte: 1e3, lte: z}}}
`)
	const expectedEvents = "" +
		`{"time":"at","timezone":"UTC","max_clock_skew":3600000000000,"id":["id"],"id_horizon":86400000000000` +
		`,"derive":{"d":"a * 2"}}`
	const expectedView = "" +
		`{"name":"v","kind":"leaderboard","where":[{"field":"a","equals":[{"text":"1.0","kind":2},{"text":"x"` +
		`,"kind":1}]},{"field":"b","gte":"1e3","lte":"z"}],"timezone":"UTC","clock":"event","periods":["day"]` +
		`,"keep":{"day":86400000000000},"member":"user","value":"d","decimals":3,"combine":"sum","order":"des` +
		`c","ties":"shared"}`
	for expected, value := range map[string]any{expectedEvents: config.Events, expectedView: config.Views[0]} {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		assert.Equal(t, expected, string(encoded))
	}
}

func TestMemberTakesAList(t *testing.T) {
	config := parseConfig(t, `
views:
  one: {kind: leaderboard, member: [user]}
  two: {kind: leaderboard, member: [user, clan]}
`)
	assert.Equal(t, "user", config.Views[0].Member)
	assert.Equal(t, []string{"user"}, config.Views[0].MemberFields())
	assert.Empty(t, config.Views[1].Member)
	assert.Equal(t, []string{"user", "clan"}, config.Views[1].MemberFields())
	assert.Equal(t, map[string]schema.FieldUse{"user": schema.UsedAsText, "clan": schema.UsedAsText}, config.Fields())
}

func TestTextBoundsAreAccepted(t *testing.T) {
	for _, bound := range []string{"2026-03-09", "2026.03.09", "10:30", "m", "v1.2"} {
		config := parseConfig(t, "views: {v: {kind: counter, where: {a: {gte: '"+bound+"'}}}}")
		assert.Equal(t, bound, config.Views[0].Where[0].Gte)
	}
}
