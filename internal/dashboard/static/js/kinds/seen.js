// @ts-check

import { h } from "../dom.js";
import { number } from "../format.js";
import { formatRate } from "../rate-format.js";
import { viewAddress } from "../route.js";
import { formatGroupPhrase } from "../selection.js";
import { lookupForm } from "../ui/lookup.js";
import { badge, pairs, panel, stat, stats, userText } from "../ui/parts.js";

/** @import {Answer, Kind, Scope} from "../types.js" */

/** @type {Kind} */
export const seen = {
  label: "Seen filter",
  icon: "M2 12c3-5 6-7 10-7s7 2 10 7c-3 5-6 7-10 7s-7-2-10-7zM12 9a3 3 0 100 6 3 3 0 000-6z",
  searchable: true,
  card: (scope) => [
    fullness(scope),
    lookupForm({}, (member) => location.assign(viewAddress(scope.view.name, { group: scope.choice.group, member }))),
  ],
  page: (scope) => [
    scope.choice.member &&
      panel(
        "Search result",
        scope.live("seen", { ...scope.board, member: scope.choice.member }, (answer) =>
          verdict(answer, formatGroupPhrase(scope)),
        ),
      ),
    panel("The filter", fullness(scope)),
  ],
};

/**
 * Every answer describes the filter, so any member will do.
 * @param {Scope} scope
 */
function fullness({ live, board }) {
  return live("seen", { ...board, member: "any" }, ({ additions, capacity, false_positive_rate }) => [
    stats(
      stat("Additions", number(additions), `of ${number(capacity)}`),
      stat(
        "False positives",
        formatRate(false_positive_rate),
        additions > capacity ? badge("past capacity", "warn") : badge("approximate", "accent"),
      ),
    ),
    h("progress", { max: capacity, value: additions, "aria-label": "Capacity used" }),
  ]);
}

/**
 * @param {Answer} answer
 * @param {string} groupPhrase
 */
function verdict({ member, answer, false_positive_rate }, groupPhrase) {
  const certainty = groupPhrase
    ? `This is certain${groupPhrase}. No other group was searched.`
    : "This answer is certain.";
  const doubt = `Approximate: ${formatRate(false_positive_rate)} of the members never seen get this answer too.`;
  return [
    pairs([
      [userText(member), [answer === "no" ? badge("never seen") : badge("probably seen", "accent"), groupPhrase]],
    ]),
    h("p.muted", {}, answer === "no" ? certainty : doubt),
  ];
}
