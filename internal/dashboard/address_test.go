package dashboard_test

func checkSharedAddressKeepsItsBoard(b browser, s *site) {
	b.open(s, "view/moving")
	b.waitForText(".board", "north-first")
	b.waitForValue("location.hash", "#/view/moving?period=day&at=2026-05-01&group=north")
	sharedAddress := b.evaluate("location.href")

	b.focus("[name=group]")
	s.publish("moving",
		fields{"user": "east-first", "region": "east", "time": "2026-05-01T12:00:00Z"},
		fields{"user": "north-later", "region": "north", "time": "2026-05-02T12:00:00Z"})
	b.waitForText("[name=group]", "east north south")
	b.waitForText("#page", "a later day has data", "May 1, 2026", "north-first")
	b.waitForValue(`document.activeElement.name + "=" + document.activeElement.value`, "group=north")

	b.navigate("about:blank")
	b.navigate(sharedAddress)
	b.waitForText(".board", "north-first")

	b.clickButton("Follow latest")
	b.waitForText(".board", "north-later")
	s.publish("moving", fields{"user": "north-newest", "region": "north", "time": "2026-05-03T12:00:00Z"})
	b.waitForText(".board", "north-newest")
}

func checkBackUndoesAChoice(b browser, s *site) {
	b.open(s, "view/moving?group=north&at=2026-04-20")
	b.waitForText("#page", "Apr 20, 2026", "north-earlier")
	b.open(s, "view/moving?group=north&at=2026-05-01")
	b.waitForText(".board", "north-first")
	b.typeInto("[name=group]", "south")
	b.waitForText(".board", "south-first")
	b.goBack()
	b.waitForText(".board", "north-first")
	b.waitForValue(`document.querySelector("[name=group]").value`, "north")

	b.open(s, "view/moving?at=never")
	b.waitForText("#page", `"never" is not a time`, "Follow latest")
}

func checkGroupSearch(b browser, s *site) {
	b.open(s, "view/cities")
	b.typeInto(".group-search input", "ty-199")
	b.waitForText(".matches", "10 matches", "City-1990", "City-1999")
	b.clickButton("City-1995")
	b.waitForText(".board", "citizen-1995")
	b.typeInto(".group-search input", "CITY-1234")
	b.waitForText(".matches", "1 match City-1234")
	b.typeInto(".group-search input", "\n")
	b.waitForText(".board", "citizen-1234")
	b.typeInto(".group-search input", "village")
	b.waitForText(".matches", "No group contains this text")
}

func checkSearchResultNamesItsGroup(b browser, s *site) {
	for address, expected := range map[string]string{
		"rooms?group=arena&member=ada":   "offline in the room “arena”",
		"devices?group=arena&member=ada": "This is certain in the room “arena”. No other group was searched.",
		"badges?group=north&member=ada":  "“ada” is not in badges in the region “north”.",
		"best?group=tower&member=bo":     "“bo” is not in best in the level “tower” (All time).",
	} {
		b.open(s, "view/"+address)
		b.waitForText("#page", expected)
	}
}

func checkSearchIgnoresSurroundingSpace(b browser, s *site) {
	b.open(s, "view/crowd")
	b.typeInto("[name=member]", "m0150 \n")
	b.waitForText(".stats", "Rank #101")
	b.open(s, "view/rooms?group=lobby&member=+ada+")
	b.waitForText("#page", "online in the room “lobby”")

	s.publish("trending", fields{"user": "fresh "}, fields{"user": "fresh "})
	b.open(s, "view/trending?member=fresh+")
	b.waitForText(".stats", "Score 2")
}

func checkOnlyJoinableProfilesAreOffered(b browser, s *site) {
	b.open(s, "view/crowd?with=badges")
	b.waitForText(".board", "m0000")
	b.waitForValue(`[...document.querySelector("[name=with]").options].map((o) => o.value).join()`, ",names")
	b.open(s, "view/moving?group=north&at=2026-05-01")
	b.selectOption("with", "badges")
	b.waitForText(".board", "north-first badge gold")
}
