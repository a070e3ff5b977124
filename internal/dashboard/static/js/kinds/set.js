import { formatGroupPhrase } from "../selection.js";
import { formatPeriod } from "../time-format.js";
import { renderDownloadButton } from "../ui/download.js";
import { compareNames, renderGoToRowButton } from "../ui/pager.js";
import { badge, pairs, panel, userText } from "../ui/parts.js";
import { renderLargestGroups } from "../ui/ranking.js";
import { hasBoundedPeriod } from "../ui/series.js";
import { MEMBER_LIST_FIELDS, renderMembers } from "./set-members.js";
import { renderOverlapPanel } from "./set-overlap.js";
import { renderRetention } from "./set-retention.js";

/** @import {Kind, Scope} from "../types.js" */

const COHORT_COUNT = 8;
const CARD_MEMBER_COUNT = 8;

/** @type {Kind} */
export const set = {
  label: "Set",
  icon: "M9 6a6 6 0 100 12A6 6 0 009 6zM15 6a6 6 0 100 12 6 6 0 000-12z",
  searchable: true,
  getSeriesLength: () => COHORT_COUNT,
  supportsRange: hasBoundedPeriod,
  card: ({ live, board }) =>
    live("members", { ...board, limit: CARD_MEMBER_COUNT }, (answer) => renderMembers("Members", answer)),
  page: (scope) => {
    const period = scope.selection.periods.at(-1);
    const timeName = period ? formatPeriod(period, scope.choice.period ?? "") : "All time";
    return [
      scope.choice.member && panel("Search result", renderMembership(scope)),
      period && panel("Retention", renderRetention(scope)),
      panel("Members", renderMemberList(scope, timeName)),
      renderOverlapPanel(scope, timeName),
      renderLargestGroups(scope, scope.board, timeName),
    ];
  },
};

/**
 * @param {Scope} scope
 * @param {string} timeName
 */
function renderMemberList(scope, timeName) {
  return scope.liveList("members", scope.board, MEMBER_LIST_FIELDS, (answer) =>
    renderMembers(timeName, answer, scope.choice.member, renderDownloadButton(scope, scope.board)),
  );
}

/** @param {Scope} scope */
function renderMembership(scope) {
  const { live, view, board } = scope;
  const { member = "" } = scope.choice;
  return live("members", { ...board, member }, () => [
    pairs([[userText(member), [badge("in the set", "good"), formatGroupPhrase(scope)]]]),
    renderGoToRowButton(`members/${view.name}`, board, "members", (name) => compareNames(name, member) <= 0),
  ]);
}
