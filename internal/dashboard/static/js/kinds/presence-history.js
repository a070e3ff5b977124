// The number of members online over time, in a presence view with `history`.

import { h } from "../dom.js";
import { number, toFloat } from "../format.js";
import { formatSelectedTime } from "../selection.js";
import { formatTime } from "../time-format.js";
import { renderBandChart, renderFigures } from "../ui/chart.js";
import { panel, stat, stats } from "../ui/parts.js";
import { renderEmptyAnswer, renderNotes } from "../ui/region.js";

/** @import {Answer, Scope, Selection, View} from "../types.js" */

const HOUR_SECONDS = 3600;
const DAY_SECONDS = 24 * HOUR_SECONDS;
/** @type {Record<string, number>} */
const DURATION_SECONDS = { "1h": HOUR_SECONDS, "24h": DAY_SECONDS, "7d": 7 * DAY_SECONDS, "30d": 30 * DAY_SECONDS };
const STEP_SECONDS = [60, 300, 900, HOUR_SECONDS, 6 * HOUR_SECONDS];
const MAX_POINT_COUNT = 200;

/** @param {View} view */
export const hasHistory = (view) => view.history_step_seconds !== undefined;

/**
 * Returns the durations that hold more than one of the history's steps.
 * @param {View} view
 */
export const listHistoryDurations = (view) =>
  Object.keys(DURATION_SECONDS).filter((name) => DURATION_SECONDS[name] > (view.history_step_seconds ?? Infinity));

/**
 * Returns the shortest step that is a multiple of the stored one, and gives at most MAX_POINT_COUNT points.
 * @param {Selection} selection
 */
function selectStep({ view, choice, range }) {
  const storedSeconds = view.history_step_seconds ?? DAY_SECONDS;
  const rangeSeconds = range
    ? (Date.parse(range.to) - Date.parse(range.from)) / 1000
    : DURATION_SECONDS[choice.last ?? ""];
  const seconds = [...STEP_SECONDS, storedSeconds].find(
    (candidate) => candidate % storedSeconds === 0 && rangeSeconds / candidate <= MAX_POINT_COUNT,
  );
  return seconds && seconds < DAY_SECONDS ? `${seconds}s` : "day";
}

/** @param {Answer} step */
const formatMean = (step) => number(Math.round(10 * toFloat(step.mean)) / 10);

/** @param {Scope} scope */
export function renderHistoryPanel({ live, view, board, selection }) {
  if (!hasHistory(view)) return null;
  const step = selectStep(selection);
  const periodName = step === "day" ? "day" : "step";
  const chart = live("online", { ...board, step, limit: 1 }, (answer) => {
    if (!answer.series?.length) return renderEmptyAnswer("No history in this range", answer);
    const points = answer.series.map((/** @type {Answer} */ point) => ({
      period: point,
      value: toFloat(point.mean),
      low: toFloat(point.mean),
      high: point.peak,
      text: `peak ${number(point.peak)}, mean ${formatMean(point)}`,
    }));
    return [
      stats(
        stat("Peak", number(answer.peak), answer.peak > 0 && formatTime(answer.peak_at)),
        stat("Mean", formatMean(answer), formatSelectedTime(selection)),
      ),
      renderBandChart(points, periodName),
      h("p.muted", {}, "The line is the mean number online in each step, and the band reaches up to its peak."),
      renderNotes(answer),
      renderFigures(points, periodName, "Online"),
    ];
  });
  return panel("History", chart);
}
