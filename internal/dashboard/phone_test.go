package dashboard_test

import (
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

// listLayoutFaults is a script that lists the text that is outside the screen, cut off, or split within a short word.
// The navigation and the retention table scroll sideways, and a card cuts text that its view's page shows whole.
const listLayoutFaults = `(() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  const walker = document.createTreeWalker(document.querySelector("#page"), NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    if (!node.parentElement.checkVisibility() || node.parentElement.closest(".triangle, .card .clip")) continue;
    for (const word of node.data.matchAll(/[\p{L}\d]+/gu)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const rects = [...range.getClientRects()];
      const container = node.parentElement.closest(".scroller, .panel, #page").getBoundingClientRect();
      if (rects.some((rect) => rect.left < container.left - 1 || rect.right > container.right + 1)) {
        faults.push("cut: " + word[0]);
      }
      if (rects.length > 1 && word[0].length < 15) faults.push("split: " + word[0]);
    }
  }
  return faults.join(", ");
})()`

func emulatePhone(b browser) {
	b.runActions(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.t.Cleanup(func() { b.runActions(chromedp.EmulateViewport(desktopWidth, desktopHeight)) })
}

func checkTablesAndNamesFitAPhone(b browser, s *site) {
	emulatePhone(b)
	for address, expected := range map[string]string{
		"view/tokyo":            longName + " May 1, 2026, 09:00 UTC+9",
		"view/names?member=ada": longDescription,
		"view/best?group=cave":  longName,
		"health":                "santiago live 7",
	} {
		b.open(s, address)
		b.waitForText("#page", expected)
		assert.Empty(b.t, b.evaluate(listLayoutFaults), address)
		assert.Equal(b.t, "390", b.evaluate("innerWidth"), address)
	}
}

func checkChartsAndPickersWorkOnAPhone(b browser, s *site) {
	emulatePhone(b)
	b.open(s, "view/readers?from=2026-12-01&through=2026-12-20&group=/")
	b.waitForText(".triangle", "Dec 1, 2026 2 50% 1") // the count is text, and not a title
	b.waitForValue(`(() => {
		const scroller = document.querySelector(".scroller");
		scroller.scrollLeft = scroller.scrollWidth;
		const label = scroller.querySelector("tbody th").getBoundingClientRect();
		return scroller.scrollLeft > 0 && label.left >= scroller.getBoundingClientRect().left;
	})()`, "true")

	b.open(s, "view/visitors?at=2026-12-31")
	b.waitForCount(".column", 30)
	for selector, expected := range map[string]string{":first-child": "Dec 2, 2026", ":last-child": "Dec 31, 2026"} {
		b.runActions(chromedp.Tap(chromedp.CSS(".column" + selector)))
		b.waitForText(".chart", expected+" ≈ 2")
		assert.Empty(b.t, b.evaluate(listLayoutFaults))
	}

	b.open(s, "view/paris?period=hour&at=2026-10-25T21:00%2B01:00")
	b.waitForText(".board", "evening")
	b.waitForValue(`document.querySelector("[name=hour]")?.selectedOptions[0].text`, "21:00 UTC+1")
	b.waitForValue(`[...document.querySelectorAll(".toolbar :is(input, select, button)")].every((control) =>
		control.scrollWidth <= control.clientWidth && control.getBoundingClientRect().right <= 390)`, "true")
}
