// The newest notifications that the workers have stored.

import { h } from "../dom.js";
import { number } from "../format.js";
import { currentRoute, viewAddress } from "../route.js";
import { renderLiveList } from "../ui/pager.js";
import { badge, pairs, panel } from "../ui/parts.js";
import { empty, pageHeader } from "../ui/states.js";
import { renderTimestamp } from "../ui/timestamp.js";
import { renderFilter } from "./rejections.js";

/** @import {Answer, Content, View} from "../types.js" */

const EXPLANATION = "The newest 1,000 are listed. Their members and groups are only in the stream in NATS.";

/** @param {View[]} views */
export function renderNotificationsPage(views) {
  const { view } = currentRoute().choice;
  const viewNames = views.map(({ name }) => name);
  const list = renderLiveList("notifications", { view }, { rows: "entries", total: "total" }, ({ entries }) =>
    entries.length > 0
      ? [pairs(entries.map(renderNotification)), h("p.muted", {}, EXPLANATION)]
      : empty("No notifications", "They come from the rules under `notifications` in the configuration."),
  );
  const toolbar = h("div.toolbar", {}, renderFilter("view", viewNames, view));
  return [pageHeader("Notifications"), toolbar, panel("Newest first", list)];
}

/**
 * @param {Answer} entry
 * @returns {[Content, Content]}
 */
function renderNotification({ rule, trigger, view, time, period, label, threshold }) {
  const boardLink = h("a.link", { href: viewAddress(view, { period, at: label }) }, view);
  const details = [label !== "all" && label, threshold !== undefined && `reached ${number(threshold)}`];
  const suffix = details.filter(Boolean).map((detail) => ` · ${detail}`);
  const description = h("span.wrap", {}, h("strong", {}, rule), " ", badge(trigger, "accent"), " ", boardLink, suffix);
  return [description, renderTimestamp(time)];
}
