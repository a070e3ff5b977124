//go:build external

package dashboard_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// nginxConfig adds a path prefix, and keeps nginx's default buffering. Its read timeout is just above the interval of
// the server's keep-alives.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  gzip on; gzip_proxied any; gzip_types application/json text/javascript;
  server {
    listen 127.0.0.1:%d;
    location /stats/ { proxy_pass %s/; proxy_read_timeout 7s; }
  }
}`

// idleDuration exceeds both nginx's read timeout and the page's idle timeout.
const idleDuration = 14 * time.Second

func TestLiveUpdatesThroughNginx(t *testing.T) {
	views := testviews.Start(t)
	serverURL, stopServer := testviews.Serve(t, views.Reader, httpapi.Options{Token: token})
	directory := t.TempDir()
	port := testserver.FreePort()
	config := fmt.Appendf(nil, nginxConfig, port, serverURL)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "nginx.conf"), config, 0o600))
	program, err := exec.LookPath("nginx")
	if err != nil {
		program = "/usr/sbin/nginx" // Debian leaves it off an ordinary user's PATH
	}
	startProcess(t, exec.Command(program, "-p", directory, "-c", "nginx.conf", "-e", "error.log"), port)

	b := browser{t, startChromium(t)}
	b.navigate(fmt.Sprintf("http://127.0.0.1:%d/stats/", port))
	signIn(b)
	checkOverview(b)
	checkLiveBoard(b, views)

	// With no worker and no change, only keep-alives cross the proxy.
	views.StopWorker()
	b.waitForText("#pulse", "Paused")
	assert.Never(t, func() bool { return b.getText("#pulse") != "Paused" }, idleDuration, 4*pollInterval)
	stopServer()
	b.waitForText("#alert", "The server does not answer")
}
