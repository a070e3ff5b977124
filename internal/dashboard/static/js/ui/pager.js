// Shows a list one page at a time. The offset is in the address.

import { h } from "../dom.js";
import { number } from "../format.js";
import { updateParams } from "../navigation.js";
import { fetchAnswer, runAction } from "../requests.js";
import { currentRoute } from "../route.js";
import { icon } from "./parts.js";
import { renderLive } from "./region.js";
import { loading } from "./states.js";

/** @import {Answer, AnswerRenderer, ListFields, Params} from "../types.js" */

export const PAGE_SIZE = 25;

/**
 * The answers of empty pages for which a move to the last page has started.
 * @type {WeakSet<Answer>}
 */
const redirectedAnswers = new WeakSet();

/** Returns the offset in the address, rounded down to the start of a page. */
export function getOffset(offsetParam = "offset") {
  const text = currentRoute().choice[offsetParam] ?? "";
  return /^\d{1,9}$/.test(text) ? toPageStart(Number(text)) : 0;
}

/** @param {number} index */
const toPageStart = (index) => Math.max(0, index - (index % PAGE_SIZE));

/** @param {number} total */
export const getLastOffset = (total) => toPageStart(total - 1);

/**
 * Returns the offset of the last page whose first row satisfies `isAtOrBeforeTarget`, or 0. It doubles the page index
 * and then bisects, so it takes a logarithmic number of reads, and needs no total.
 * @param {string} resource
 * @param {Params} params
 * @param {string} rowsField
 * @param {(row: any) => boolean} isAtOrBeforeTarget true for a prefix of the list
 */
async function findOffset(resource, params, rowsField, isAtOrBeforeTarget) {
  let low = 0;
  let high = Infinity;
  while (high - low > 1) {
    const pageIndex = high === Infinity ? 2 * low + 1 : Math.floor((low + high) / 2);
    const answer = await fetchAnswer(resource, { ...params, limit: 1, offset: pageIndex * PAGE_SIZE });
    const [row] = answer[rowsField];
    if (row !== undefined && isAtOrBeforeTarget(row)) low = pageIndex;
    else high = pageIndex;
  }
  return low * PAGE_SIZE;
}

/**
 * Moves a list to the offset that `resolveOffset` returns, unless the address changes first.
 * @param {() => number | Promise<number>} resolveOffset
 * @param {{offsetParam?: string, replace?: boolean}} [options]
 */
export function goToOffset(resolveOffset, { offsetParam = "offset", replace = false } = {}) {
  return runAction("Finding the page", async () => {
    const address = location.hash;
    const offset = await resolveOffset();
    if (location.hash !== address) return;
    updateParams({ [offsetParam]: offset > 0 ? String(offset) : undefined }, { replace });
  });
}

/**
 * Compares names as Redis does, by their bytes in UTF-8.
 * @param {string} first
 * @param {string} second
 */
export function compareNames(first, second) {
  const [firstBytes, secondBytes] = [first, second].map((name) => new TextEncoder().encode(name));
  const index = firstBytes.findIndex((byte, i) => byte !== secondBytes[i]);
  return index < 0 ? firstBytes.length - secondBytes.length : firstBytes[index] - (secondBytes[index] ?? -1);
}

/**
 * Renders a button that moves the page's main list to one row.
 * @param {string} resource
 * @param {Params} params
 * @param {string} rowsField
 * @param {(row: any) => boolean} isAtOrBeforeTarget
 */
export function renderGoToRowButton(resource, params, rowsField, isAtOrBeforeTarget) {
  const onclick = async () => {
    await goToOffset(() => findOffset(resource, params, rowsField, isAtOrBeforeTarget));
    document.querySelector(`[data-key="${CSS.escape(resource)}"].paged`)?.scrollIntoView({ block: "center" });
  };
  return h("p", {}, h("button.go-to-row", { onclick }, "Show in the list"));
}

/**
 * Renders the chosen page of a read's list, and a pager. An offset past the end moves to the last page with rows.
 * @param {string} resource
 * @param {Params} params
 * @param {ListFields} fields
 * @param {AnswerRenderer} renderAnswer
 */
export function renderLiveList(resource, params, fields, renderAnswer) {
  const { offsetParam } = fields;
  const offset = getOffset(offsetParam);
  const limit = fields.total ? PAGE_SIZE : PAGE_SIZE + 1; // the extra row shows that a next page exists
  const region = renderLive(resource, { ...params, limit, offset }, (answer) => {
    /** @type {unknown[]} */
    const rows = answer[fields.rows] ?? [];
    /** @type {number | undefined} */
    const reportedTotal = fields.total ? answer[fields.total] : undefined;
    const findLastOffset = () =>
      reportedTotal === undefined
        ? findOffset(resource, params, fields.rows, () => true)
        : getLastOffset(reportedTotal);
    if (rows.length === 0 && offset > 0) {
      if (!redirectedAnswers.has(answer)) goToOffset(findLastOffset, { offsetParam, replace: true });
      redirectedAnswers.add(answer);
      return loading();
    }
    const total = reportedTotal ?? (rows.length < limit ? offset + rows.length : undefined);
    return [
      renderAnswer({ ...answer, [fields.rows]: rows.slice(0, PAGE_SIZE) }),
      renderPager({ offset, total, offsetParam, findLastOffset }),
    ];
  });
  region.classList.add("paged");
  return region;
}

/**
 * @param {object} list
 * @param {number} list.offset
 * @param {number | undefined} list.total undefined if it is unknown, and a next page exists
 * @param {string} [list.offsetParam]
 * @param {() => number | Promise<number>} list.findLastOffset
 */
export function renderPager({ offset, total, offsetParam, findLastOffset }) {
  const lastOffset = total === undefined ? Infinity : getLastOffset(total);
  if (lastOffset === 0) return null;

  /**
   * A button with the attribute disabled would lose the focus.
   * @param {string} label
   * @param {string} iconPath
   * @param {boolean} isDisabled
   * @param {() => number | Promise<number>} resolveOffset
   */
  const renderButton = (label, iconPath, isDisabled, resolveOffset) => {
    const onclick = () => goToOffset(resolveOffset, { offsetParam });
    return h("button", { "aria-label": label, "aria-disabled": String(isDisabled), onclick }, icon(iconPath));
  };
  // The address is read at the click, because these buttons stay in the document while the next page loads.
  /** @param {number} pageCount */
  const addPages = (pageCount) => () => Math.min(getOffset(offsetParam) + pageCount * PAGE_SIZE, lastOffset);
  /** @param {Event} event */
  const onchange = (event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    if (!input.value || !input.validity.valid) return;
    goToOffset(() => Math.min((input.valueAsNumber - 1) * PAGE_SIZE, lastOffset), { offsetParam });
  };
  const rowRange = `${number(offset + 1)}–${number(Math.min(offset + PAGE_SIZE, total ?? Infinity))}`;
  return h(
    "div.pager",
    { "data-key": "pager" },
    h("span.muted", {}, total === undefined ? rowRange : `${rowRange} of ${number(total)}`),
    renderButton("First page", "M17 6l-6 6 6 6M7 6v12", offset === 0, () => 0),
    renderButton("Previous page", "M14 6l-6 6 6 6", offset === 0, addPages(-1)),
    h("input", { type: "number", min: 1, "aria-label": "Page", value: offset / PAGE_SIZE + 1, onchange }),
    renderButton("Next page", "M10 6l6 6-6 6", offset >= lastOffset, addPages(1)),
    renderButton("Last page", "M7 6l6 6-6 6M17 6v12", offset >= lastOffset, findLastOffset),
  );
}
