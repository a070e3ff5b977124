package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

func checkDownload(b browser, s *site) {
	downloadDirectory := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.getTab().ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloadDirectory,
	})
	require.NoError(b.t, err)
	downloadLines := func(fileName string) []string {
		b.click(".download")
		var content []byte
		require.EventuallyWithT(b.t, func(c *assert.CollectT) {
			content, err = os.ReadFile(filepath.Join(downloadDirectory, fileName))
			assert.NotEmpty(c, content, err)
		}, testviews.Timeout, pollInterval)
		return strings.Fields(string(content))
	}

	url, stopServer := testviews.Serve(b.t, s.views.Reader, httpapi.Options{Token: token})
	b.navigate(url + "/#/view/crowd")
	b.typeInto("#token", token+"\n")
	lines := downloadLines("crowd.csv")
	require.Len(b.t, lines, 1+3000)
	assert.Equal(b.t, []string{"rank,member,score", "1,m0000,30"}, lines[:2])

	b.navigate(url + "/#/view/readers?group=/pricing&at=2026-12-31")
	b.waitForText(".chips", "regular")
	assert.Equal(b.t, []string{"member", "regular"}, downloadLines("readers-_pricing-2026-12-31.csv"))

	stopServer()
	b.click(".download")
	b.waitForText("#alert", "The download failed")
}
