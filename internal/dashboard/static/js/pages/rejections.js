// The rejected events on the Health page, with their filters.

import { h } from "../dom.js";
import { visible } from "../format.js";
import { selectData } from "../navigation.js";
import { currentRoute } from "../route.js";
import { renderLabel, renderMenu } from "../ui/inputs.js";
import { renderLiveList } from "../ui/pager.js";
import { badge, panel, prose } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { renderTimestamp } from "../ui/timestamp.js";

/** @import {Answer, View} from "../types.js" */

const REASONS = ["invalid", "conflict", "full", "bad_value", "overflow", "late", "over_cap", "over_size"];

/** @param {View[]} views */
export function renderRejectionsPanel(views) {
  const { reason, view } = currentRoute().choice;
  const viewNames = views.map(({ name }) => name);
  const filters = h("div.toolbar", {}, renderFilter("reason", REASONS, reason), renderFilter("view", viewNames, view));
  const list = renderLiveList("rejected", { reason, view }, { rows: "entries" }, ({ entries }) => {
    if (entries.length > 0) return h("ul.rejections", {}, entries.map(renderRejection));
    if (reason || view) return empty("No rejected event matches", "Only the newest 10,000 of each view are kept.");
    return empty("Nothing was rejected", "A refused event shows here with its cause and its original bytes.");
  });
  return panel("Rejected events", filters, list);
}

/**
 * Renders a menu that sets the address parameter `name` to one of `values`, or unsets it.
 * @param {string} name
 * @param {string[]} values
 * @param {string | undefined} selectedValue
 */
export function renderFilter(name, values, selectedValue) {
  const options = [{ value: "", text: "Any" }, ...values.map((value) => ({ value, text: value }))];
  const menu = renderMenu(name, options, selectedValue, (value) => selectData({ [name]: value }));
  return h("div.control", {}, renderLabel(name, menu));
}

/** @param {Answer} entry */
function renderRejection(entry) {
  const viewName = entry.view && h("strong", {}, `${entry.view}: `);
  const position = ` · ${entry.stream}, message ${entry.sequence}, event ${entry.index}`;
  return h(
    "li",
    {},
    h("p", {}, badge(entry.reason, entry.view ? "warn" : "bad"), " ", viewName, prose(entry.detail)),
    h("code", {}, visible(entry.event), entry.truncated && "…"),
    h("p.muted", {}, renderTimestamp(entry.received), position),
  );
}
