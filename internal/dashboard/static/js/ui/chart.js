// Charts of a value for each period. The marks stretch to any size; the labels are HTML text, so they never stretch.

import { h } from "../dom.js";
import { compact } from "../format.js";
import { formatAxisLabel, formatPeriod, getLengthMs } from "../time-format.js";
import { table } from "./parts.js";

/** @import {Content, Period} from "../types.js" */

/**
 * @typedef {object} Point
 * @property {Pick<Period, "start" | "end"> & Partial<Period>} period
 * @property {number} value
 * @property {string} text the formatted value
 * @property {number} [low]
 * @property {number} [high]
 */

/** @typedef {(value: number) => number} Scale returns the distance from the top, in percent */

/** @type {Record<string, number>} */
const SERIES_LENGTHS = { minute: 60, hour: 24, day: 30, week: 26, month: 12, year: 10 };
const CUSTOM_SERIES_LENGTH = 12;
const AXIS_LABEL_COUNT = 4;

/** @param {string} periodName */
export const getChartLength = (periodName) =>
  Object.hasOwn(SERIES_LENGTHS, periodName) ? SERIES_LENGTHS[periodName] : CUSTOM_SERIES_LENGTH;

/** @param {Point} point */
const isExpired = (point) => point.period.state === "expired";

/**
 * Returns the point's text, qualified by the state of its period.
 * @param {Point} point
 */
function formatValue({ period, text }) {
  switch (period.state) {
    case "expired":
      return "expired";
    case "partly_expired":
      return `${text} (partly expired)`;
    case "current":
      return `${text} so far`;
    default:
      return text;
  }
}

/**
 * Renders a line inside the band from `low` to `high`.
 * @param {Point[]} points
 * @param {string} periodName
 */
export function renderBandChart(points, periodName) {
  return renderFrame(points, periodName, (scale) => {
    const columns = points.map((point, index) => ({ point, index })).filter(({ point }) => !isExpired(point));
    if (columns.length === 0) return null;
    const columnOffsets = columns.length === 1 ? [0.14, 0.86] : [0.5]; // one vertex would draw nothing
    /** @param {"value" | "low" | "high"} field */
    const listVertices = (field) =>
      columns.flatMap(({ point, index }) => columnOffsets.map((x) => `${index + x} ${scale(point[field] ?? 0)}`));
    return [
      h("path.area", { d: `M${columns[0].index + columnOffsets[0]} 100L${listVertices("low").join("L")}V100Z` }),
      h("path.band", { d: `M${[...listVertices("high"), ...listVertices("low").reverse()].join("L")}Z` }),
      h("path.line", { d: `M${listVertices("value").join("L")}` }),
    ];
  });
}

/**
 * @param {Point[]} points
 * @param {string} periodName
 */
export function renderBarChart(points, periodName) {
  return renderFrame(points, periodName, (scale) => {
    const bars = points.map((point, index) => `M${index + 0.14} ${scale(0)}V${scale(point.value)}h0.72V${scale(0)}Z`);
    return h("path.bars", { d: bars.join("") });
  });
}

/**
 * A column shows its tooltip on hover and on focus, which a tap gives it.
 * @param {Point[]} points
 * @param {string} periodName
 * @param {(scale: Scale) => Content} renderMarks
 */
function renderFrame(points, periodName, renderMarks) {
  const ticks = computeTicks(points.map((point) => point.high ?? point.value));
  const bottom = ticks[0];
  const top = ticks[ticks.length - 1];
  /** @type {Scale} */
  const scale = (value) => (100 * (top - value)) / (top - bottom);
  const names = points.map((point) => formatPeriod(point.period, periodName));
  const columns = points.map((point, index) =>
    h(
      `div.column.${index < points.length / 2 ? "early" : "late"}${isExpired(point) ? ".expired" : ""}`,
      { tabindex: -1 },
      h("span.tooltip", {}, h("span.muted", {}, names[index]), formatValue(point)),
    ),
  );
  const expiredCount = points.filter(isExpired).length;
  const expiredShare = expiredCount / points.length;
  const lastValue = formatValue(points[points.length - 1]);
  const description = `Chart by ${periodName}, from ${names[0]} to ${names.at(-1)}, ending at ${lastValue}`;
  return h(
    "div.chart",
    { role: "img", "aria-label": description },
    ticks.map((tick) => h("div.tick", { style: { top: `${scale(tick)}%` } }, h("span", {}, compact(tick)))),
    expiredCount > 0 &&
      h("div.expired-region", { style: { width: `${100 * expiredShare}%` } }, expiredShare > 0.2 && "expired"),
    h("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none" }, renderMarks(scale)),
    renderAxisLabels(points, periodName),
    h("div.columns", { "data-key": "columns" }, columns),
  );
}

/**
 * @param {Point[]} points
 * @param {string} periodName
 */
function renderAxisLabels(points, periodName) {
  const lastIndex = points.length - 1;
  const axisLengthMs = getLengthMs({ start: points[0].period.start, end: points[lastIndex].period.end });
  const stride = Math.max(1, Math.ceil(lastIndex / (AXIS_LABEL_COUNT - 0.5)));
  const labels = [];
  for (let index = lastIndex; index >= 0; index -= stride) {
    const style = { "--position": `${(100 * (index + 0.5)) / points.length}%` };
    labels.unshift(h("span.axis-label", { style }, formatAxisLabel(points[index].period, periodName, axisLengthMs)));
  }
  return labels;
}

/**
 * Returns a few round numbers that span `values` and zero.
 * @param {number[]} values
 */
function computeTicks(values) {
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values) || (low < 0 ? 0 : 1);
  const minStep = Math.max((high - low) / 4, values.every(Number.isInteger) ? 1 : 0);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * ([1, 2, 5].find((multiple) => multiple * magnitude >= minStep) ?? 10);
  const firstIndex = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - firstIndex + 1 }, (_, i) => (firstIndex + i) * step);
}

/**
 * Renders a chart's values as a table, for a keyboard and a screen reader.
 * @param {Point[]} points
 * @param {string} periodName
 * @param {string} valueHeading
 */
export function renderFigures(points, periodName, valueHeading) {
  const rows = points.map((point) => [formatPeriod(point.period, periodName), formatValue(point)]);
  const content = table(["Period", `#${valueHeading}`], rows);
  return h("details.figures", { "data-key": "figures" }, h("summary", {}, "Show the figures"), content);
}
