// @ts-check
// The lag, and what became of the events.

import { h } from "../dom.js";
import { counted, number, percent, toFloat } from "../format.js";
import { readLive } from "../live.js";
import { viewAddress } from "../route.js";
import { renderLiveList } from "../ui/pager.js";
import { age, badge, pairs, panel, prose, stat, stats, table, userText } from "../ui/parts.js";
import { renderLive } from "../ui/region.js";
import { empty, pageHeader } from "../ui/states.js";
import { renderTimestamp } from "../ui/timestamp.js";
import { renderRejectionsPanel } from "./rejections.js";

/** @import {Answer, View} from "../types.js" */

const OUTCOMES = ["accepted", "replay", "conflict", "full", "invalid"];
const REFUSALS = ["bad_value", "overflow", "late", "over_cap", "over_size"];
const RATE_WINDOW_MS = 5000;

/** @param {string} key */
const titled = (key) => key[0].toUpperCase() + key.slice(1).replace("_", " ");

const rate = rateMeter();

/** @param {View[]} views */
export function healthPage(views) {
  return [
    pageHeader("Health"),
    vitals(),
    panel("What became of the events", renderLive("status", {}, outcomes)),
    renderRejectionsPanel(views),
    panel("Bans", renderLiveList("bans", {}, { rows: "bans", offsetParam: "bans_offset" }, bans)),
  ];
}

/**
 * The headline figures of the whole namespace.
 */
export function vitals() {
  const figures = renderLive("status", {}, ({ events, views, warnings, ...status }) => {
    const passedOver = Object.values(views).flatMap((view) => REFUSALS.map((reason) => view[reason]));
    const notices = warnings.filter((/** @type {string} */ text) => !text.startsWith("no worker")); // the alert says that
    return [
      stats(
        stat("Events accepted", number(events.accepted), rate(events.accepted, readLive("status")?.receivedAt ?? 0)),
        stat(
          "Lag",
          `${toFloat(status.lag_seconds).toFixed(1)} s`,
          status.lag_messages === null ? "backlog unknown" : `${counted(status.lag_messages, "message")} waiting`,
        ),
        stat(
          "Rejected",
          number(events.invalid + events.conflict + events.full),
          `${number(passedOver.reduce((a, b) => a + b, 0))} passed over by views`,
        ),
        stat(
          "Workers",
          number(status.workers),
          status.worker_seen_at ? ["last seen ", age(status.worker_seen_at)] : "none has run",
        ),
      ),
      notices.map((/** @type {string} */ warning) => h("p.notice.warn", {}, prose(warning))),
    ];
  });
  return h("div.panel.vitals", {}, figures);
}

/** Returns a function that is given a growing total, and says how fast it grows. */
function rateMeter() {
  /** @type {{at: number, total: number}[]} */
  const samples = [];
  return (/** @type {number} */ total, /** @type {number} */ at) => {
    while (samples.length > 1 && at - samples[0].at > RATE_WINDOW_MS) samples.shift();
    if (samples.at(-1)?.at !== at) samples.push({ at, total });
    const seconds = (at - samples[0].at) / 1000;
    return seconds < 0.9
      ? "in all"
      : `${number(Math.max(0, Math.round((total - samples[0].total) / seconds)))} per second`;
  };
}

/** @param {Answer} view a view's part of the status */
export function stateBadge({ state, progress }) {
  return badge(progress === undefined ? state : `${state} ${percent(progress)}`, state === "live" ? "good" : "warn");
}

/** @param {Answer} status */
function outcomes({ events, views }) {
  const counts = ["applied", "missing", ...REFUSALS];
  const rows = Object.entries(views).map(([name, view]) => [
    h("a", { href: viewAddress(name) }, name),
    stateBadge(view),
    ...counts.map((key) => h(view[key] ? "span" : "span.muted", {}, number(view[key]))),
  ]);
  return [
    stats(OUTCOMES.map((outcome) => stat(titled(outcome), number(events[outcome])))),
    rows.length > 0 && table(["View", "State", ...counts.map((key) => `#${titled(key)}`)], rows),
  ];
}

/** @param {Answer} answer */
function bans({ bans }) {
  if (bans.length === 0) return empty("Nobody is banned", "`worker ban MEMBER` hides a member from the boards.");
  return pairs(
    bans.map((/** @type {Answer} */ ban) => [userText(ban.member), [`${ban.view} · `, renderTimestamp(ban.since)]]),
  );
}
