// @ts-check

import { number } from "../format.js";
import { formatTime } from "../time-format.js";
import { age, pairs, panel, stat, table, userText } from "../ui/parts.js";
import { renderEmptyAnswer } from "../ui/region.js";

/** @import {Answer, Content, Kind} from "../types.js" */

/** @type {Kind} */
export const due = {
  label: "Due times",
  icon: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2",
  card: ({ live, board }) =>
    live("due", { ...board, limit: 4 }, (answer) =>
      schedule(answer, (entries) => pairs(entries.map(({ member, at }) => [userText(member), age(at)]))),
    ),
  page: (scope) =>
    panel(
      "Soonest first",
      scope.liveList("due", scope.board, { rows: "entries", total: "total" }, (answer) =>
        schedule(answer, (entries) =>
          table(
            ["Member", "Due", "#When"],
            entries.map(({ member, at }) => [userText(member), formatTime(at), age(at)]),
          ),
        ),
      ),
    ),
};

/**
 * @param {Answer} answer
 * @param {(entries: Answer[]) => Content} list
 */
function schedule(answer, list) {
  return answer.total === 0
    ? renderEmptyAnswer("Nothing is due", answer)
    : [stat("Scheduled", number(answer.total)), list(answer.entries)];
}
