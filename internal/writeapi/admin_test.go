package writeapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsAreAppliedBeforeTheResponse(t *testing.T) {
	env := startTestEnv(t, "events: {id: id}\n"+pointsView)
	env.post(http.StatusAccepted, eventsPath, `[{"id":1,"user":"ada","points":1},{"id":2,"user":42,"points":2}]`)
	for _, c := range []struct{ command, arguments, expectedEffect, expectedBoard string }{
		{"ban", `{"member":42}`, `{"boards":1}`, "ada=1"},
		{"unban", `{"member":"42","view":"points"}`, `{"boards":1,"was_banned":true}`, "42=2 ada=1"},
		{"set", `{"view":"points","member":"ada","score":7.5}`, `{"old_score":"1","new_score":"7.5"}`, "ada=7.5 42=2"},
		{"forget", `{"member":"ada","fields":["author"]}`, `{"boards":1}`, "42=2"},
		{"retract", `{"ids":[2]}`, `{"events":1}`, ""},
	} {
		response := env.post(http.StatusOK, adminPrefix+c.command, c.arguments)
		assert.Contains(t, response, `{"applied":true,"views":[{"view":"points","effect":`+c.expectedEffect+`}]`)
		assert.Equal(t, c.expectedBoard, env.readBoard())
	}
}

func TestInvalidArgumentsAreRefused(t *testing.T) {
	env := startTestEnv(t, pointsView)
	for arguments, expected := range map[string]string{
		``:                                 "not valid JSON",
		`{}`:                               "a member has 1 to 1024 bytes",
		`[]`:                               "has the wrong JSON type",
		`{"member":"ada","view":""}`:       `/view\": is absent, null or empty`,
		`{"member":"ada","view":null}`:     `/view\": is absent, null or empty`,
		`{"member":["ada"]}`:               `/member\": is an object or an array`,
		`{"member":"ada","views":"daily"}`: `/views\": unknown`,
	} {
		assert.Contains(t, env.post(http.StatusBadRequest, adminPrefix+"ban", arguments), expected)
	}
	env.post(http.StatusBadRequest, adminPrefix+"ban?view=points", `{"member":"ada"}`)
	env.post(http.StatusBadRequest, adminPrefix+"set", `{"view":"points","member":"ada"}`)
	env.post(http.StatusNotFound, adminPrefix+"ban", `{"member":"ada","view":"nonesuch"}`)
}

func TestARoleWithoutATokenRefusesEveryRequest(t *testing.T) {
	request := httptest.NewRequest(http.MethodPost, adminPrefix+"ban", nil)
	request.Header.Set("Authorization", "Bearer ")
	response := httptest.NewRecorder()
	newRouter(Tokens{Write: testTokens.Write}, Backend{}, "test").ServeHTTP(response, request)
	assert.Equal(t, http.StatusUnauthorized, response.Code)
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	rt := newRouter(testTokens, Backend{}, "test")
	response := httptest.NewRecorder()
	rt.ServeHTTP(response, httptest.NewRequest(http.MethodGet, openAPIPath, nil))
	var description struct {
		Paths map[string]struct {
			Post struct{ Security []map[string]any }
		}
		Components struct{ Schemas map[string]any }
	}
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &description))
	require.Len(t, description.Paths, len(rt.routes))
	for path, route := range rt.routes {
		assert.Contains(t, description.Paths[path].Post.Security[0], route.role.variable)
	}
	references := regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(response.Body.String(), -1)
	require.NotEmpty(t, references)
	for _, reference := range references {
		assert.Contains(t, description.Components.Schemas, reference[1])
	}
}
