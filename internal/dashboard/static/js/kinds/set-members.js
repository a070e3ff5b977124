// A list of a set's members, as `members` and `overlap` return it.

import { h } from "../dom.js";
import { number } from "../format.js";
import { badge, stat, userText } from "../ui/parts.js";
import { renderEmptyAnswer } from "../ui/region.js";

/** @import {Answer, Content} from "../types.js" */

export const MEMBER_LIST_FIELDS = { rows: "members", total: "count" };

/** @param {Answer} answer */
export const renderIncompleteBadge = (answer) =>
  !answer.complete && [badge("incomplete", "warn"), " max_members refused some"];

/**
 * @param {string} label of the count
 * @param {Answer} answer
 * @param {string} [highlightedMember]
 * @param {Content} [action] shown beside the count
 */
export function renderMembers(label, answer, highlightedMember, action) {
  if (answer.count === 0) return renderEmptyAnswer("No members here", answer);
  const chips = answer.members.map((/** @type {string} */ member) =>
    h("li", { "aria-current": member === highlightedMember && "true" }, userText(member)),
  );
  const count = stat(label, number(answer.count), renderIncompleteBadge(answer));
  return [h("div.list-header", {}, count, action), h("ul.chips", {}, chips)];
}
