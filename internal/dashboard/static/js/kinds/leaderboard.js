import { h } from "../dom.js";
import { counted, number, toFloat } from "../format.js";
import { formatSelectedTime } from "../selection.js";
import { renderDownloadButton } from "../ui/download.js";
import { compareNames, renderGoToRowButton } from "../ui/pager.js";
import { badge, panel, stat, stats } from "../ui/parts.js";
import { renderRanking, renderScoreDetails } from "../ui/ranking.js";
import { renderNotes } from "../ui/region.js";
import { formatState, hasBoundedPeriod } from "../ui/series.js";

/** @import {Answer, Kind, Scope} from "../types.js" */

const CARD_ROW_COUNT = 5;

/** @type {Kind} */
export const leaderboard = {
  label: "Leaderboard",
  icon: "M9 20V5h6v15M9 11H3v9h18v-6h-6",
  searchable: true,
  joinsProfiles: true,
  listDurations: (view) => view.rolling ?? [],
  supportsRange: hasBoundedPeriod,
  card: ({ live, board }) => live("top", { ...board, limit: CARD_ROW_COUNT }, (answer) => renderRanking(answer)),
  page: (scope) => [scope.choice.member && renderSearchResult(scope), renderStandings(scope)],
};

/** @param {Scope} scope */
function renderStandings(scope) {
  const { board, choice, selection } = scope;
  const params = { ...board, with: choice.with };
  const state = formatState(selection.periods.at(-1));
  const list = scope.liveList("top", params, { rows: "entries", total: "total" }, (answer) => [
    h(
      "div.list-header",
      {},
      h(
        "p.muted",
        {},
        `${formatSelectedTime(selection)} · ${counted(answer.total, "member")} `,
        state ? badge(state) : answer.final && badge("final"),
      ),
      answer.total > 0 && renderDownloadButton(scope, params),
    ),
    renderRanking(answer, choice.member),
    answer.total > 0 && renderNotes(answer),
  ]);
  return panel("Standings", list);
}

/** @param {Scope} scope */
function renderSearchResult({ live, view, board, choice }) {
  const params = { ...board, member: choice.member, with: choice.with };
  const rank = live("rank", params, (answer) => {
    /** @param {Answer} entry */
    const isAtOrBeforeMember = (entry) => (entry.rank - answer.rank || compareNames(entry.member, answer.member)) <= 0;
    return [
      stats(
        stat("Rank", `#${number(answer.rank)}`, `of ${counted(answer.total, "member")}`),
        stat("Score", number(answer.score), renderScoreDetails(answer)),
        stat("Percentile", toFloat(answer.percentile).toFixed(1), "100 is best"),
      ),
      renderGoToRowButton(`top/${view.name}`, board, "entries", isAtOrBeforeMember),
    ];
  });
  const neighbours = live("around", params, (answer) => renderRanking(answer, choice.member));
  neighbours.classList.add("quiet-when-empty"); // rank already says that the member is absent
  return panel("Search result", rank, neighbours);
}
