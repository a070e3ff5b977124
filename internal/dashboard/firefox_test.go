//go:build external

package dashboard_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/child"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// webDriverKeys gives Enter its code in WebDriver.
var webDriverKeys = strings.NewReplacer("\n", "\ue007", "\r", "\ue007")

const webDriverElementKey = "element-6066-11e4-a52e-4f735466cecf"

func TestPagesInFirefox(t *testing.T) {
	views := testviews.Start(t)
	window := startFirefox(t)
	s := startSite(t, views)
	t.Run("every kind of view", func(t *testing.T) { checkMainPages(browser{t, window}, views) })
	for _, checks := range [][]siteCheck{timeChecks, addressChecks, featureChecks} {
		runChecks(t, window, s, checks...)
	}
}

// firefoxWindow is a driver that uses Marionette, Firefox's own protocol for WebDriver commands.
type firefoxWindow struct {
	conn   net.Conn
	reader *bufio.Reader
	mu     *sync.Mutex // a wait that has timed out may still have a command in progress
}

// startProcess runs cmd until the test ends, and returns a connection to the loopback port on which it listens.
func startProcess(t *testing.T, cmd *exec.Cmd, port int) (conn net.Conn) {
	process, err := child.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() { process.Stop(testviews.Timeout) })
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		conn, err = net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		assert.NoError(c, err)
	}, 2*testviews.Timeout, pollInterval)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func startFirefox(t *testing.T) firefoxWindow {
	program, err := exec.LookPath("firefox-esr")
	if err != nil {
		program = "firefox"
	}
	port := testserver.FreePort()
	profileDirectory := t.TempDir()
	preferences := fmt.Appendf(nil, `user_pref("marionette.port", %d);`, port)
	require.NoError(t, os.WriteFile(filepath.Join(profileDirectory, "user.js"), preferences, 0o600))
	cmd := exec.Command(program, "--headless", "--marionette", "--no-remote", "--profile", profileDirectory)
	cmd.Env = append(os.Environ(), "HOME="+profileDirectory, "LC_ALL=en_US.UTF-8", "TZ="+browserZone,
		"MOZ_HEADLESS_WIDTH="+strconv.Itoa(desktopWidth), "MOZ_HEADLESS_HEIGHT="+strconv.Itoa(desktopHeight))

	conn := startProcess(t, cmd, port)
	window := firefoxWindow{conn: conn, reader: bufio.NewReader(conn), mu: new(sync.Mutex)}
	_, err = window.readPacket() // the greeting
	require.NoError(t, err)
	require.NoError(t, window.sendCommand("NewSession", fields{}, nil))
	return window
}

// readPacket reads a length, a colon, and that many bytes of JSON.
func (f firefoxWindow) readPacket() ([]byte, error) {
	var length int
	if _, err := fmt.Fscanf(f.reader, "%d:", &length); err != nil {
		return nil, err
	}
	packet := make([]byte, length)
	_, err := io.ReadFull(f.reader, packet)
	return packet, err
}

// sendCommand decodes the value of the command's result into value, unless that is nil.
func (f firefoxWindow) sendCommand(name string, params fields, value any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	request, err := json.Marshal([]any{0, 1, "WebDriver:" + name, params}) // type, id, command, parameters
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(f.conn, "%d:%s", len(request), request); err != nil {
		return err
	}
	packet, err := f.readPacket()
	if err != nil {
		return err
	}
	var failure struct{ Message string }
	result := struct{ Value any }{value}
	if err := json.Unmarshal(packet, &[]any{nil, nil, &failure, &result}); err != nil { // type, id, error, result
		return err
	}
	if failure.Message != "" {
		return fmt.Errorf("%s failed: %s", name, failure.Message)
	}
	return nil
}

func (f firefoxWindow) navigate(url string) error {
	return f.sendCommand("Navigate", fields{"url": url}, nil)
}

func (f firefoxWindow) click(selector string) error {
	var element map[string]string
	if err := f.sendCommand("FindElement", fields{"using": "css selector", "value": selector}, &element); err != nil {
		return err
	}
	return f.sendCommand("ElementClick", fields{"id": element[webDriverElementKey]}, nil)
}

func (f firefoxWindow) pressKeys(keys string) error {
	var actions []fields
	for _, key := range webDriverKeys.Replace(keys) {
		actions = append(actions,
			fields{"type": "keyDown", "value": string(key)}, fields{"type": "keyUp", "value": string(key)})
	}
	keyboard := fields{"type": "key", "id": "keyboard", "actions": actions}
	return f.sendCommand("PerformActions", fields{"actions": []fields{keyboard}}, nil)
}

func (f firefoxWindow) evaluate(expression string) (value string, err error) {
	err = f.sendCommand("ExecuteScript", fields{"script": "return " + expression, "args": []any{}}, &value)
	return value, err
}
