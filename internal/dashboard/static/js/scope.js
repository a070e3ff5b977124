// Gives a kind its view's selection and live data, and renders it.

import { h } from "./dom.js";
import { visible } from "./format.js";
import { formatGroupPhrase, formatSelectedTime, getBoardParams, isGrouped, mergesGroups } from "./selection.js";
import { renderLiveList } from "./ui/pager.js";
import { renderFailure, renderLive, renderPending } from "./ui/region.js";
import { empty } from "./ui/states.js";

/** @import {Content, Failure, Scope, Selection} from "./types.js" */

/**
 * @param {Selection} selection
 * @param {(scope: Scope) => Content} renderKind
 */
export function renderViewBody(selection, renderKind) {
  const { view, choice, failure } = selection;
  if (!failure && selection.isPending) return renderPending("div.stack", "body");
  /** @type {Content} */
  let content;
  if (failure) {
    content = h("div.panel", {}, renderFailure(failure));
  } else if (isGrouped(view) && !choice.group && !mergesGroups(view)) {
    content = empty("No groups yet", `The first event with ${view.by?.join(" and ")} starts one.`);
  } else {
    content = renderKind(createScope(selection));
  }
  return h("div.stack", { "data-key": "body" }, content);
}

/**
 * @param {Selection} selection
 * @returns {Scope}
 */
function createScope(selection) {
  const { view, choice } = selection;
  /** @param {Failure} failure */
  const renderReadFailure = (failure) =>
    failure.code === "no_member" ? renderMissingMember(selection, failure) : renderFailure(failure);
  return {
    view,
    choice,
    selection,
    board: getBoardParams(selection),
    live: (verb, params, render) => renderLive(`${verb}/${view.name}`, params, render, renderReadFailure),
    liveList: (verb, params, fields, render) => renderLiveList(`${verb}/${view.name}`, params, fields, render),
  };
}

/**
 * Names the group and the time that were searched, because the member may be in another.
 * @param {Selection} selection
 * @param {Failure} failure
 */
function renderMissingMember(selection, failure) {
  const time = formatSelectedTime(selection);
  const member = visible(selection.choice.member);
  const reason = /min_events is .*$/.exec(failure.error)?.[0];
  const text = `“${member}” is not in ${selection.view.name}${formatGroupPhrase(selection)}${time && ` (${time})`}.`;
  return empty("No such member", reason ? `${text} It has no rank, because ${reason}.` : text);
}
