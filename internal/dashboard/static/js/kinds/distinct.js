import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { formatSelectedTime, getSeriesRange } from "../selection.js";
import { getChartLength, renderBandChart, renderFigures } from "../ui/chart.js";
import { badge, panel, stat, stats } from "../ui/parts.js";
import { renderLargestGroups } from "../ui/ranking.js";
import { renderEmptyAnswer, renderNotes } from "../ui/region.js";
import { formatExpiredCount, formatKeptCount, formatState } from "../ui/series.js";

/** @import {Answer, Content, Kind, Scope} from "../types.js" */
/** @import {Point} from "../ui/chart.js" */

/** @type {Kind} */
export const distinct = {
  label: "Distinct count",
  icon: "M4 9c3-4 5-1 8 0s5 2 8-1M4 16c3-4 5-1 8 0s5 2 8-1",
  mergesGroups: true,
  periods: (view) => ["day", "hour", "week", "month", "year", ...(view.custom_periods ?? [])],
  getSeriesLength: getChartLength,
  supportsRange: () => true,
  card: (scope) =>
    renderSeries(scope, (answer, points, periodName) => [
      renderEstimate(`Distinct in the ${periodName}`, answer.series.at(-1)),
      renderBandChart(points, periodName),
    ]),
  page: (scope) => [
    panel(`Distinct members by ${scope.choice.period}`, renderDetails(scope)),
    renderLargestGroups(scope, scope.selection.range ?? scope.board),
  ],
};

/** @param {Scope} scope */
function renderDetails(scope) {
  const { periods, range } = scope.selection;
  const selectedTime = formatSelectedTime(scope.selection);
  return renderSeries(scope, (answer, points, periodName) => {
    const totalName = range ? selectedTime : `In ${formatKeptCount(periods, periodName)}`;
    return [
      stats(
        !range && renderEstimate(selectedTime, answer.series.at(-1), formatState(periods.at(-1))),
        renderEstimate(totalName, answer, formatExpiredCount(periods, periodName)),
      ),
      renderBandChart(points, periodName),
      h("p.muted", {}, `The band holds the true count with ${percent(answer.confidence)} confidence.`),
      renderNotes(answer),
      renderFigures(points, periodName, "Estimate"),
    ];
  });
}

/** @param {Answer} bounds */
const formatInterval = ({ low, high }) => `${number(low)} to ${number(high)}`;

/**
 * @param {string} label
 * @param {Answer} bounds
 * @param {string} [qualifier]
 */
const renderEstimate = (label, bounds, qualifier) =>
  stat(label, `≈ ${number(bounds.estimate)}`, [
    badge("approximate", "accent"),
    " ",
    h("span.together", {}, formatInterval(bounds)),
    qualifier && h("span.qualifier", {}, qualifier),
  ]);

/**
 * @param {Scope} scope
 * @param {(answer: Answer, points: Point[], periodName: string) => Content} renderPoints
 */
function renderSeries({ live, choice, selection }, renderPoints) {
  const { period: periodName = "day", group } = choice;
  return live("distinct", { ...getSeriesRange(selection), step: periodName, group }, (answer) => {
    if (answer.high === 0) return renderEmptyAnswer("Nobody was counted in this range", answer);
    const periodsByLabel = new Map(selection.periods.map((period) => [period.label, period]));
    const points = answer.series.map((/** @type {Answer} */ step) => ({
      period: periodsByLabel.get(step.label) ?? step,
      value: step.estimate,
      low: step.low,
      high: step.high,
      text: `≈ ${number(step.estimate)} (${formatInterval(step)})`,
    }));
    return renderPoints(answer, points, periodName);
  });
}
