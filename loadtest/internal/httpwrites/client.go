// Package httpwrites measures the worker's HTTP API.
package httpwrites

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"path/filepath"

	"github.com/tallyline/tallyline/internal/writeapi"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// maxConnections is more than any scenario has requests in progress, so that connections are reused.
const maxConnections = 1024

// apiClient sends requests to one worker with net/http.
type apiClient struct {
	client     *http.Client
	url, token string
	worker     *testenv.Process
}

// withAPI runs body beside a worker that has caught up and serves the API on loopback.
func withAPI(
	ctx context.Context, s *scenario.Session, yaml string, body func(*testenv.Env, *apiClient) error,
) error {
	return s.WithServers(ctx, yaml, func(env *testenv.Env) error {
		address := testenv.FreePort().Address()
		api := &apiClient{
			client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxConnections}},
			url:    "http://" + address,
			token:  rand.Text(),
		}
		defer api.client.CloseIdleConnections()
		worker, err := env.Spawn("/usr/bin/env", writeapi.WriteTokenVariable+"="+api.token,
			filepath.Join(s.ProgramDir, "worker"), "run", "--http", address)
		if err != nil {
			return err
		}
		api.worker = worker
		if err := scenario.WaitUntilCaughtUp(ctx, env, worker); err != nil {
			return err
		}
		return body(env, api)
	})
}

// post returns the response's body, or an error unless the response has expectedStatus.
func (c *apiClient) post(ctx context.Context, path string, body []byte, expectedStatus int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != expectedStatus {
		err = fmt.Errorf("POST %s: expected status %d, got %d: %s", path, expectedStatus, response.StatusCode, text)
	}
	return text, err
}
