// Chooses a period, a rolling window or a range of dates. Every boundary comes from the server.

import { h } from "../dom.js";
import { kinds, periodsOf } from "../kinds/index.js";
import { readLive } from "../live.js";
import { selectData } from "../navigation.js";
import { LATEST, listDurations, readPeriods } from "../selection.js";
import { formatClock, formatOffset, getDate, getLengthMs, isDate, isShorterThanDay } from "../time-format.js";
import { renderDateInput, renderLabel, renderMenu } from "./inputs.js";
import { icon } from "./parts.js";
import { renderPending } from "./region.js";

/** @import {Choice, Period, Selection, View} from "../types.js" */

/** Custom periods sort between year and all. */
const PERIOD_ORDER = ["minute", "hour", "day", "week", "month", "year"];
/** Periods up to this long are listed within their hour, and longer ones within their day. */
const MAX_SUB_HOUR_LENGTH_MS = 600_000;
const NO_TIME = { period: undefined, at: undefined, last: undefined, from: undefined, through: undefined };

/** @param {string} period */
function getSortIndex(period) {
  if (period === "all") return PERIOD_ORDER.length + 1;
  return PERIOD_ORDER.includes(period) ? PERIOD_ORDER.indexOf(period) : PERIOD_ORDER.length;
}

/**
 * Reports whether the view has data in a period after the selected one.
 * @param {Selection} selection
 */
export function hasLaterData({ view, periods, range }) {
  const selected = periods.at(-1);
  return Boolean(!range && selected && view.latest && Date.parse(view.latest) >= Date.parse(selected.end));
}

/**
 * @param {string} text
 * @param {boolean} isPressed
 * @param {() => void} onclick
 */
const renderToggle = (text, isPressed, onclick) => h("button", { "aria-pressed": String(isPressed), onclick }, text);

/** @param {Selection} selection */
export function renderPeriodPicker(selection) {
  const { view, choice } = selection;
  const periods = periodsOf(view).toSorted((first, second) => getSortIndex(first) - getSortIndex(second));
  const buttons = [
    ...periods.map((period) => {
      const isBuiltIn = period === "all" || PERIOD_ORDER.includes(period);
      const text = isBuiltIn ? period[0].toUpperCase() + period.slice(1) : period;
      return renderToggle(text, period === choice.period, () => selectData(getPeriodChange(selection, period)));
    }),
    ...listDurations(view).map((last) =>
      renderToggle(`Last ${last}`, last === choice.last, () => selectData({ ...NO_TIME, last })),
    ),
  ];
  const hasAlternatives = buttons.length > 1 || (buttons.length === 1 && !choice.period && !choice.last);
  return hasAlternatives && h("div.segments", { role: "group", "aria-label": "Period" }, buttons);
}

/**
 * A series keeps its range, and a page on the newest data stays on the newest data.
 * @param {Selection} selection
 * @param {string} period
 * @returns {Choice}
 */
function getPeriodChange(selection, period) {
  const { choice } = selection;
  if (period === "all") return { ...NO_TIME, period };
  if (choice.from && choice.period) return { period };
  if (choice.at === LATEST) return { ...NO_TIME, period, at: LATEST };
  const at = isDate(choice.at) ? choice.at : selection.periods.at(-1)?.start;
  return { ...NO_TIME, period, at: hasLaterData(selection) ? at : undefined };
}

/** @param {Selection} selection */
export function renderTimeControl(selection) {
  const { view, choice } = selection;
  if (choice.from) {
    return h("div.control", { "data-key": "range" }, renderRangeInputs(choice), renderRangeToggle(selection));
  }
  const hasPeriod = choice.period && choice.period !== "all";
  const periodControls = hasPeriod ? renderPeriodControls(selection) : [];
  if (!periodControls) return renderPending("div.control", "time", null);
  const rangeToggle = kinds[view.kind].supportsRange?.(view) && renderRangeToggle(selection);
  return h("div.control", { "data-key": "time" }, periodControls, rangeToggle);
}

