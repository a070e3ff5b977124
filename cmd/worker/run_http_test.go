package main_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

const (
	writeToken = "a-write-token-of-enough-letters"
	adminToken = "an-admin-token-of-enough-letters"
)

func TestHTTPIsRefusedWithoutSafeTokens(t *testing.T) {
	p := newProject(t, pointsConfig)
	for variables, expected := range map[string]string{
		"":                        "--http needs a token",
		"TALLY_WRITE_TOKEN=":      "TALLY_WRITE_TOKEN is empty",
		"TALLY_ADMIN_TOKEN=short": "TALLY_ADMIN_TOKEN is too short",
		"TALLY_WRITE_TOKEN=" + writeToken + " TALLY_ADMIN_TOKEN=" + writeToken: "are equal",
	} {
		r := p.run("env", strings.Fields(variables+" worker run --listen 127.0.0.1:0 --http 127.0.0.1:0")...)
		assert.Equal(t, 2, r.status)
		assert.Contains(t, r.stderr, expected)
		assert.NotContains(t, r.stderr, writeToken)
	}
}

func TestTheWorkerTakesWritesOverHTTP(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.env = append(p.env, "TALLY_WRITE_TOKEN="+writeToken, "TALLY_ADMIN_TOKEN="+adminToken)
	address := testserver.FreeAddr()
	worker := p.start("--listen", testserver.FreeAddr(), "--http", address).waitUntilReady()
	post := func(path, token, body string, expectedStatus int) string {
		request, err := http.NewRequest(http.MethodPost, "http://"+address+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, expectedStatus, response.StatusCode, string(text))
		return string(text)
	}
	post("/v1/events", writeToken, `{"user":"bob","points":5}`, http.StatusAccepted)
	assert.Contains(t, post("/v1/submit?rank=points", writeToken, `{"user":"ann","points":1}`, http.StatusOK), `"rank":2`)
	assert.NotContains(t, post("/v1/admin/forget", adminToken, `{"member":"bob"}`, http.StatusOK), "Redis's files")
	assert.Equal(t, "ann=1", p.readBoard("points"))
	worker.terminate()
	assert.NotContains(t, worker.log(), "-token-")
}
