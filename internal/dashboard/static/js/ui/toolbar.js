// The controls above a view.

import { h } from "../dom.js";
import { kinds } from "../kinds/index.js";
import { selectData, updateParams } from "../navigation.js";
import { isGrouped, mergesGroups } from "../selection.js";
import { renderGroupPicker } from "./group-picker.js";
import { renderLabel, renderMenu } from "./inputs.js";
import { lookupForm } from "./lookup.js";
import { renderPeriodPicker, renderTimeControl } from "./time-picker.js";

/** @import {Content, Selection} from "../types.js" */

/**
 * @param {Selection} selection
 * @param {string[]} profileNames the profile views that the selected board can join
 */
export function renderToolbar(selection, profileNames) {
  const { view, choice } = selection;
  /**
   * @param {string} key
   * @param {Content} content
   */
  const renderControl = (key, content) => h("div.control", { "data-key": key }, content);
  return h(
    "div.toolbar",
    {},
    renderControl("period", renderPeriodPicker(selection)),
    renderTimeControl(selection),
    renderControl("group", isGrouped(view) && renderViewGroupPicker(selection)),
    renderControl("with", profileNames.length > 0 && renderProfilePicker(profileNames, choice.with)),
    renderControl("member", kinds[view.kind].searchable && renderMemberSearch(choice.member)),
  );
}

/** @param {Selection} selection */
function renderViewGroupPicker({ view, choice }) {
  const mergedText = view.overall ? `Overall (${view.overall})` : "All";
  return renderGroupPicker({
    view,
    name: "group",
    label: view.by?.join(" / ") ?? "",
    group: choice.group,
    noGroupText: mergesGroups(view) ? mergedText : undefined,
    onSelect: (group) => selectData({ group }),
  });
}

/**
 * @param {string[]} profileNames
 * @param {string | undefined} selectedName
 */
function renderProfilePicker(profileNames, selectedName) {
  const options = [{ value: "", text: "No profile" }, ...profileNames.map((name) => ({ value: name, text: name }))];
  return renderLabel("with", renderMenu("with", options, selectedName, (name) => updateParams({ with: name })));
}

/** @param {string | undefined} member */
function renderMemberSearch(member) {
  /** @param {Event} event */
  const oninput = (event) => {
    if (/** @type {HTMLInputElement} */ (event.target).value === "") updateParams({ member: undefined });
  };
  return lookupForm({ value: member, oninput }, (text) => updateParams({ member: text }));
}
