// The rows of a leaderboard, or of a view's largest groups.

import { h } from "../dom.js";
import { aligned, counted, number, toFloat } from "../format.js";
import { formatAddress, resetOffsets } from "../navigation.js";
import { formatSelectedTime, isGrouped } from "../selection.js";
import { badge, fieldList, panel, userText } from "./parts.js";
import { renderEmptyAnswer, renderNotes } from "./region.js";

/** @import {Answer, Params, Scope} from "../types.js" */

/**
 * @param {Answer} answer of top or around
 * @param {string} [highlightedName]
 */
export function renderRanking(answer, highlightedName) {
  /** @type {Answer[]} */
  const entries = answer.entries;
  if (entries.length === 0) return renderEmptyAnswer(answer.ranks_groups ? "No groups here" : "No scores here", answer);
  const formatScore = aligned(entries.map((entry) => entry.score));
  /** @param {Answer} entry */
  const getMagnitude = (entry) => Math.abs(toFloat(entry.score));
  const maxMagnitude = Math.max(...entries.map(getMagnitude)) || 1;
  const rows = entries.map((entry) => {
    const name = userText(entry.member);
    const link = answer.ranks_groups && h("a", { href: formatAddress(resetOffsets({ group: entry.member })) }, name);
    const score = (answer.approximate ? "≈ " : "") + formatScore(entry.score);
    return h(
      "li",
      {
        "aria-current": entry.member === highlightedName && "true",
        style: { "--share": getMagnitude(entry) / maxMagnitude },
      },
      h(entry.rank <= 3 ? `span.rank.place-${entry.rank}` : "span.rank", {}, number(entry.rank)),
      h(
        "span.entrant",
        {},
        h("span.clip", {}, link || name, " ", fieldList(entry.fields ?? {})),
        h("span.score", {}, score, renderScoreDetails(entry)),
      ),
    );
  });
  return h("ol.board", {}, rows);
}

/**
 * Renders the tie-break keys, the number of events and the bounds of an estimate, where `entry` has them.
 * @param {Answer} entry
 */
export function renderScoreDetails({ tiebreak, events, low, high }) {
  const details = [
    ...fieldList(tiebreak ?? {}),
    events && h("span.field", {}, counted(events, "event")),
    low !== undefined && h("span.field", {}, `${number(low)} to ${number(high)}`),
  ].filter(Boolean);
  return details.length > 0 && h("span.score-details", {}, details);
}

/**
 * Ranks the groups of a counter, distinct, presence or set view. Each links to its own page.
 * @param {Scope} scope
 * @param {Params} timeParams
 * @param {string} [timeName] the selected time by default
 */
export function renderLargestGroups(scope, timeParams, timeName = formatSelectedTime(scope.selection)) {
  if (!isGrouped(scope.view)) return null;
  const fields = { rows: "entries", offsetParam: "groups_offset" }; // the total of a range may be a lower bound
  const list = scope.liveList("top", { ...timeParams, group: undefined }, fields, (answer) => [
    h("p.muted", {}, timeName, " ", answer.approximate && badge("approximate", "accent")),
    renderRanking(answer, scope.choice.group),
    answer.entries.length > 0 && renderNotes(answer),
  ]);
  return panel("Largest groups", list);
}
