package infer

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/schema"
)

func guessFromText(content string, spelling records.Spelling) (*Guess, error) {
	return FromFile(records.Stdin, Options{
		Now:     time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC),
		Reading: records.Options{Stdin: strings.NewReader(content), Spelling: spelling},
	})
}

// roles is the settings of a guessed configuration's events and first view.
type roles struct {
	time, layout, id, member, value string
	decimals                        int
}

func guessRoles(t *testing.T, content string, spelling records.Spelling) (roles, *schema.Config) {
	g, err := guessFromText(content, spelling)
	require.NoError(t, err)
	config, err := schema.ParseConfig("tally.yaml", g.YAML)
	require.NoError(t, err)
	first := config.Views[0]
	assert.True(t, strings.HasSuffix(g.Example, " "+first.Name))
	actual := roles{
		time: config.Events.Time, layout: config.Events.TimeFormat, id: strings.Join(config.Events.ID, ","),
		member: first.Member, value: first.Value,
	}
	if first.Value != "" {
		actual.decimals = first.Decimals
	}
	return actual, config
}

func TestGuesses(t *testing.T) {
	for name, c := range map[string]struct {
		sample   string
		expected roles
	}{
		"nested JSON with Unix times": {
			`{"id":"e1","ts":1773928800000,"actor":{"login":"a"},"score":0.30000000000000004}
			broken
			{"id":"e1","ts":1773928800000,"actor":{"login":"a"},"score":0.30000000000000004}
			{"id":"e2","ts":1773928801000,"actor":{"login":"b"},"score":2}`,
			roles{"ts", "", "id", "actor.login", "score", 1},
		},
		"an id that two events share": {
			"id,date,player\n1,2026-01-05,a\n1,2026-01-06,b\n", roles{time: "date", member: "player"},
		},
		"an order's number": {
			"order,line,customer,weight\n1001,1,a,2\n1002,1,b,3\n", roles{member: "customer", value: "weight"},
		},
		"an id that names a thing": {"id,name,points\n1,a,5\n2,b,6\n", roles{member: "name", value: "points"}},
		"JSON with its own layout": {
			`{"when":"19/03/2026 14:00","user":"a"}`, roles{time: "when", layout: "%d/%m/%Y %H:%M", member: "user"},
		},
		"JSON with dates as digits": {`{"date":20260319,"user":"a"}`, roles{time: "date", member: "user"}},
		"a European spreadsheet": {
			"Umsatz März\n\nDatum;Kunde;Betrag\n19.03.2026;Zoë;1.234,50\n04.03.2026;Zoë;2,25\n",
			roles{"Datum", "", "", "Kunde", "Betrag", 2},
		},
		"numbers that are labels": {
			"born,date,minute,zip,ref,driver\n1990-01-01,2026-01-05,44,10115,007,a\n",
			roles{time: "date", member: "driver"},
		},
		"times in the future": {"date,user\n2030-01-01,a\n", roles{member: "user"}},
		"names that YAML would misread": {
			`{"null":"a","# x: \"\n\u001b":1.5}`, roles{member: "null", value: "# x: \"\n\x1b", decimals: 1},
		},
		"JSON with Apache's times": {
			`{"ip":"192.0.2.1","time":"17/May/2015:10:05:03 +0000","bytes":203023}
			{"ip":"192.0.2.2","time":"17/May/2015:10:05:43 +0000","bytes":171717}`,
			roles{time: "time", member: "ip", value: "bytes"},
		},
		"JSON with two-digit years": {
			`{"date":"3/19/26","user":"a"}`, roles{time: "date", layout: "%m/%d/%y", member: "user"},
		},
		"a nested analytics export": {
			`{"event":"Open","properties":{"time":1773928800,"distinct_id":"a","$insert_id":"i1"}}`,
			roles{time: "properties.time", id: "properties.$insert_id", member: "properties.distinct_id"},
		},
		"attributes of the member": {
			"user_agent,user_country,event_name,client_ip\ncurl,SE,open,192.0.2.1\n", roles{member: "client_ip"},
		},
		"a date beside a timestamp": {
			"event_date,timestamp,user\n20260319,1773928800,a\n", roles{time: "timestamp", member: "user"},
		},
		"an upload time and a numeric id": {
			"server_upload_time,app,client_event_time,event_time,user_id\n" +
				"2026-01-05 10:00:09,187520,2026-01-05 09:59:00,2026-01-05 10:00:00,a\n",
			roles{time: "event_time", member: "user_id"},
		},
		"a numeric id with an unknown name": {"user,mandant\na,187520\nb,187520\n", roles{member: "user"}},
		"floats": {
			"user,speed\na,58.78125476837158\nb,3.5\n", roles{member: "user", value: "speed", decimals: 3},
		},
		"small floats": {
			"user,cost\na,0.000123456789\n", roles{member: "user", value: "cost", decimals: 7},
		},
		"a duration": {
			"driver,lap_time\na,83.4567\n", roles{member: "driver", value: "lap_time", decimals: 4},
		},
		"numbers past the largest score": {"user,points\na,1e17\n", roles{member: "user"}},
		"nothing to rank":                {"reading\n1.5\n2\n", roles{}},
	} {
		t.Run(name, func(t *testing.T) {
			actual, _ := guessRoles(t, c.sample, records.Spelling{})
			assert.Equal(t, c.expected, actual)
		})
	}
}

