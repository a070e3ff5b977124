// The retention table of a set: one row for each cohort, and one column for each later period.

import { h } from "../dom.js";
import { number } from "../format.js";
import { getSeriesRange } from "../selection.js";
import { formatPeriod } from "../time-format.js";
import { scroller } from "../ui/parts.js";
import { renderEmptyAnswer, renderNotes } from "../ui/region.js";
import { formatExpiredCount } from "../ui/series.js";
import { renderIncompleteBadge } from "./set-members.js";

/** @import {Answer, Period, Scope} from "../types.js" */

/** @param {Scope} scope */
export function renderRetention({ live, choice, selection }) {
  const { period: periodName = "", group } = choice;
  const { periods } = selection;
  return live("retention", { period: periodName, group, ...getSeriesRange(selection) }, (answer) => {
    /** @type {Answer[]} */
    const cohorts = answer.cohorts;
    const firstIndex = cohorts.findIndex((cohort) => cohort.size > 0);
    if (firstIndex < 0) return renderEmptyAnswer("No cohorts in this range", answer);
    const laterHeadings = Array.from(cohorts[firstIndex].returned, (_, i) => `+${i + 1}`);
    const headings = ["First seen", "Members", ...laterHeadings].map((text) => h("th", { scope: "col" }, text));
    const rows = cohorts.map((cohort, i) => cohort.size > 0 && renderCohort(cohort, periods.slice(i), periodName));
    const firstKept = periods.find((period) => period.state !== "expired") ?? periods[0];
    const expiredText = formatExpiredCount(periods, periodName);
    const explanation = [
      `Each row shows how many members of a cohort were seen again so many ${periodName}s later. `,
      `“First seen” means first within this range, which starts with ${formatPeriod(firstKept, periodName)}`,
      expiredText ? ` (${expiredText})` : "",
      ". A member who was also seen before that counts as new. ",
      periods.some((period) => period.state === "current") && `* This ${periodName} is unfinished. `,
    ];
    return [
      scroller(h("table.triangle", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows))),
      h("p.muted", {}, explanation, renderIncompleteBadge(answer)),
      renderNotes(answer),
    ];
  });
}

/**
 * @param {Answer} cohort
 * @param {Period[]} periods the cohort's own, and then the later ones
 * @param {string} periodName
 */
function renderCohort(cohort, [ownPeriod, ...laterPeriods], periodName) {
  const cells = laterPeriods.map((period, i) => {
    const count = cohort.returned[i];
    if (period.state === "future" && count === 0) return h("td");
    const share = count / cohort.size;
    return h(
      period.state === "current" ? "td.heat.unfinished" : "td.heat",
      { style: { "--share": share } },
      `${Math.round(100 * share)}%${formatUnfinishedMark(period)}`,
      h("span.count", {}, number(count)),
    );
  });
  const heading = h("th", { scope: "row" }, formatPeriod(ownPeriod, periodName));
  return h("tr", {}, heading, h("td", {}, number(cohort.size), formatUnfinishedMark(ownPeriod)), cells);
}

/** @param {Period} period */
const formatUnfinishedMark = (period) => (period.state === "current" ? "*" : "");
