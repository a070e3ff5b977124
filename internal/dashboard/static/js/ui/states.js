// @ts-check
// What shows while an answer loads, when it is empty and when it fails.

import { h } from "../dom.js";
import { prose } from "./parts.js";

/** @import {Content} from "../types.js" */

/**
 * @param {string} title
 * @param {Content[]} details
 */
export const pageHeader = (title, ...details) => h("div.page-header", {}, h("h1", {}, title), details);

export const loading = () => h("div.loading", { role: "img", "aria-label": "Loading" });

/**
 * @param {string} title
 * @param {string} [advice]
 */
export const empty = (title, advice) =>
  h("div.empty", {}, h("p.empty-title", {}, title), advice && h("p.muted", {}, prose(advice)));
