package httpapi_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

const (
	gameOrigin = "https://game.example"
	// privateText matches the names of private views that are not also a verb or a common word, and the private reads.
	privateText = `regional|visitors|revenue|players|trials|status|rejected`
)

func TestPublicReads(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	serve := func(options httpapi.Options) string {
		address, _ := testviews.Serve(t, views.Reader, options)
		return address + "/v1/"
	}
	api := serve(httpapi.Options{
		Token: token, PublicViews: []string{"points", "known", "future"}, CORSOrigins: []string{gameOrigin},
	})

	t.Run("only public views are readable", func(t *testing.T) {
		for _, read := range testviews.Reads {
			isPublic := strings.Contains(read, "/known") ||
				strings.Contains(read, "/points") && !strings.Contains(read, "with=")
			for _, path := range []string{read, "watch?read=top/points&read=" + url.QueryEscape(read)} {
				if isPublic {
					assert.Equal(t, http.StatusOK, get(t, api+path).StatusCode, path)
					continue
				}
				assertFails(t, get(t, api+path), http.StatusUnauthorized, "unauthorized")
				assertFails(t, get(t, api+path, "Accept", "text/event-stream"), http.StatusUnauthorized, "unauthorized")
				assert.Equal(t, http.StatusOK, get(t, api+path, "Authorization", "Bearer "+token).StatusCode, path)
			}
		}
		assertFails(t, get(t, api+"top/points", "Authorization", "Bearer wrong"), http.StatusUnauthorized, "unauthorized")
	})

	t.Run("a private view is refused like a missing one", func(t *testing.T) {
		expected := readBody(t, get(t, api+"top/missing"))
		assert.Contains(t, expected, "not public")
		for _, read := range []string{
			"top/regional", "top/POINTS", "top/points/", "top/points/../regional", "top/points%2F..%2Fregional",
			"top/points?with=names", "top/points?with=missing", "top/points?with=points&with=names",
			"seen/known?member=ada&confirm=players", "status/points", "rejected?view=points", "bans?view=points",
			"status?unknown=1", "unknown/points", "",
		} {
			assert.Equal(t, expected, readBody(t, get(t, api+read)), read)
		}
	})

	// A parameter that names a view and lacks its ViewKind would pass "missing" to the reader, which answers no_view.
	t.Run("no parameter reaches or names another view", func(t *testing.T) {
		allViews := strings.Fields("points regional visitors revenue feed players known names trials online audience")
		allPublic := serve(httpapi.Options{PublicViews: allViews})
		for _, read := range testviews.Reads {
			target, err := url.Parse(read)
			require.NoError(t, err)
			name, _, _ := strings.Cut(target.Path, "/")
			verb, err := verbs.Find(name)
			require.NoError(t, err)
			if verb.AllowsPublic() && !target.Query().Has("search") {
				assert.Equal(t, http.StatusOK, get(t, allPublic+strings.Replace(read, "revenue?", "revenue?period=day&", 1)).
					StatusCode, read)
			}
			for _, param := range verb.GetQueryParams() {
				values := target.Query()
				values.Set(param.Name, "missing")
				path := target.Path + "?" + values.Encode()
				assert.NotContains(t, readBody(t, get(t, allPublic+path)), "no_view", path)
				assert.NotRegexp(t, privateText, readBody(t, get(t, api+path)), path)
			}
		}
		for _, read := range []string{"overlap/players?at=2026-03-09&at=2026-03-10", "retention/players", "views"} {
			assertFails(t, get(t, allPublic+read), http.StatusUnauthorized, "unauthorized")
		}
		for _, read := range []string{"groups/regional?search=e", "online/online?last=26h"} {
			assertFails(t, get(t, allPublic+read), http.StatusBadRequest, "usage")
		}
		assertFails(t, get(t, allPublic+"status", "Authorization", "Bearer "), http.StatusUnauthorized, "unauthorized")
	})

	t.Run("errors, notes and the description are redacted", func(t *testing.T) {
		const expected = `{"code":"no_view","error":"no such view"}`
		assert.JSONEq(t, expected, readBody(t, get(t, api+"top/future")))
		_, event := newEventReader(t, get(t, api+"watch?read=top/future"))()
		assert.Contains(t, event, expected)

		const emptyPeriod = "top/points?at=2001-01-01"
		assert.NotEmpty(t, decodeBody[aggregates.Ranking](t, get(t, api+emptyPeriod, "Authorization", "Bearer "+token)).Notes)
		assert.Empty(t, decodeBody[aggregates.Ranking](t, get(t, api+emptyPeriod)).Notes)

		description := readBody(t, get(t, api+"openapi.json"))
		assert.Contains(t, description, "/v1/top/{view}")
		assert.NotRegexp(t, "(?i)"+privateText, description)
		assert.Contains(t, readBody(t, get(t, api+"openapi.json", "Authorization", "Bearer "+token)), "/v1/status")
	})

	t.Run("limits apply only without the token", func(t *testing.T) {
		for _, read := range []string{
			"top/points?limit=101", "watch?read=top/points%3Flimit=101",
			"watch?" + strings.Repeat("read=top/points&", httpapi.MaxPublicWatchesPerStream+1),
		} {
			assertFails(t, get(t, api+read), http.StatusBadRequest, "usage")
			assert.Equal(t, http.StatusOK, get(t, api+read, "Authorization", "Bearer "+token).StatusCode, read)
		}
	})

	t.Run("anonymous watches leave capacity for token holders", func(t *testing.T) {
		api := serve(httpapi.Options{Token: token, PublicViews: []string{"points"}})
		fullStream := api + "watch?" + strings.Repeat("read=top/points&", httpapi.MaxPublicWatchesPerStream)
		for range httpapi.MaxWatches / httpapi.MaxPublicWatchesPerStream {
			require.Equal(t, http.StatusOK, get(t, fullStream).StatusCode)
		}
		refused := get(t, api+"top/points", "Accept", "text/event-stream")
		assertFails(t, refused, http.StatusTooManyRequests, "too_many_watches")
		assert.NotEmpty(t, refused.Header.Get("Retry-After"))
		assert.Equal(t, http.StatusOK, get(t, fullStream, "Authorization", "Bearer "+token).StatusCode)
	})

	t.Run("CORS covers only anonymous requests from a listed origin", func(t *testing.T) {
		const allowOrigin = "Access-Control-Allow-Origin"
		read := api + "top/points"
		assert.Equal(t, gameOrigin, get(t, read, "Origin", gameOrigin).Header.Get(allowOrigin))
		assert.Empty(t, get(t, read, "Origin", gameOrigin+".org").Header.Get(allowOrigin))
		assert.Empty(t, get(t, read, "Origin", gameOrigin, "Authorization", "Bearer "+token).Header.Get(allowOrigin))
		preflight := sendRequest(t, http.MethodOptions, read, "Origin", gameOrigin)
		assert.Equal(t, http.StatusNoContent, preflight.StatusCode)
		assert.NotContains(t, preflight.Header.Get("Access-Control-Allow-Headers"), "Authorization")

		anyOrigin := serve(httpapi.Options{PublicViews: []string{"points"}, CORSOrigins: []string{"*"}})
		assert.Equal(t, "*", get(t, anyOrigin+"top/points", "Origin", gameOrigin).Header.Get(allowOrigin))
	})

	views.Redis.Kill()
	response := get(t, api+"top/points")
	assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	assert.NotContains(t, readBody(t, response), "127.0.0.1")
}
