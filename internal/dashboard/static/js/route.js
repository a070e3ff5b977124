// @ts-check
// The page's address: #/, #/health or #/view/NAME?period=day.

import { queryString } from "./api.js";

/** @import {Choice} from "./types.js" */

/** @returns {{page: string, name: string, choice: Choice}} */
export function currentRoute() {
  const [path, query] = location.hash.split("?");
  const [, page = "", name = ""] = path.split("/");
  return { page, name, choice: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} name
 * @param {Choice} [choice]
 */
export function viewAddress(name, choice = {}) {
  return `#/view/${name}${queryString(choice)}`;
}
