package dashboard_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// chromiumTab is the driver of one window of a headless Chromium.
type chromiumTab struct{ ctx context.Context }

func findChromium(t *testing.T) string {
	if path := os.Getenv("CHROME"); path != "" {
		return path
	}
	for _, name := range []string{
		"chromium-headless-shell", // has no browser interface, so it takes much less CPU time
		"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.FailNow(t, "no browser found: `make test` installs Chromium, or name one in $CHROME")
	return ""
}

// startChromium returns the first window of a new browser.
func startChromium(t *testing.T) chromiumTab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("lang", "en-US"),
		chromedp.Flag("force-prefers-reduced-motion", true), // without a GPU, animations use most of the CPU time
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),      // Chromium refuses to sandbox root
	)
	allocator, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(closeBrowser)
	return openTab(allocator, t)
}

// openTab opens a window in the browser of parent. It fails t if a script throws, or a page breaks its own security
// policy.
func openTab(parent context.Context, t *testing.T) chromiumTab {
	tab, closeTab := chromedp.NewContext(parent)
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(desktopWidth, desktopHeight)))
	zone := emulation.SetTimezoneOverrideParams{TimezoneID: browserZone}
	_, err := chromedp.Call(tab, emulation.SetTimezoneOverride, zone)
	require.NoError(t, err)

	messages := chromedp.Console(tab)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err != nil {
				return
			}
			if strings.Contains(message.Text, "blocked by CORS policy") {
				continue // checkPublicBoardOnAnotherOrigin asserts which requests are blocked
			}
			isScriptError := message.IsException() || message.Type == chromedp.ConsoleError && message.Source != "network"
			assert.False(t, isScriptError, "console error: %s", message.Text)
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-drained
	})
	return chromiumTab{tab}
}

func (c chromiumTab) run(steps ...chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(c.ctx, testviews.Timeout)
	defer cancel()
	return chromedp.Do(ctx, steps...)
}

func (c chromiumTab) navigate(url string) error { return c.run(chromedp.Navigate(url)) }

func (c chromiumTab) click(selector string) error {
	return c.run(chromedp.Click(chromedp.CSS(selector)))
}

func (c chromiumTab) pressKeys(keys string) error { return c.run(chromedp.KeyEvent(keys)) }

func (c chromiumTab) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression))
}

// getTab is for the checks that need Chromium's own protocol.
func (b browser) getTab() chromiumTab { return b.driver.(chromiumTab) }

func (b browser) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, b.getTab().run(steps...))
}
