// Changes the choice in the page's address.

import { queryString } from "./api.js";
import { renderNow } from "./live.js";
import { currentRoute } from "./route.js";

/** @import {Choice} from "./types.js" */

/**
 * Returns the current address with `change` applied to its parameters.
 * @param {Choice} change
 */
export function formatAddress(change) {
  const path = location.hash.split("?")[0] || "#/";
  return path + queryString({ ...currentRoute().choice, ...change });
}

/**
 * Applies `change` to the current history entry, without a render.
 * @param {Choice} change
 */
export function replaceParams(change) {
  const address = formatAddress(change);
  if (address !== location.hash) history.replaceState(null, "", address);
}

/**
 * Applies `change` in a new history entry, so that Back undoes it.
 * @param {Choice} change
 * @param {{replace?: boolean}} [options] with `replace`, no entry is added
 */
export function updateParams(change, { replace = false } = {}) {
  const address = formatAddress(change);
  if (replace) replaceParams(change);
  else if (address !== location.hash) history.pushState(null, "", address);
  renderNow();
}

/**
 * Returns `change`, extended to move every list to its first page.
 * @param {Choice} change
 * @returns {Choice}
 */
export function resetOffsets(change) {
  const offsetParams = Object.keys(currentRoute().choice).filter((name) => name.endsWith("offset"));
  return { ...Object.fromEntries(offsetParams.map((name) => [name, undefined])), ...change };
}

/**
 * Is updateParams for a change that selects other data.
 * @param {Choice} change
 * @param {{replace?: boolean}} [options]
 */
export function selectData(change, options) {
  updateParams(resetOffsets(change), options);
}
