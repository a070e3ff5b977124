// @ts-check

import { h } from "../dom.js";
import { number } from "../format.js";
import { formatGroupPhrase } from "../selection.js";
import { age, badge, pairs, panel, stat, userText } from "../ui/parts.js";
import { renderLargestGroups } from "../ui/ranking.js";
import { empty } from "../ui/states.js";
import { hasHistory, listHistoryDurations, renderHistoryPanel } from "./presence-history.js";

/** @import {Answer, Kind} from "../types.js" */

/** @type {Kind} */
export const presence = {
  label: "Presence",
  icon: "M12 4a4 4 0 100 8 4 4 0 000-8zM4 20c1-3.5 4-5 8-5s7 1.5 8 5",
  searchable: true,
  listDurations: listHistoryDurations,
  supportsRange: hasHistory,
  card: ({ live, choice }) => live("online", { group: choice.group, limit: 4 }, crowd),
  page: (scope) => [
    scope.choice.member &&
      panel(
        "Search result",
        scope.live("online", { group: scope.choice.group, member: scope.choice.member }, (answer) =>
          verdict(answer, formatGroupPhrase(scope)),
        ),
      ),
    renderHistoryPanel(scope),
    panel(
      "Who is online",
      scope.liveList("online", { group: scope.choice.group }, { rows: "members", total: "count" }, crowd),
    ),
    renderLargestGroups(scope, {}, "Online now"),
  ],
};

/** @param {Answer} answer */
function crowd({ count, members }) {
  if (count === 0)
    return empty("Nobody is online", "Members show here from their next event until the view’s `ttl` passes.");
  return [
    stat("Online now", number(count)),
    pairs(
      members.map((/** @type {Answer} */ one) => [
        h("span.dotted.online.clip", {}, userText(one.member)),
        age(one.last_seen),
      ]),
    ),
  ];
}

/**
 * @param {Answer} answer
 * @param {string} groupPhrase
 */
function verdict({ member, online, last_seen }, groupPhrase) {
  return pairs([
    [
      userText(member),
      [last_seen && ["seen ", age(last_seen), " "], online ? badge("online", "good") : badge("offline"), groupPhrase],
    ],
  ]);
}