/** @param {Choice} choice */
function renderRangeInputs({ from, through }) {
  return [
    renderLabel("from", renderDateInput("from", from, (date, options) => selectData({ from: date }, options))),
    renderLabel("to", renderDateInput("through", through, (date, options) => selectData({ through: date }, options))),
  ];
}

/**
 * A new range starts as the dates of the periods that end with the selected one.
 * @param {Selection} selection
 */
function renderRangeToggle({ view, choice, periods }) {
  if (choice.from) return renderToggle("Range", true, () => selectData({ from: undefined, through: undefined }));
  /** @type {Period[] | undefined} */
  const recentPeriods = periods.length > 0 ? periods : readPeriods(view, "day")?.answer?.periods;
  const onclick = () => {
    if (!recentPeriods) return;
    const { start, end } = recentPeriods[recentPeriods.length - 1];
    const latestTime = Date.parse(view.latest ?? "");
    const containsLatest = Date.parse(start) <= latestTime && latestTime < Date.parse(end);
    const through = getDate(view.latest && containsLatest ? view.latest : start);
    selectData({ at: undefined, last: undefined, from: getDate(recentPeriods[0].start), through });
  };
  const toggle = renderToggle("Range", false, onclick);
  toggle.setAttribute("aria-disabled", String(!recentPeriods));
  return toggle;
}

/**
 * Returns undefined while a read is pending.
 * @param {Selection} selection
 */
function renderPeriodControls({ view, choice, periods, adjacent, failure }) {
  const { period = "", at } = choice;
  const selected = periods.at(-1);
  if (!selected && !failure) return undefined;
  const clockMenus = selected ? renderClockMenus(view, period, selected) : [];
  if (!clockMenus) return undefined;

  /**
   * @param {string} direction
   * @param {string | undefined} label
   * @param {string} iconPath
   */
  const renderStepButton = (direction, label, iconPath) =>
    h("button", { "aria-label": `${direction} ${period}`, onclick: () => selectData({ at: label }) }, icon(iconPath));
  const date = isDate(at) ? at : selected && getDate(selected.start);
  const isFollowing = at === LATEST;
  return [
    h(
      "span.stepper",
      {},
      renderStepButton("Previous", adjacent?.previous, "M14 6l-6 6 6 6"),
      renderDateInput("at", date, (value, options) => selectData({ at: value }, options), "Date"),
      renderStepButton("Next", adjacent?.next, "M10 6l6 6-6 6"),
    ),
    clockMenus,
    renderToggle("Follow latest", isFollowing, () => selectData({ at: isFollowing ? selected?.label : LATEST })),
  ];
}

/**
 * Returns the menus that choose a period within its day, or undefined while a read is pending.
 * @param {View} view
 * @param {string} period
 * @param {Period} selected
 */
function renderClockMenus(view, period, selected) {
  if (!isShorterThanDay(selected)) return [];
  const units = getLengthMs(selected) <= MAX_SUB_HOUR_LENGTH_MS ? ["hour", period] : [period];
  const resource = `periods/${view.name}`;
  const selectedTime = Date.parse(selected.start);
  /** @type {Period | undefined} */
  let parent = readLive(resource, { period: "day", at: getDate(selected.start) })?.answer?.periods[0];
  const menus = [];
  for (const unit of units) {
    /** @type {Period[] | undefined} */
    const listed = parent && readLive(resource, { period: unit, from: parent.start, to: parent.end })?.answer?.periods;
    if (!listed) return undefined;
    parent = listed.find(({ end }) => selectedTime < Date.parse(end));
    const hasOffsetChange = new Set(listed.map(({ start }) => formatOffset(start))).size > 1;
    const options = listed.map(({ label, start }) => ({
      value: label,
      text: hasOffsetChange ? `${formatClock(start)} ${formatOffset(start)}` : formatClock(start),
    }));
    menus.push(renderMenu(unit, options, parent?.label, (at) => selectData({ at }), unit));
  }
  return menus;
}
