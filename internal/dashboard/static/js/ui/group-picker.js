// Chooses a group from a menu, or by a search if there are too many for the menu.

import { h } from "../dom.js";
import { number, visible } from "../format.js";
import { readLive, renderNow } from "../live.js";
import { readGroups } from "../selection.js";
import { renderLabel, renderMenu } from "./inputs.js";
import { userText } from "./parts.js";
import { renderFailure, renderPending } from "./region.js";

/** @import {View} from "../types.js" */
/** @import {MenuOption} from "./inputs.js" */

const MAX_MATCHES = 20;
/** A search reads every group, so it waits for a pause in typing. */
const SEARCH_DELAY_MS = 150;

/**
 * @typedef {object} GroupPicker
 * @property {View} view
 * @property {string} name the address parameter that it sets
 * @property {string} label
 * @property {string | undefined} group
 * @property {string} [noGroupText] the text of the option that selects no group; without it, there is none
 * @property {(group: string | undefined) => void} onSelect
 */

/**
 * The search whose matches are shown.
 * @type {{pickerName: string, text: string} | undefined}
 */
let activeSearch;
let searchTimer = 0;
addEventListener("hashchange", closeSearch);

function closeSearch() {
  clearTimeout(searchTimer);
  activeSearch = undefined;
  for (const form of document.querySelectorAll("form.group-search")) /** @type {HTMLFormElement} */ (form).reset();
}

/** @param {GroupPicker} picker */
export function renderGroupPicker(picker) {
  const { view, name, label, group, noGroupText, onSelect } = picker;
  const answer = readGroups(view)?.answer;
  if (!answer?.total) return null;
  /** @type {string[]} */
  const groups = group && !answer.groups.includes(group) ? [group, ...answer.groups] : answer.groups;
  /** @type {MenuOption[]} */
  const options = groups.map((value) => ({ value, text: visible(value) }));
  if (noGroupText) options.unshift({ value: "", text: noGroupText });
  const isPartial = answer.total > answer.groups.length;
  if (isPartial) options.push({ value: "", text: "Search for the others", disabled: true });
  const menu = renderMenu(name, options, group, onSelect);
  return [renderLabel(label, menu), isPartial && renderSearch(picker, answer.total)];
}

/**
 * @param {GroupPicker} picker
 * @param {number} groupCount
 */
function renderSearch({ view, name, onSelect }, groupCount) {
  const text = activeSearch?.pickerName === name ? activeSearch.text : "";
  const result = text ? readLive(`groups/${view.name}`, { search: text, limit: MAX_MATCHES }) : undefined;
  /** @type {string[]} */
  const matches = result?.answer?.groups ?? [];

  /** @param {string} group */
  const selectGroup = (group) => {
    closeSearch();
    /** @type {HTMLElement | null} */ (document.querySelector(`select[name="${name}"]`))?.focus();
    onSelect(group);
  };
  /** @param {Event} event */
  const oninput = (event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => {
      activeSearch = { pickerName: name, text: input.value.trim() };
      renderNow();
    }, SEARCH_DELAY_MS);
  };
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const typedText = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("search")).trim();
    const match = matches.length === 1 ? matches[0] : matches.find((group) => group === text);
    if (match && typedText === text) selectGroup(match);
  };
  const renderMatches = () => {
    if (!result) return renderPending("div.matches", "matches");
    const { answer, failure } = result;
    const buttons = matches.map((group) =>
      h("button", { type: "button", "data-key": group, onclick: () => selectGroup(group) }, userText(group)),
    );
    const summary = answer && h("p.muted", { role: "status" }, formatMatchCount(matches.length, answer.total));
    return h("div.matches", { "data-key": "matches" }, summary ?? (failure && renderFailure(failure)), buttons);
  };
  const placeholder = `Search ${number(groupCount)} groups`;
  const attributes = { type: "search", name: "search", placeholder, "aria-label": placeholder, autocomplete: "off" };
  return h(
    "form.group-search",
    { onsubmit },
    h("input", { ...attributes, oninput }),
    text && renderMatches(),
  );
}

/**
 * @param {number} shownCount
 * @param {number} total
 */
function formatMatchCount(shownCount, total) {
  if (total === 0) return "No group contains this text.";
  if (shownCount < total) return `${number(shownCount)} of ${number(total)} matches. Type more to narrow them.`;
  return total === 1 ? "1 match" : `${number(total)} matches`;
}
