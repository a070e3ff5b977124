package dashboard_test

import (
	"fmt"

	"github.com/stretchr/testify/assert"
)

func checkPagerKeepsFocusAndScroll(b browser, s *site) {
	b.open(s, "view/crowd")
	b.waitForText(".pager", "1–25 of 3,000")
	b.click(`[aria-label="Next page"]`)
	b.waitForText(".pager", "26–50 of 3,000")
	scrollOffset := b.evaluate("scrollY")
	assert.NotEqual(b.t, "0", scrollOffset)
	b.pressKeys("\r\r")
	b.waitForText(".pager", "76–100 of 3,000")
	b.click(`[aria-label="Last page"]`)
	b.waitForText("#page", "2,976–3,000 of 3,000", "m2999")
	b.waitForValue("document.activeElement.ariaLabel", "Last page")
	b.click(`[aria-label="First page"]`)
	b.waitForText(".pager", "1–25 of 3,000")
	b.focus(`[aria-label="Page"]`)
	b.evaluate("document.activeElement.select()")
	b.pressKeys("40\r")
	b.waitForText(".pager", "976–1,000 of 3,000")
	assert.Equal(b.t, scrollOffset, b.evaluate("scrollY"))
}

func checkGoToMember(b browser, s *site) {
	b.open(s, "view/crowd?member=m1777")
	b.clickButton("Show in the list")
	b.waitForText(".pager", "1,776–1,800 of 3,000")
	b.waitForText(".paged [aria-current]", "m1777")

	s.publish("visits", generateEvents(60, func(i int) fields {
		return fields{"user": fmt.Sprintf("reader-%02d", i), "path": "/blog", "time": "2026-11-01T00:00:00Z"}
	})...)
	b.open(s, "view/readers?group=/blog&at=2026-11-01&member=reader-50")
	b.clickButton("Show in the list")
	b.waitForText(".chips [aria-current]", "reader-50")
}

func checkShrinkingListMovesToItsLastPage(b browser, s *site) {
	b.open(s, "view/jobs?offset=75")
	b.waitForText(".pager", "76–80 of 80")
	s.publish("jobs", generateEvents(50, func(i int) fields {
		return fields{"user": fmt.Sprintf("job-%02d", i), "cancelled": true}
	})...)
	b.waitForText("#page", "26–30 of 30", "job-79")

	b.open(s, "view/feed?offset=5000") // this read has no total
	b.waitForText("#page", "976–1,000 of 1,000", "m2000")
}

func checkRecentEventsArePaged(b browser, s *site) {
	b.open(s, "view/feed")
	b.waitForText("#page", "m2999", "1–25")
	b.click(`[aria-label="Last page"]`)
	b.waitForText("#page", "976–1,000 of 1,000", "m2000")
}

func checkRejectionsAreFilteredAndPaged(b browser, s *site) {
	b.open(s, "health")
	b.waitForCount(".rejections li", 25)
	b.selectOption("reason", "invalid")
	b.waitForCount(".rejections li", 1)
	b.waitForText(".rejections", `"malformed"`)
	b.selectOption("reason", "late")
	b.selectOption("view", "closed")
	b.waitForCount(".rejections li", 25)
	b.click(`[aria-label="Last page"]`)
	b.waitForText(".pager", "1,976–2,000 of 2,000")
}

func checkWording(b browser, s *site) {
	b.open(s, "view/devices?group=lobby")
	b.waitForText(".stats", "False positives under 1 in a billion")
	b.open(s, "view/hits?group=missing&from=2026-12-01T12:00:00Z&through=2026-12-15")
	b.waitForText(".empty", `The range is widened to whole days. hits has no group "missing"`)
}
