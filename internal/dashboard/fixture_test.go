package dashboard_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

//go:embed testdata/tally.yaml
var siteConfig string

const (
	longName        = "a-member-whose-name-is-much-longer-than-the-screen-of-a-phone-is-wide@example.com"
	longDescription = "Plays the early levels again and again, to improve a record by a few milliseconds"
)

// fields is one event, without its type.
type fields map[string]any

// site is the deployment of testdata/tally.yaml, with a server that needs no token.
type site struct {
	t     *testing.T
	views *testviews.Views
	url   string
	// noonZone replaces NOON_ZONE in the configuration.
	noonZone *time.Location
}

// startSite adds a namespace to the servers of base.
func startSite(t *testing.T, base *testviews.Views) *site {
	noonZone, err := time.LoadLocation(fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12))
	require.NoError(t, err)
	config := strings.ReplaceAll(siteConfig, "NOON_ZONE", noonZone.String())
	s := &site{t: t, views: base.StartNamespace(config), noonZone: noonZone}
	s.url, _ = testviews.Serve(t, s.views.Reader, httpapi.Options{})
	s.publishBoards()
	s.publishSeries()
	s.publishLists()
	return s
}

// publish sends events of one type, and returns once the views show them. An event's default time is now.
func (s *site) publish(eventType string, events ...fields) {
	for _, event := range events {
		event["type"] = eventType
		if event["time"] == nil {
			event["time"] = time.Now()
		}
	}
	body, err := json.Marshal(events)
	require.NoError(s.t, err)
	s.views.Publish(string(body))
}

func generateEvents(count int, createEvent func(index int) fields) []fields {
	events := make([]fields, count)
	for i := range events {
		events[i] = createEvent(i)
	}
	return events
}

func (s *site) publishBoards() {
	s.publish("best",
		fields{"user": "ada", "level": "cave", "points": 90, "ms": 5200, "replay": "r1"},
		fields{"user": "bo", "level": "cave", "points": 90, "ms": 4100, "replay": "r2"},
		fields{"user": "ada", "level": "tower", "points": 30, "ms": 900, "replay": "r3"},
		fields{"user": longName, "level": "cave", "points": 10, "ms": 100, "replay": "r4"})
	s.publish("trending", fields{"user": "fresh"}, fields{"user": "older", "time": time.Now().Add(-48 * time.Hour)})
	s.publish("seasons",
		fields{"user": "february", "time": "2026-02-18T12:00:00Z"},
		fields{"user": "before-cup", "time": "2026-10-15T09:00:00Z"},
		fields{"user": "in-cup", "time": "2026-10-15T11:00:00Z"},
		fields{"user": "in-cup", "time": "2026-10-20T11:00:00Z"})
	s.publish("paris",
		fields{"user": "march-one", "time": "2026-03-29T01:30:00+01:00"},
		fields{"user": "march-three", "time": "2026-03-29T03:30:00+02:00"},
		fields{"user": "first-two", "time": "2026-10-25T02:30:00+02:00"},
		fields{"user": "second-two", "time": "2026-10-25T02:30:00+01:00"},
		fields{"user": "evening", "time": "2026-10-25T21:30:00+01:00"})
	s.publish("moving",
		fields{"user": "north-first", "region": "north", "time": "2026-05-01T12:00:00Z"},
		fields{"user": "south-first", "region": "south", "time": "2026-05-01T12:00:00Z"},
		fields{"user": "north-earlier", "region": "north", "time": "2026-04-20T12:00:00Z"})
	s.publish("cities", generateEvents(2000, func(i int) fields {
		return fields{"user": fmt.Sprintf("citizen-%04d", i), "city": fmt.Sprintf("City-%04d", i)}
	})...)
	s.publish("names",
		fields{"user": "north-first", "region": "north", "nickname": "Nora", "badge": "gold"},
		fields{"user": "ada", "region": "south", "nickname": longName, "description": longDescription})
}

func (s *site) publishSeries() {
	// On each day of December, the path / has one new visitor and one regular. /pricing has the regular on day 31.
	visits := generateEvents(2*31, func(i int) fields {
		user := fmt.Sprintf("visitor-%d", i/2)
		if i%2 == 0 {
			user = "regular"
		}
		return fields{"user": user, "path": "/", "time": fmt.Sprintf("2026-12-%02dT12:00:00Z", i/2+1)}
	})
	s.publish("visits", append(visits, fields{"user": "regular", "path": "/pricing", "time": "2026-12-31T12:00:00Z"})...)
	s.publish("santiago", generateEvents(7, func(int) fields { return fields{"time": "2026-09-06T15:00:00Z"} })...)
	// Each of the last 8 days has one new member and one regular.
	s.publish("daily", generateEvents(2*8, func(i int) fields {
		user := fmt.Sprintf("member-%d", i/2)
		if i%2 == 0 {
			user = "regular"
		}
		return fields{"user": user, "time": time.Now().In(s.noonZone).AddDate(0, 0, -i/2)}
	})...)
	s.publish("rooms",
		fields{"user": "ada", "room": "lobby"}, fields{"user": "bo", "room": "lobby"}, fields{"user": "cy", "room": "arena"})
}

func (s *site) publishLists() {
	// Each score is shared by 100 members, so a rank does not give a member's page.
	s.publish("crowd", generateEvents(3000, func(i int) fields {
		return fields{"user": fmt.Sprintf("m%04d", i), "points": 30 - i/100}
	})...)
	s.publish("tokyo",
		fields{"user": "ada", "ends": "2026-04-01T15:30:00Z"}, fields{"user": longName, "ends": "2026-05-01T00:00:00Z"})
	s.publish("jobs", generateEvents(80, func(i int) fields {
		return fields{"user": fmt.Sprintf("job-%02d", i), "ends": time.Unix(1_800_000_000+int64(i), 0)}
	})...)
	s.views.Publish(`{"type": "closed", "time": "malformed"}`)
	s.publish("closed", generateEvents(2000, func(int) fields { return fields{"time": "2026-01-01T00:00:00Z"} })...)
}
