// @ts-check
// What surrounds every page: the links, the state of the connection and the alert.

import { h } from "./dom.js";
import { kinds } from "./kinds/index.js";
import { findOutage } from "./outage.js";
import { currentRoute, viewAddress } from "./route.js";
import { icon, prose } from "./ui/parts.js";

/** @import {Result, View} from "./types.js" */

const OVERVIEW_ICON = "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z";
const HEALTH_ICON = "M3 12h4l3-7 4 14 3-7h4";
const NOTIFICATIONS_ICON = "M6 17v-6a6 6 0 1112 0v6M4 17h16M10 20h4";
const STALE_SECONDS = 10;

/** @param {View[]} views */
export function navigation(views) {
  const { page, name } = currentRoute();
  const link = (/** @type {string} */ href, /** @type {string} */ path, /** @type {string} */ text, current = false) =>
    h("a", { href, "aria-current": current && "page" }, icon(path), h("span.clip", {}, text));
  return [
    link("#/", OVERVIEW_ICON, "Overview", page === ""),
    link("#/health", HEALTH_ICON, "Health", page === "health"),
    link("#/notifications", NOTIFICATIONS_ICON, "Notifications", page === "notifications"),
    views.length > 0 && h("p.nav-heading", {}, "Views"),
    views.map((view) => link(viewAddress(view.name), kinds[view.kind].icon, view.name, view.name === name)),
  ];
}

/**
 * @param {Result} status
 * @returns {{tone: string, label: string, advice?: string}}
 */
function condition(status) {
  const { answer, failure } = status;
  if (failure?.code === "unauthorized") return { tone: "quiet", label: "Locked" };
  if (failure?.code === "no_view") return { tone: "quiet", label: "Waiting" };
  const outage = findOutage(status);
  if (outage) return outage;
  if (answer?.workers === 0) {
    return {
      tone: "warn",
      label: "Paused",
      advice: "No worker is running, so new events do not show. Start one with `worker run`.",
    };
  }
  if (answer?.lag_seconds > STALE_SECONDS) {
    return {
      tone: "warn",
      label: "Behind",
      advice: "The views are catching up with the stream, so the newest events do not show yet.",
    };
  }
  return { tone: "good", label: "Live" };
}

/** @param {Result} status */
export function pulse(status) {
  const { tone, label } = condition(status);
  return h(`span.badge.dotted.${tone}`, {}, label);
}

/** @param {Result} status */
export function alertFor(status) {
  const { tone, advice } = condition(status);
  return advice && h(`p.notice.${tone}`, {}, prose(advice));
}
