package dashboard_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

const token = "a-token-of-enough-letters"

// siteCheck is a subtest on the pages of a site.
type siteCheck struct {
	name string
	run  func(browser, *site)
}

// The checks in one list run in order. Those in different lists change none of the data that the others read.
var (
	timeChecks = []siteCheck{
		{"a day with no midnight", checkDayThatHasNoMidnight},
		{"due times", checkDueTimesAreInTheViewZone},
		{"clock changes", checkEachHourOfAClockChangeAppearsOnce},
		{"typing a date", checkTypingADate},
		{"ranges", checkRanges},
		{"expired periods", checkExpiredPeriodsAreMarked},
		{"retention", checkRetentionExplainsItself},
	}
	addressChecks = []siteCheck{
		{"a shared address and a focused menu", checkSharedAddressKeepsItsBoard},
		{"Back", checkBackUndoesAChoice},
		{"group search", checkGroupSearch},
		{"the searched group", checkSearchResultNamesItsGroup},
		{"joinable profiles", checkOnlyJoinableProfilesAreOffered},
		{"wording", checkWording},
		{"pager", checkPagerKeepsFocusAndScroll},
		{"a shrinking list", checkShrinkingListMovesToItsLastPage},
		{"recent events", checkRecentEventsArePaged},
		{"rejections", checkRejectionsAreFilteredAndPaged},
	}
	featureChecks = []siteCheck{
		{"tiebreak and fields", checkTiebreakAndKeptFields},
		{"custom and rolling periods", checkCustomAndRollingPeriods},
		{"largest groups", checkLargestGroups},
		{"presence history", checkPresenceHistory},
		{"notifications", checkRecentNotifications},
		{"overlap", checkOverlap},
		{"space around a member", checkSearchIgnoresSurroundingSpace},
		{"go to a member", checkGoToMember},
	}
	// These use Chromium's own protocol.
	chromiumChecks = []siteCheck{
		{"CSV download", checkDownload},
		{"phone tables", checkTablesAndNamesFitAPhone},
		{"phone charts and pickers", checkChartsAndPickersWorkOnAPhone},
	}
)

func runChecks(t *testing.T, d driver, s *site, checks ...siteCheck) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) { check.run(browser{t, d}, s) })
	}
}

// All subtests share one browser and one pair of servers, because starting those is slow. They mostly wait, so they
// run in several windows at once. t.Parallel would limit them to the number of cores.
func TestPagesInChromium(t *testing.T) {
	views := testviews.Start(t)
	tab := startChromium(t)
	s := startSite(t, views)

	var windows sync.WaitGroup
	for _, checks := range [][]siteCheck{
		{{"a frozen server", checkFrozenServerIsReported}}, timeChecks, addressChecks, featureChecks,
	} {
		window := openTab(tab.ctx, t)
		windows.Go(func() {
			runChecks(t, window, s, checks...)
			assert.NoError(t, window.navigate("about:blank")) // an open page keeps polling
		})
	}
	t.Run("every kind of view", func(t *testing.T) { checkMainPages(browser{t, tab}, views) })
	runChecks(t, tab, s, chromiumChecks...)
	windows.Wait()
	runChecks(t, tab, s, siteCheck{"stopped servers", checkStoppedServersAreNamed})
}

// checkMainPages stops the worker of views.
func checkMainPages(b browser, views *testviews.Views) {
	url, stopServer := testviews.Serve(b.t, views.Reader, httpapi.Options{Token: token})
	b.navigate(url)

	signIn(b)
	checkOverview(b)
	checkLiveBoard(b, views)
	checkPickersAndSearch(b)
	checkOtherPages(b)
	checkUnsafeMembersAreEscaped(b, views)

	checkPublicBoardOnAnotherOrigin(b, views)

	b.navigate(url + "#/view/points")
	b.waitForText(".board", "=1+1")
	views.StopWorker()
	b.waitForText("#alert", "No worker is running")
	stopServer()
	b.waitForText("#alert", "The server does not answer")
	b.waitForText(".outdated", "=1+1")
}

func (b browser) openView(view string) {
	b.t.Helper()
	b.click(`nav a[href="#/view/` + view + `"]`)
	b.waitForText("h1", view)
}

func signIn(b browser) {
	b.typeInto("#token", token[:5]+"\n")
	b.waitForText("#page", "not this server’s token")
	b.typeInto("#token", "\n")
	b.waitForText("#page", "not this server’s token either (attempt 2)")
	b.typeInto("#token", token[5:]+"\n")
	b.waitForText("#pulse", "Live")
}

// There are more live cards than a browser has connections, and their data is months old.
func checkOverview(b browser) {
	b.waitForText(".card",
		"1 ada 1,200.50 2 bo 40.00 2 cy 40.00 4 di -7.25",
		"regional eu · All time 1 ada 1,200.5",
		"≈ 2 approximate",
		"Total in the day -6.75",
		"user di",
		"Members 2 ada di",
		"of 1,000",
		"Look a member up",
		"Scheduled 1 ada",
		"Online now 1 ada",
	)
}

func checkLiveBoard(b browser, views *testviews.Views) {
	b.openView("points")
	b.waitForText(".board", "1 ada 1,200.50")
	views.AddScore(2000, "zed")
	b.waitForText(".board", "1 zed 2,000.00 2 ada 1,200.50")
}

func checkPickersAndSearch(b browser) {
	b.click(".segments button:first-child")
	b.waitForText(".board", "1 zed 2,000.00 2 ada 0.50")
	b.click(`[aria-label="Previous day"]`)
	b.waitForText(".board", "1 ada 1,200 2 bo 40")
	b.typeInto("[name=member]", "cy\n")
	b.waitForText(".stats", "Rank #2 of 3 members")
	b.click(`[aria-label="Next day"]`)
	b.waitForText("#page", "No such member")

	b.openView("regional")
	b.typeInto("select", "us")
	b.waitForText(".board", "1 cy 40.00 2 di -7.25")
}

func checkOtherPages(b browser) {
	b.openView("visitors")
	b.waitForText("#page", "≈ 5 approximate", "95% confidence")
	assert.Equal(b.t, 1, b.countElements(".chart .band"))

	b.openView("players")
	b.waitForText(".triangle", "Mar 9, 2026 3 33% 1 Mar 10, 2026 2")

	for view, expected := range map[string]string{
		"names": "name Ada", "known": "probably seen", "online": "Search result ada seen",
	} {
		b.openView(view)
		b.typeInto("[name=member]", "ada\n")
		b.waitForText("#page", expected)
	}
	for view, content := range map[string]string{"revenue": "3,273.25", "feed": "user zed", "trials": "2026"} {
		b.openView(view)
		b.waitForText("#page .panel", content)
	}
	b.click(`nav a[href="#/health"]`)
	b.waitForText(".rejections", "invalid", `"time":"soon"`)
}

func checkUnsafeMembersAreEscaped(b browser, views *testviews.Views) {
	views.Publish(testviews.UnsafeMembers[0])
	b.waitForText(".rejections", testviews.UnsafeMembers[0])
	views.AddScore(5000, testviews.UnsafeMembers...)
	for _, view := range []string{"players", "regional", "points"} {
		b.openView(view)
		b.waitForText("#page", "<img src=x onerror=alert(1)>", "=1+1", `\u001b[2J`,
			`tab\there\nnewline\r`, `\u202egnp.exe`)
		assert.Zero(b.t, b.countElements("#page img"))
	}
}
