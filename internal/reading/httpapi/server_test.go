package httpapi_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

const token = "a-token-of-enough-letters"

// testResponse is a response that is closed when the test ends.
type testResponse struct {
	URL        string
	StatusCode int
	Header     http.Header
	Body       io.ReadCloser
}

// sendRequest sends a request, with headers given as names and values in turn.
func sendRequest(t testing.TB, method, url string, headers ...string) testResponse {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Client{Timeout: testviews.Timeout}).Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return testResponse{URL: url, StatusCode: response.StatusCode, Header: response.Header, Body: response.Body}
}

func get(t testing.TB, url string, headers ...string) testResponse {
	t.Helper()
	return sendRequest(t, http.MethodGet, url, headers...)
}

func decodeBody[T any](t *testing.T, response testResponse) (value T) {
	t.Helper()
	require.Equal(t, "application/json", response.Header.Get("Content-Type"))
	require.NoError(t, json.NewDecoder(response.Body).Decode(&value))
	return value
}

func readBody(t *testing.T, response testResponse) string {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func assertFails(t *testing.T, response testResponse, status int, code string) {
	t.Helper()
	failure := decodeBody[httpapi.Failure](t, response)
	assert.Equal(t, status, response.StatusCode, "%s: %s", response.URL, failure.Message)
	assert.Equal(t, code, failure.Code, response.URL)
	assert.NotEmpty(t, failure.Message)
}

func TestStatusCodes(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	url, _ := testviews.Serve(t, views.Reader, httpapi.Options{})
	for _, read := range []string{
		"top", "top/regional", "top/visitors", "views/points", "rank/points", "rank/points?member=",
		"top/points?limt=3", "top/points?member=ada", "top/points?limit=10001", "top/points?limit=1&limit=2",
		"top/points?offset=-1", "top/points?at=%zz", "top/points?limit=1;offset=2", "status?wait=maybe",
		"watch", "watch?read=views&limit=1", "watch?read=top/points%3Flimit=x",
		"watch?" + strings.Repeat("read=views&", httpapi.MaxWatchesPerStream+1),
	} {
		assertFails(t, get(t, url+"/v1/"+read), http.StatusBadRequest, "usage")
	}
	assertFails(t, get(t, url+"/v1/ban/points"), http.StatusNotFound, "no_read")
	assertFails(t, get(t, url+"/v1/top/nothing"), http.StatusNotFound, "no_view")
	assertFails(t, get(t, url+"/v1/top/nothing", "Accept", "text/event-stream"), http.StatusNotFound, "no_view")
	assertFails(t, get(t, url+"/v1/rank/points?member=nobody"), http.StatusNotFound, "no_member")
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		assertFails(t, sendRequest(t, method, url+"/v1/top/points"), http.StatusMethodNotAllowed, "read_only")
	}
	assert.Equal(t, http.StatusOK, get(t, url+"/v1/status?wait=true&max-lag=1h").StatusCode)

	views.StopWorker()
	assertFails(t, get(t, url+"/v1/status?wait=true&timeout=50ms"), http.StatusGatewayTimeout, "timeout")
	assert.Eventually(t, func() bool {
		return get(t, url+"/v1/status?max-lag=1s").StatusCode == http.StatusServiceUnavailable
	}, testviews.Timeout, 100*time.Millisecond)
	views.Redis.Kill()
	assertFails(t, get(t, url+"/v1/top/points"), http.StatusServiceUnavailable, "unavailable")
}

func TestHostAndTokenChecks(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)

	withoutToken, _ := testviews.Serve(t, views.Reader, httpapi.Options{})
	for _, host := range []string{"localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080"} {
		assert.Equal(t, http.StatusOK, get(t, withoutToken+"/v1/views", "Host", host).StatusCode, host)
	}
	for _, host := range []string{"example.com", "localhost.example.com:8080", "127.0.0.1.example.com"} {
		for _, path := range []string{"/", "/v1/views", "/v1/watch?read=views"} {
			assertFails(t, get(t, withoutToken+path, "Host", host), http.StatusForbidden, "forbidden_host")
		}
	}

	withToken, _ := testviews.Serve(t, views.Reader, httpapi.Options{Token: token})
	for _, path := range []string{"/v1/views", "/v1/watch?read=views"} {
		for _, authorization := range []string{"", token, "Basic " + token, "Bearer " + token[1:], "Bearer " + token + "x"} {
			assertFails(t, get(t, withToken+path, "Authorization", authorization), http.StatusUnauthorized, "unauthorized")
		}
		response := get(t, withToken+path, "Authorization", "Bearer "+token, "Host", "example.com")
		assert.Equal(t, http.StatusOK, response.StatusCode)
	}

	page := get(t, withToken+"/")
	assert.Contains(t, readBody(t, page), "<title>Tallyline")
	assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Equal(t, http.StatusNotFound, get(t, withToken+"/js/").StatusCode)
}

func TestOpenAPIDescribesEveryResult(t *testing.T) {
	t.Parallel()
	url, _ := testviews.Serve(t, testviews.Start(t).Reader, httpapi.Options{})
	description := decodeBody[struct {
		Paths map[string]struct {
			Get struct {
				Responses map[string]struct {
					Content map[string]struct{ Schema json.RawMessage }
				}
			}
		}
		Components struct{ Schemas json.RawMessage }
	}](t, get(t, url+"/v1/openapi.json"))

	coveredVerbs := map[string]bool{}
	for _, read := range testviews.Reads {
		target, _, _ := strings.Cut(read, "?")
		verb, _, hasView := strings.Cut(target, "/")
		path := "/v1/" + verb
		if hasView {
			path += "/{view}"
		}
		coveredVerbs[verb] = true
		described := description.Paths[path].Get.Responses["200"].Content["application/json"].Schema
		require.NotEmpty(t, described, path)
		document := `{"$defs":` + string(description.Components.Schemas) + `,"allOf":[` + string(described) + `]}`
		var resultSchema jsonschema.Schema
		document = strings.ReplaceAll(document, "#/components/schemas/", "#/$defs/")
		require.NoError(t, json.Unmarshal([]byte(document), &resultSchema))
		resolved, err := resultSchema.Resolve(nil)
		require.NoError(t, err)
		assert.NoError(t, resolved.Validate(decodeBody[any](t, get(t, url+"/v1/"+read))), read)
		assert.Error(t, resolved.Validate(map[string]any{"approximate": false, "as_of": nil}), read)
	}
	assert.Len(t, coveredVerbs, len(verbs.All), "testviews.Reads must hold every verb")
}