func TestASaleIsQuantityTimesPrice(t *testing.T) {
	const sample = "OrderNo,Qty,UnitPrice,CustomerID,Country\n1,2,2.55,17.0,FR\n1,3,1,,DE\n"
	actual, config := guessRoles(t, sample, records.Spelling{})
	assert.Equal(t, roles{member: "CustomerID", value: "revenue", decimals: 2}, actual)
	assert.Equal(t, map[string]string{"revenue": "Qty * UnitPrice"}, config.Events.Derive)
	assert.Contains(t, config.Fields(), "Country")
}

func TestAmbiguousDatesNeedDateOrder(t *testing.T) {
	for sample, layout := range map[string]string{
		"date,user\n03/04/2026,a\n": "", `{"date":"03/04/2026","user":"a"}`: "%m/%d/%Y",
	} {
		_, err := guessFromText(sample, records.Spelling{})
		require.ErrorContains(t, err, "--date-order mdy")
		actual, _ := guessRoles(t, sample, records.Spelling{DateOrder: "mdy"})
		assert.Equal(t, roles{time: "date", layout: layout, member: "user"}, actual)
	}
}

func TestExportMetadataHasNoRole(t *testing.T) {
	const sample = "name,distinct_id,insert_id,_file\nOpen,a,i1,x.json\nOpen,b,i2,x.json\nBuy,a,i3,y.json\n" +
		"Buy,c,i4,y.json\n"
	actual, config := guessRoles(t, sample, records.Spelling{})
	assert.Equal(t, roles{id: "insert_id", member: "distinct_id"}, actual)
	assert.NotContains(t, config.Fields(), "_file")
	assert.Contains(t, config.Fields(), "name", "as the group")
}

func TestAnUnusableTimeIsReportedWithItsCause(t *testing.T) {
	g, err := guessFromText("time,user\n2026-01-05 10:00:00 PST,a\n", records.Spelling{})
	require.NoError(t, err)
	assert.Contains(t, g.Findings[0], `abbreviation "PST"`)
}

func TestAnAccessLogCountsVisitorsByTheFieldsThatItHas(t *testing.T) {
	const common = `192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 512`
	for line, expected := range map[string][]string{common: {"ip"}, common + ` "-" "curl/8"`: {"ip", "user_agent"}} {
		actual, config := guessRoles(t, line, records.Spelling{})
		assert.Equal(t, roles{time: "time", member: "path"}, actual)
		visitors := config.Views[len(config.Views)-1]
		assert.Equal(t, expected, visitors.MemberFields())
	}
}

func TestAnEmptySampleIsRefused(t *testing.T) {
	_, err := guessFromText("date,user\n", records.Spelling{})
	assert.ErrorContains(t, err, "holds no events")
}

func TestAGroupMustShareAnEventWithTheValue(t *testing.T) {
	const logins = `{"user":"a","country":"SE"}` + "\n" + `{"user":"b","country":"BR"}` + "\n"
	for score, grouped := range map[string]bool{
		`{"user":"a","points":1}`: false, `{"user":"a","points":1,"country":"SE"}`: true,
	} {
		g, err := guessFromText(logins+score, records.Spelling{})
		require.NoError(t, err)
		assert.Equal(t, grouped, strings.Contains(string(g.YAML), "by: country"), score)
	}
}
