package dashboard_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

const (
	desktopWidth  = 1280
	desktopHeight = 800
	browserZone   = "America/Los_Angeles"
	pollInterval  = 50 * time.Millisecond
)

// driver controls one window of a browser.
type driver interface {
	navigate(url string) error
	click(selector string) error
	// pressKeys sends keys to the element that has the focus.
	pressKeys(keys string) error
	// evaluate returns the value of a JavaScript expression, which must be a string.
	evaluate(expression string) (string, error)
}

// browser is a driver whose errors fail a test.
type browser struct {
	t      *testing.T
	driver driver
}

func (b browser) navigate(url string) {
	b.t.Helper()
	require.NoError(b.t, b.driver.navigate(url))
}

// open shows a page of s. If the dashboard is loaded, it follows the address as it would a link, which is faster.
// It goes through an empty page, so that no wait can match the content of the previous one.
func (b browser) open(s *site, route string) {
	b.t.Helper()
	if b.evaluate("location.origin") != s.url {
		b.navigate(s.url + "/#/" + route)
		return
	}
	b.evaluate(`(history.replaceState(null, "", "#/view/-"), dispatchEvent(new HashChangeEvent("hashchange")))`)
	b.evaluate("location.hash = " + strconv.Quote("#/"+route))
}

func (b browser) goBack() {
	b.t.Helper()
	b.evaluate("history.back()")
}

func (b browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := b.driver.evaluate("String(" + expression + ")")
	require.NoError(b.t, err)
	return value
}

// waitForElement waits until the element exists and no read is pending, so that the layout is stable.
func (b browser) waitForElement(selector string) {
	b.t.Helper()
	b.waitForValue(fmt.Sprintf(`!!document.querySelector(%q) && !document.querySelector("[aria-busy]")`, selector), "true")
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.waitForElement(selector)
	require.NoError(b.t, b.driver.click(selector))
}

func (b browser) clickButton(text string) {
	b.t.Helper()
	b.waitForValue(fmt.Sprintf(`(() => {
		const button = [...document.querySelectorAll("button")].find((b) => b.textContent === %q);
		if (!button || button.ariaDisabled === "true" || document.querySelector("[aria-busy]")) return false;
		button.click();
		return true;
	})()`, text), "true")
}

func (b browser) selectOption(menuName, value string) {
	b.t.Helper()
	selector := fmt.Sprintf("select[name=%s] option[value=%q]", menuName, value)
	b.waitForElement(selector)
	b.evaluate(fmt.Sprintf(`((option) => {
		option.selected = true;
		option.parentElement.dispatchEvent(new Event("change", { bubbles: true }));
	})(document.querySelector(%q))`, selector))
}

func (b browser) focus(selector string) {
	b.t.Helper()
	b.waitForElement(selector)
	b.evaluate(fmt.Sprintf("document.querySelector(%q).focus()", selector))
}

func (b browser) pressKeys(keys string) {
	b.t.Helper()
	require.NoError(b.t, b.driver.pressKeys(keys))
}

func (b browser) typeInto(selector, keys string) {
	b.t.Helper()
	b.focus(selector)
	b.pressKeys(keys)
}

// waitUntil evaluates expression until its value passes check.
func (b browser) waitUntil(expression string, check func(c *assert.CollectT, actual string)) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		actual, err := b.driver.evaluate("String(" + expression + ")")
		require.NoError(c, err)
		check(c, actual)
	}, testviews.Timeout, pollInterval)
}

func (b browser) waitForValue(expression, expected string) {
	b.t.Helper()
	b.waitUntil(expression, func(c *assert.CollectT, actual string) { assert.Equal(c, expected, actual, expression) })
}

// formatTextExpression returns an expression for the text of the elements that match. White space becomes one space.
// The options of menus come last, because Firefox omits them from innerText.
func formatTextExpression(selector string) string {
	const format = `[...document.querySelectorAll(%q)]
		.flatMap((e) => [e.innerText, ...[...e.querySelectorAll("option")].map((option) => option.text)])
		.join(" ").replace(/\s+/g, " ")`
	return fmt.Sprintf(format, selector)
}

func (b browser) getText(selector string) string {
	b.t.Helper()
	return b.evaluate(formatTextExpression(selector))
}

// waitForText waits until the elements that match hold each of texts.
func (b browser) waitForText(selector string, texts ...string) {
	b.t.Helper()
	b.waitUntil(formatTextExpression(selector), func(c *assert.CollectT, actual string) {
		for _, text := range texts {
			assert.Contains(c, actual, text)
		}
	})
}

func formatCountExpression(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

func (b browser) countElements(selector string) int {
	b.t.Helper()
	count, err := strconv.Atoi(b.evaluate(formatCountExpression(selector)))
	require.NoError(b.t, err)
	return count
}

func (b browser) waitForCount(selector string, expected int) {
	b.t.Helper()
	b.waitForValue(formatCountExpression(selector), strconv.Itoa(expected))
}
