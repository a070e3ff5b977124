package dashboard_test

import (
	"github.com/stretchr/testify/assert"
)

// The browser's zone is America/Los_Angeles, which no view has.

func checkDayThatHasNoMidnight(b browser, s *site) {
	b.open(s, "view/santiago")
	b.waitForText(".stats", "Sep 6, 2026 7", "In 30 days 7")
}

func checkDueTimesAreInTheViewZone(b browser, s *site) {
	b.open(s, "view/tokyo")
	b.waitForText("#page", "Asia/Tokyo", "ada Apr 2, 2026, 00:30 UTC+9")
}

func checkEachHourOfAClockChangeAppearsOnce(b browser, s *site) {
	b.open(s, "view/paris?period=hour&at=2026-03-29T01:00%2B01:00")
	b.waitForText(".board", "march-one")
	b.waitForCount("[name=hour] option", 23)
	b.click(`[aria-label="Next hour"]`)
	b.waitForText("#page", "Mar 29, 2026, 03:00 UTC+2", "march-three")
	b.click(`[aria-label="Previous hour"]`)
	b.waitForText(".board", "march-one")

	b.open(s, "view/paris?period=hour&at=2026-10-25T02:00%2B02:00")
	b.waitForText("#page", "Oct 25, 2026, 02:00 UTC+2", "first-two")
	b.waitForCount("[name=hour] option", 25)
	b.click(`[aria-label="Next hour"]`)
	b.waitForText("#page", "Oct 25, 2026, 02:00 UTC+1", "second-two")
	b.click(`[aria-label="Next hour"]`)
	b.waitForText("#page", "Oct 25, 2026, 03:00 UTC+1", "No scores here")

	b.open(s, "view/minutes?at=2026-10-25T02:00%2B01:00")
	b.selectOption("minute", "2026-10-25T02:30+01:00")
	b.waitForText(".stats", "Oct 25, 2026, 02:30 UTC+1 1")
}

func checkTypingADate(b browser, s *site) {
	for period, expected := range map[string]string{"week": "Week of Feb 16, 2026", "month": "Feb 2026"} {
		b.open(s, "view/seasons?period="+period)
		b.waitForText(".board", "in-cup")
		// After each key the page loads the date so far, as it does while a person types.
		b.focus("[name=at]")
		for _, key := range "02182026" {
			b.pressKeys(string(key))
			b.waitForCount("[aria-busy]", 0)
		}
		b.waitForText("#page", expected, "february")
		b.waitForValue(`document.activeElement.name + "=" + document.activeElement.value`, "at=2026-02-18")
		b.goBack()
		b.waitForText(".board", "in-cup")
	}
}

func checkRanges(b browser, s *site) {
	b.open(s, "view/visitors")
	b.waitForText(".stats", "Dec 31, 2026")
	b.clickButton("Range")
	b.typeInto("[name=from]", "12012026")
	b.typeInto("[name=through]", "12152026")
	b.waitForText(".stats", "Dec 1, 2026 to Dec 15, 2026 ≈ 16")
	b.waitForCount(".column", 15)
	b.clickButton("Week")
	b.waitForCount(".column", 3)
	b.waitForText(".stats", "Dec 1, 2026 to Dec 15, 2026 ≈ 16")

	const days = "?from=2026-12-01&through=2026-12-15"
	b.open(s, "view/hits"+days)
	b.waitForText(".stats", "In 15 days 30")
	b.open(s, "view/readers"+days)
	b.waitForCount(".triangle tbody tr", 15)
	b.waitForText(".triangle", "Dec 1, 2026 2 50% 1")
	b.open(s, "view/seasons?from=2026-02-01&through=2026-10-15&member=in-cup")
	b.waitForText("#page", "Feb 1, 2026 to Oct 15, 2026 · 3 members", "Rank #1 of 3 members Score 1")
	b.open(s, "view/hits?from=2026-12-15&through=2026-12-01")
	b.waitForText("#page", "the first date of the range is after its last date")
}

func checkExpiredPeriodsAreMarked(b browser, s *site) {
	for view, expected := range map[string]string{"kept": "In 8 days 16", "uniques": "In 8 days ≈ 9"} {
		b.open(s, "view/"+view)
		b.waitForText("h1", view)
		b.waitForText(".stats", expected, "22 earlier days expired", "unfinished")
		b.waitForCount(".column.expired", 22)
		b.click("summary")
		b.waitForText(".figures", "expired", "so far")
	}
}

func checkRetentionExplainsItself(b browser, s *site) {
	b.open(s, "view/active")
	b.waitForText("#page", "“First seen” means first within this range", "* This day is unfinished", "50% 1 50%* 1")
	b.waitForCount(".heat.unfinished", 7)
	b.click(`[aria-label="Previous day"]`)
	b.waitForCount(".triangle tbody tr", 7)
	assert.Zero(b.t, b.countElements(".heat.unfinished"))
}
