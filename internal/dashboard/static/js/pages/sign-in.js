// Asks for the server's token.

import { hasToken, saveToken } from "../api.js";
import { h } from "../dom.js";
import { readLive, reconnect, renderNow } from "../live.js";
import { prose } from "../ui/parts.js";

let attemptCount = 0;
let lastAttemptTime = 0;

/** @param {SubmitEvent} event */
function submitToken(event) {
  event.preventDefault();
  saveToken(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim());
  attemptCount++;
  lastAttemptTime = performance.now();
  reconnect();
  renderNow();
}

/** The text differs after each attempt, so a repeated failure is visible, and a screen reader announces it. */
function renderFeedback() {
  if (!hasToken()) return null;
  if ((readLive("views")?.receivedAt ?? 0) < lastAttemptTime) return h("p.notice.quiet", {}, "Checking the token…");
  const suffix = attemptCount > 1 ? ` either (attempt ${attemptCount})` : "";
  return h("p.notice.bad", {}, `That is not this server’s token${suffix}.`);
}

export function renderSignInPage() {
  const attributes = { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" };
  return h(
    "form.panel.stack.sign-in",
    { onsubmit: submitToken },
    h("h1", {}, "Sign in"),
    h("p.muted", {}, prose("Enter the token that `query serve` was started with. It is kept until this tab closes.")),
    h("input", { hidden: true, autocomplete: "username", value: "tallyline" }), // a password manager needs a user name
    h("label", { for: "token" }, "Token"),
    h("input", { id: "token", name: "token", ...attributes }),
    h("div", { role: "alert" }, renderFeedback()),
    h("button.primary", {}, "Open the dashboard"),
  );
}
