// Resolves the parameters in an address to one group and one period, range or rolling window.

import { visible } from "./format.js";
import { kinds, periodsOf } from "./kinds/index.js";
import { readLive } from "./live.js";
import { formatDate, formatPeriod } from "./time-format.js";

/** @import {Answer, Choice, Params, Selection, View} from "./types.js" */

/** The value of `at` that follows the newest period with data. */
export const LATEST = "latest";
export const MAX_LISTED_GROUPS = 200;
const MAX_SERIES_LENGTH = 1500;
/** In a kind without a series, the number of periods in the range that the page first offers. */
const DEFAULT_RANGE_LENGTH = 7;

/** @param {View} view */
export const isGrouped = (view) => Boolean(view.by?.length);

/**
 * Reports whether a view with groups can be read without one.
 * @param {View} view
 */
export const mergesGroups = (view) => Boolean(kinds[view.kind].mergesGroups || view.overall);

/** @param {View} view */
export const listDurations = (view) => kinds[view.kind].listDurations?.(view) ?? [];

/** @param {View} view */
export const readGroups = (view) => readLive(`groups/${view.name}`, { limit: MAX_LISTED_GROUPS });

/**
 * @param {View} view
 * @param {Choice} requested
 * @returns {Selection}
 */
export function resolveSelection(view, requested) {
  const choice = { ...requested, ...resolveTimeMode(view, requested) };
  /** @type {Selection} */
  const selection = { view, choice, periods: [], isPending: false };
  resolveGroup(selection);
  if (choice.from && choice.through) resolveRange(selection, choice.from, choice.through);
  else if (choice.period && choice.period !== "all") resolvePeriod(selection, choice.period);
  return selection;
}

/**
 * Keeps the parameters of exactly one of a range, a rolling window and a period.
 * @param {View} view
 * @param {Choice} requested
 * @returns {Choice}
 */
function resolveTimeMode(view, requested) {
  const unset = { period: undefined, at: undefined, last: undefined, from: undefined, through: undefined };
  const periods = periodsOf(view);
  const { from, through } = requested;
  if (from && through && kinds[view.kind].supportsRange?.(view)) {
    const steps = kinds[view.kind].getSeriesLength ? periods.filter((name) => name !== "all") : [];
    return { ...unset, from, through, period: steps.find((name) => name === requested.period) ?? steps[0] };
  }
  const durations = listDurations(view);
  const last = durations.find((duration) => duration === requested.last);
  if (last || periods.length === 0) return { ...unset, last: last ?? durations[0] };
  const candidates = requested.at ? periods.filter((name) => name !== "all") : periods;
  const period = periods.find((name) => name === requested.period) ?? candidates[0] ?? periods[0];
  return { ...unset, period, at: period === "all" ? undefined : requested.at };
}

/**
 * Returns the answer of a read that `selection` depends on, or records in `selection` why there is none.
 * @param {Selection} selection
 * @param {ReturnType<typeof readLive>} result
 * @returns {Answer | undefined}
 */
function requireAnswer(selection, result) {
  if (!result) selection.isPending = true;
  else if (!result.answer) selection.failure ??= result.failure;
  return result?.answer;
}

/** @param {Selection} selection */
function resolveGroup(selection) {
  const { view, choice } = selection;
  if (!isGrouped(view)) choice.group = undefined;
  if (!isGrouped(view) || choice.group || mergesGroups(view)) return;
  /** @type {string[]} */
  const groups = requireAnswer(selection, readGroups(view))?.groups ?? [];
  choice.group = groups.find((name) => name !== "(none)") ?? groups[0];
}

/**
 * Reads the periods that end with the one at `at`. The default is the newest with data, and not the current one, so
 * that an import of old events is visible.
 * @param {View} view
 * @param {string} period
 * @param {string} [at]
 */
export function readPeriods(view, period, at = LATEST) {
  const limit = kinds[view.kind].getSeriesLength?.(period) ?? DEFAULT_RANGE_LENGTH;
  return readLive(`periods/${view.name}`, { period, at: at === LATEST ? view.latest : at, limit });
}

/**
 * @param {Selection} selection
 * @param {string} period
 */
function resolvePeriod(selection, period) {
  const answer = requireAnswer(selection, readPeriods(selection.view, period, selection.choice.at || LATEST));
  if (!answer) return;
  selection.periods = answer.periods;
  selection.adjacent = { previous: answer.previous, next: answer.next };
}

/**
 * @param {Selection} selection
 * @param {string} from
 * @param {string} through the last date in the range
 */
function resolveRange(selection, from, through) {
  if (from > through) {
    selection.failure = { code: "usage", error: "the first date of the range is after its last date" };
    return;
  }
  const resource = `periods/${selection.view.name}`;
  const lastDay = requireAnswer(selection, readLive(resource, { period: "day", at: through }));
  if (!lastDay) return;
  selection.range = { from, to: lastDay.end };
  const { period } = selection.choice;
  if (!period) return;
  const series = readLive(resource, { period, ...selection.range, limit: MAX_SERIES_LENGTH });
  selection.periods = requireAnswer(selection, series)?.periods ?? [];
}

/**
 * Returns the parameters that read the selected board. In a series, that is the board of its last period.
 * @param {Selection} selection
 * @returns {Params}
 */
export function getBoardParams({ choice: { period, last, group }, periods, range }) {
  return period ? { period, at: periods.at(-1)?.label, group } : { last, ...range, group };
}

/**
 * Returns the bounds of the selected series: those of its range, or else of its periods.
 * @param {Selection} selection
 */
export function getSeriesRange({ periods, range }) {
  return range ?? { from: periods[0].start, to: periods[periods.length - 1].end };
}

/**
 * Names the selected time, or returns "" in a view without one.
 * @param {Selection} selection
 */
export function formatSelectedTime({ choice: { period, last, from, through }, periods }) {
  if (from && through) return `${formatDate(from)} to ${formatDate(through)}`;
  if (last) return `Last ${last}`;
  if (period === "all") return "All time";
  const selected = periods.at(-1);
  return selected && period ? formatPeriod(selected, period) : "";
}

/**
 * Returns a phrase that names the selected group, such as " in the region “eu”", or "" if none is selected.
 * @param {Pick<Selection, "view" | "choice">} selection
 */
export function formatGroupPhrase({ view, choice }) {
  return choice.group ? ` in the ${view.by?.join(" / ")} “${visible(choice.group)}”` : "";
}
