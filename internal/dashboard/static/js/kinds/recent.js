// @ts-check

import { h } from "../dom.js";
import { age, fieldList, pairs, panel } from "../ui/parts.js";
import { renderEmptyAnswer } from "../ui/region.js";
import { renderTimestamp } from "../ui/timestamp.js";

/** @import {Answer, Kind} from "../types.js" */

/** @type {Kind} */
export const recent = {
  label: "Recent events",
  icon: "M4 6h1M9 6h11M4 12h1M9 12h11M4 18h1M9 18h11",
  card: ({ live, board }) => live("recent", { ...board, limit: 6 }, (answer) => feed(answer, "span.clip")),
  page: ({ liveList, board }) =>
    panel(
      "Newest first",
      liveList("recent", board, { rows: "entries" }, (answer) => feed(answer, "span.wrap", renderTimestamp)),
    ),
};

/**
 * @param {Answer} answer
 * @param {string} holder the element for an event's fields
 */
function feed(answer, holder, renderTime = age) {
  if (answer.entries.length === 0) return renderEmptyAnswer("No recent events", answer);
  return pairs(
    answer.entries.map((/** @type {Answer} */ entry) => [
      h(holder, {}, fieldList(entry.event)),
      renderTime(entry.time),
    ]),
  );
}
