package main

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

func (r runner) serve(args ...string) (address string, s *execution) {
	s = r.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	s.stderr.waitForText(r.t, "\n")
	r.t.Cleanup(func() { assert.Zero(r.t, s.waitForExit(), s.stderr.String()) })
	firstLine, _, _ := strings.Cut(s.stderr.String(), "\n")
	return strings.TrimPrefix(firstLine, "Dashboard: "), s
}

func get(t *testing.T, address, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

// toCommandLine turns a path below /v1/ into the command line for the same read.
func toCommandLine(t *testing.T, read string) string {
	target, err := url.Parse(read)
	require.NoError(t, err)
	line := strings.Replace(target.Path, "/", " ", 1) + " " + target.Query().Get("member")
	for name, values := range target.Query() {
		for _, value := range values {
			if name != "member" {
				line += " --" + name + "=" + value
			}
		}
	}
	return line
}

func TestHTTPAndTheCommandGiveTheSameJSON(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	views.AddScore(1, testviews.UnsafeMembers...)
	views.StopWorker()
	r := newRunner(t, views)
	address, _ := r.serve()
	clockFields := regexp.MustCompile(`"lag_seconds":[^,]*|,"(notes|warnings)":\[.*?\]`)
	for _, read := range testviews.Reads {
		status, body := get(t, address+"/v1/"+read, "")
		require.Equal(t, http.StatusOK, status, "%s: %s", read, body)
		line := toCommandLine(t, read)
		expected := r.getOutput(line + " --json")
		assert.Equal(t, clockFields.ReplaceAllString(expected, ""), clockFields.ReplaceAllString(body, ""), read)
		assert.Regexp(t, `"approximate":(true|false),"as_of":"20`, body, read)
		assert.NotEmpty(t, r.getOutput(line+" --csv"), read)
		assert.NotEmpty(t, r.withTerminal(80).getOutput(line), read)
	}
}

func TestServeStartsBeforeThereIsData(t *testing.T) {
	t.Parallel()
	address, _ := runner{t: t, redisURL: "embedded"}.serve("--data", t.TempDir())
	status, body := get(t, address+"/v1/views", "")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, body, `"code":"no_view"`)
}

func TestServeTakesItsTokenFromAFileAndNeverPrintsIt(t *testing.T) {
	t.Parallel()
	writeTokenFile := func(token string) string {
		path := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(path, []byte(token+"\n"), 0o600))
		return path
	}
	r := newRunner(t, testviews.Start(t))
	const token = "hunter2-hunter2-hunter2"
	address, s := r.serve("--token-file", writeTokenFile(token))
	status, _ := get(t, address+"/v1/views", token)
	assert.Equal(t, http.StatusOK, status)
	status, _ = get(t, address+"/v1/views", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.NotContains(t, s.stderr.String()+s.stdout.String(), "hunter2")

	for bad, expected := range map[string]string{"": "empty", "hunter2": "16 characters", token + "\nmore": "one line"} {
		status, _, stderr := r.run("serve", "--listen", "127.0.0.1:0", "--token-file", writeTokenFile(bad))
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, expected)
		assert.NotContains(t, stderr, "hunter2")
	}
}

func TestServeWithPublicViews(t *testing.T) {
	t.Parallel()
	r := newRunner(t, testviews.Start(t))
	address, s := r.serve("--public", "points", "--public", "names", "--public", "pionts", "--cors", "https://a.example")
	s.stderr.waitForText(t, "--public pionts: there is no such view")
	status, body := get(t, address+"/v1/top/points?with=names", "")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, `"name":"Ada"`)
	status, _ = get(t, address+"/v1/status", "")
	assert.Equal(t, http.StatusUnauthorized, status)

	status, _, stderr := r.run("serve", "--listen", "127.0.0.1:0", "--public", "points", "--cors", "a.example")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "not an origin")
}
