// Formats the server's times. An RFC 3339 time is shown by the clock of its own offset, so neither the browser's zone
// nor its zone rules affect the text.

/** @import {Period} from "./types.js" */

/** @param {Intl.DateTimeFormatOptions} options */
const createFormat = (options) => new Intl.DateTimeFormat(undefined, { ...options, hourCycle: "h23", timeZone: "UTC" });

const yearFormat = createFormat({ year: "numeric" });
const monthFormat = createFormat({ year: "numeric", month: "short" });
const dateFormat = createFormat({ year: "numeric", month: "short", day: "numeric" });
const dayFormat = createFormat({ month: "short", day: "numeric" });

const DAY_MS = 86_400_000;
/** Days are between 23 and 25 hours long. */
const MIN_DAY_MS = 22 * 3_600_000;

/** @param {string} time */
export const getDate = (time) => time.slice(0, "2026-03-09".length);

/** @param {string | undefined} text */
export const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text ?? "");

/** @param {{start: string, end: string}} period */
export const getLengthMs = ({ start, end }) => Date.parse(end) - Date.parse(start);

/** @param {{start: string, end: string}} period */
export const isShorterThanDay = (period) => getLengthMs(period) < MIN_DAY_MS;

/**
 * @param {Intl.DateTimeFormat} format
 * @param {string} time
 */
function formatDatePart(format, time) {
  const date = new Date(getDate(time));
  return Number.isNaN(date.getTime()) ? time : format.format(date);
}

/** @param {string} time a date, or an RFC 3339 time */
export const formatDate = (time) => formatDatePart(dateFormat, time);

/**
 * Returns the time of day on a 24-hour clock, with seconds unless they are 0.
 * @param {string} time
 */
export const formatClock = (time) => time.slice(11, 19).replace(/:00$/, "");

/**
 * Returns the offset of `time`, such as UTC, UTC+9 or UTC+5:30.
 * @param {string} time
 */
export function formatOffset(time) {
  const [, sign, hours, minutes] = /([+-])(\d\d):(\d\d)$/.exec(time) ?? [];
  if (!sign) return "UTC";
  return `UTC${sign}${Number(hours)}${minutes === "00" ? "" : `:${minutes}`}`;
}

/** @param {string} time */
export const formatTime = (time) => `${formatDate(time)}, ${formatClock(time)} ${formatOffset(time)}`;

/**
 * @param {Pick<Period, "start" | "end">} period
 * @param {string} periodName such as day, or the name of a custom period
 */
export function formatPeriod(period, periodName) {
  switch (periodName) {
    case "minute":
    case "hour":
      return formatTime(period.start);
    case "day":
      return formatDate(period.start);
    case "week":
      return `Week of ${formatDate(period.start)}`;
    case "month":
      return formatDatePart(monthFormat, period.start);
    case "year":
      return formatDatePart(yearFormat, period.start);
    default:
      return isShorterThanDay(period)
        ? formatTime(period.start)
        : `${formatTime(period.start)} to ${formatTime(period.end)}`;
  }
}

/**
 * Names a period in few characters, for an axis.
 * @param {Pick<Period, "start" | "end">} period
 * @param {string} periodName
 * @param {number} axisLengthMs
 */
export function formatAxisLabel(period, periodName, axisLengthMs) {
  if (periodName === "month" || periodName === "year") return formatPeriod(period, periodName);
  if (axisLengthMs < 2 * DAY_MS && isShorterThanDay(period)) return formatClock(period.start);
  return formatDatePart(axisLengthMs > 366 * DAY_MS ? dateFormat : dayFormat, period.start);
}
