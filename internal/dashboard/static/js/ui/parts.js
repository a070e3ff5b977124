// @ts-check
// Small pieces that many pages share.

import { h } from "../dom.js";
import { fromNow, visible } from "../format.js";
import { formatTime } from "../time-format.js";

/** @import {Content} from "../types.js" */

/** @param {string} path */
export const icon = (path) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: path }));

/**
 * Shows text from an event. <bdi> keeps right-to-left text from reordering its neighbours.
 * @param {unknown} value
 */
export const userText = (value) => h("bdi.clip", { title: visible(value) }, visible(value));

/**
 * Shows a message, with what is in backquotes as code.
 * @param {string} message
 */
export const prose = (message) =>
  visible(message)
    .split("`")
    .map((part, i) => (i % 2 ? h("code", {}, part) : part));

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or quiet
 */
export const badge = (text, tone = "quiet") => h(`span.badge.${tone}`, {}, text);

/** @param {string} time */
export const age = (time) => h("time.age", { datetime: time, title: formatTime(time) }, fromNow(time));

/**
 * A headline figure.
 * @param {string} label
 * @param {Content} value
 * @param {Content} [detail]
 */
export const stat = (label, value, detail) =>
  h("div.stat", {}, h("p.stat-label", {}, label), h("p.stat-value", {}, value), detail && h("p.muted", {}, detail));

/** @param {Content[]} figures */
export const stats = (...figures) => h("div.stats", {}, figures);

/**
 * @param {string} title
 * @param {Content[]} content
 */
export const panel = (title, ...content) =>
  h("section.panel.stack", { "data-key": title }, h("h2", {}, title), content);

/**
 * @param {string[]} headings a leading "#" marks a column of numbers
 * @param {Content[][]} rows
 */
export function table(headings, rows) {
  const align = (/** @type {number} */ column) => (headings[column].startsWith("#") ? ".number" : "");
  const head = headings.map((text, column) => h(`th${align(column)}`, { scope: "col" }, text.replace(/^#/, "")));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h(`td${align(column)}`, { "data-label": headings[column].replace(/^#/, "") }, cell)),
    ),
  );
  return scroller(h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Lets a wide table scroll sideways, with the keyboard too.
 * @param {Content} content
 */
export const scroller = (content) => h("div.scroller", { tabindex: 0 }, content);

/**
 * A list of names, each with something at its right.
 * @param {[Content, Content][]} rows
 */
export const pairs = (rows) =>
  h(
    "ul.pairs",
    {},
    rows.map(([name, value]) => h("li", {}, name, h("span.muted", {}, value))),
  );

/**
 * Shows the fields of an event or a profile on one line.
 * @param {Record<string, unknown>} fields
 */
export const fieldList = (fields) =>
  Object.entries(fields).map(([name, value]) => [
    h("span.field", {}, h("span.muted", {}, visible(name)), " ", userText(value)),
    " ",
  ]);
