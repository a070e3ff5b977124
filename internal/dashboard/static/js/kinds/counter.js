import { number, toFloat } from "../format.js";
import { getSeriesRange } from "../selection.js";
import { formatPeriod } from "../time-format.js";
import { getChartLength, renderBarChart, renderFigures } from "../ui/chart.js";
import { panel, stat, stats } from "../ui/parts.js";
import { renderLargestGroups } from "../ui/ranking.js";
import { renderEmptyAnswer, renderNotes } from "../ui/region.js";
import { formatExpiredCount, formatKeptCount, formatState, hasBoundedPeriod } from "../ui/series.js";

/** @import {Answer, Kind, Scope} from "../types.js" */

/** @type {Kind} */
export const counter = {
  label: "Counter",
  icon: "M10 4L8 20M16 4l-2 16M5 9h15M4 15h15",
  // A chart says more than one total, so "all" is the default only when it is alone.
  periods: (view) => (view.periods ?? []).toSorted((a, b) => Number(a === "all") - Number(b === "all")),
  getSeriesLength: getChartLength,
  supportsRange: hasBoundedPeriod,
  card: (scope) => renderTotals(scope, false),
  page: (scope) => {
    const { period } = scope.choice;
    const { range } = scope.selection;
    return [
      panel(period === "all" ? "Total" : `Total by ${period}`, renderTotals(scope, true)),
      renderLargestGroups(scope, range ? { period, ...range } : scope.board),
    ];
  },
};

/**
 * @param {Scope} scope
 * @param {boolean} isDetailed
 */
function renderTotals({ live, board, choice, selection }, isDetailed) {
  const { period: periodName = "all", group } = choice;
  if (periodName === "all") return live("count", board, (answer) => stat("All time", number(answer.total)));
  const { periods } = selection;
  return live("count", { period: periodName, group, ...getSeriesRange(selection) }, (answer) => {
    /** @type {Answer[]} */
    const buckets = answer.buckets;
    if (buckets.length === 0) return renderEmptyAnswer("Nothing was counted in this range", answer);
    const valuesByLabel = new Map(buckets.map((bucket) => [bucket.label, bucket.value]));
    const points = periods.map((period) => {
      const value = valuesByLabel.get(period.label) ?? 0;
      return { period, value: toFloat(value), text: number(value) };
    });
    const last = points[points.length - 1];
    const lastName = isDetailed ? formatPeriod(last.period, periodName) : `Total in the ${periodName}`;
    const totalName = `In ${formatKeptCount(periods, periodName)}`;
    return [
      stats(
        !selection.range && stat(lastName, last.text, formatState(last.period)),
        stat(totalName, number(answer.total), formatExpiredCount(periods, periodName)),
      ),
      renderBarChart(points, periodName),
      isDetailed && [renderNotes(answer), renderFigures(points, periodName, "Total")],
    ];
  });
}
