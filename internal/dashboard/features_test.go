package dashboard_test

func checkTiebreakAndKeptFields(b browser, s *site) {
	b.open(s, "view/best")
	b.waitForText("[name=group]", "Overall (sum)")
	b.waitForText(".board", "1 ada 120", "2 bo 90")
	b.selectOption("group", "cave")
	b.waitForText(".board", "1 bo replay r2 90 ms 4100 2 ada replay r1 90 ms 5200")
}

func checkCustomAndRollingPeriods(b browser, s *site) {
	b.open(s, "view/seasons")
	b.clickButton("cup")
	b.waitForText("#page", "Oct 15, 2026, 10:00 UTC to Oct 22, 2026, 10:00 UTC", "1 in-cup 2")
	b.click(`[aria-label="Previous cup"]`)
	b.waitForText(".board", "1 before-cup 1")

	b.open(s, "view/visitors?period=cup&at=2026-12-12")
	b.waitForText(".stats", "Dec 10, 2026, 10:00 UTC to Dec 17, 2026, 10:00 UTC ≈ 8")

	b.open(s, "view/trending")
	b.waitForText(".list-header", "Last 1h · 1 member")
	b.clickButton("Last 7d")
	b.waitForText(".board", "fresh", "older")
}

func checkLargestGroups(b browser, s *site) {
	for view, expected := range map[string]string{
		"visitors": "1 / ≈ 2",
		"hits":     "1 / 2 2 /pricing 1",
		"readers":  "1 / 2 2 /pricing 1",
		"rooms":    "1 lobby 2 2 arena 1",
	} {
		b.open(s, "view/"+view)
		b.waitForText("h1", view)
		b.waitForText(".board", expected)
	}
	b.open(s, "view/hits?from=2026-12-30&through=2026-12-31")
	b.waitForText(".board", "1 / 4 2 /pricing 1")
	b.click(".board li:last-child a")
	b.waitForText(".stats", "In 2 days 1")
}

func checkPresenceHistory(b browser, s *site) {
	b.open(s, "view/rooms?group=lobby")
	b.waitForText(".stats", "Peak 2", "Last 1h")
	for _, duration := range []string{"Last 24h", "Last 7d", "Last 30d"} {
		b.clickButton(duration)
		b.waitForText(".stats", "Peak 2", duration)
		b.waitForCount(".chart .band", 1)
	}
	b.clickButton("Range")
	b.waitForText(".stats", "Peak 2", " to ")
}

func checkOverlap(b browser, s *site) {
	b.open(s, "view/readers?group=/&at=2026-12-31")
	b.clickButton("The day before")
	b.waitForText(`[data-key="Overlap"]`, "In both Dec 31, 2026 and Dec 30, 2026 1 regular")
	b.clickButton("The day before")
	b.selectOption("overlap_group", "/pricing")
	b.waitForText(`[data-key="Overlap"]`, "In both / and /pricing 1 regular")
}

func checkRecentNotifications(b browser, s *site) {
	b.open(s, "notifications")
	b.waitForText("#page", "No notifications")
	s.publish("quota", fields{}, fields{})
	b.waitForText(".pairs", "regulars threshold quota · reached 2")
	s.publish("quota", fields{})
	b.waitForText(".pairs li:first-child", "reached 3")
	b.selectOption("view", "best")
	b.waitForText("#page", "No notifications")
}
