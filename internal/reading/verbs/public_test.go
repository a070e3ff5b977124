package verbs_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/usage"
)

func parseRequest(t *testing.T, read string) *verbs.Request {
	t.Helper()
	name, query, _ := strings.Cut(read, "?")
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	request, err := findVerb(t, name).Parse("view", values)
	require.NoError(t, err)
	return &request
}

func TestLimitPublicAcceptsRequestsAtTheLimits(t *testing.T) {
	for _, read := range []string{
		"top?limit=100&offset=1000&among=a" + strings.Repeat(",a", 99),
		"count?last=24h",
		"count?period=day&from=2024-01&to=2026-03-01",
		"count?period=all",
		"distinct?from=1970&to=2026",
		"distinct?period=month&step=day",
		"distinct?period=month&step=day&trailing=30d",
		"distinct?step=day&from=2026-01-01&to=2026-04-11",
		"distinct?step=day&period=week" + strings.Repeat("&group=a", 10),
	} {
		assert.NoError(t, parseRequest(t, read).LimitPublic(), read)
	}
	customRange := parseRequest(t, "count?period=cup&from=2000-01-01")
	require.NoError(t, customRange.LimitPublic())
	assert.Equal(t, 1501, customRange.MaxSteps)
	groups := parseRequest(t, "groups")
	require.NoError(t, groups.LimitPublic())
	assert.Equal(t, 100, groups.Limit)
}

func TestLimitPublicRefusesRequestsOverTheLimits(t *testing.T) {
	for _, c := range []struct{ read, expected string }{
		{"top?limit=101", "limit is 101; without the token, the maximum is 100"},
		{"range?offset=1001", "the maximum is 1000"},
		{"online?among=a" + strings.Repeat(",a", 100), "among is 101"},
		{"distinct?" + strings.Repeat("&group=a", 11), "groups is 11"},
		{"count?last=26h", "at most 1500 minutes; shorten it, or give a longer period"},
		{"count?period=day&from=2000-01-01", "at most 1500 days"},
		{"count?period=month&from=0001-01-01&to=9999-01-01", "at most 1500 months"},
		{"count?period=day&from=1&to=2026", "write it as"},
		{"count?last=1m&from=2000-01-01", "cannot be combined"},
		{"count?last=soon", "not a duration"},
		{"count?last=1m&period=all", "a range needs"},
		{"distinct?step=day&from=2026-01-01&to=2026-04-12", "at most 100 days"},
		{"distinct?step=day&period=month&group=a&group=b&group=c&group=d", "at most 25 days"},
		{"distinct?step=hour&period=year", "at most 100 hours"},
		{"distinct?step=day&last=99d&trailing=30d", "at most 33 days"},
		{"distinct?step=day&last=7d&trailing=3650d", "trailing is 3650d"},
		{"distinct?step=year&period=all", "needs from and to"},
	} {
		err := parseRequest(t, c.read).LimitPublic()
		assert.ErrorIs(t, err, usage.Err, c.read)
		assert.ErrorContains(t, err, c.expected, c.read)
	}
}
